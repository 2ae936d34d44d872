"""Defensive Forecasting for several losses at once (Chernov and Vovk 2009)."""

import msgspec
import numpy as np

from mixable.api import (
    Advice,
    Constant,
    Game,
    Guarantee,
    Members,
    Scratch,
    Vector,
    assign,
    fill,
    kernel,
    make_game,
)
from mixable_aggregators.levelling import level_out
from mixable_aggregators.probes import is_brier, is_class_log, is_square, range_of
from mixable_aggregators.supermartingale import Supermartingale


class Defensive(Supermartingale):
    """One probability that is nearly as good as the best expert's under each of several losses.

    A loss that is not proper is replaced by its proper analogue: the loss of the best decision
    for the probability. If it is the game's, the experts give decisions, and so does the rule.
    """

    name = "defensive"

    # The losses besides the game's. By default log loss, or for a log game, square or Brier.
    losses: tuple[str, ...] | None = None
    # Experts who are judged by one loss only, and its name.
    own_loss: dict[str, str] = msgspec.field(default_factory=dict)

    # The game is the first.
    games = Members(Game)
    # For each: whether it is proper, and the length and range of its forecasts.
    proper = Constant(Vector)
    widths = Constant(Vector)
    lows = Constant(Vector)
    highs = Constant(Vector)
    # Which of them are the Brier and the log loss, or -1, when there are over two classes.
    brier_term = Constant(int)
    log_term = Constant(int)

    belief = Scratch("classes")
    move = Scratch("classes")
    result = Scratch("classes")
    brier_masses = Scratch("classes")
    log_masses = Scratch("classes")

    loss_names = ()  # type: tuple[str, ...]

    def setup(self) -> None:
        game = self.game
        self.classes = game.width if game.vector else 2
        own = {expert: self._canonical(name) for expert, name in self.own_loss.items()}
        shared = [game.name, *map(self._canonical, self._further_losses())]
        self.loss_names = names = tuple(dict.fromkeys([*shared, *sorted(own.values())]))
        self.games = games = [self._checked(game), *map(self._further_game, names[1:])]
        self.set_terms([member.mixable_eta for member in games])
        self.shares = np.array(
            [[own[e] == n if e in own else n in shared for e in self.experts] for n in names], float
        )
        self.proper = np.array([member.proper for member in games], float)
        self.widths = np.array([member.width for member in games], float)
        self.lows, self.highs = np.array([range_of(member) for member in games]).T.copy()
        self.extra_names = () if game.proper else ("probability",)
        self.brier_term, self.log_term = (
            next((m for m, member in enumerate(games) if known(member)), -1)
            for known in (is_brier, is_class_log)
        )
        if self.classes > 2 and set(range(self.terms)) - {self.brier_term, self.log_term}:
            raise self.refuse(
                'with over two classes it knows only "brier" and "kl"; for one loss, use "aa"'
            )

    def _further_losses(self) -> tuple[str, ...]:
        if self.losses is not None:
            return self.losses
        if self.own_loss:
            return ()
        if self.game.vector:
            return ("brier",) if is_class_log(self.game) else ("kl",)
        return ("log",) if is_square(self.game) else ("square",)

    def _canonical(self, name: str) -> str:
        return "kl" if name == "log" and self.game.vector else name

    def _further_game(self, name: str) -> Game:
        game = make_game(name)
        if "low" in game.__struct_fields__:
            game = make_game({"name": name, "low": 0, "high": 1})
        return self._checked(game.bound(self.classes if game.vector else 1))

    def _checked(self, game: Game) -> Game:
        if game.outcome_form == ("class" if game.vector else "number"):
            game.default_eta()
            if game.mixable_eta:
                return game
        raise self.refuse(
            f"{game.name} is not a mixable loss of a probability; use "
            '"aa" or "ml-poly", or for square and absolute loss, "mixed-supermartingale"'
        )

    @kernel
    def predict(self, advice: Advice) -> None:
        self.defend(advice, 0.0 if self.classes == 2 else 1 / self.classes, 1.0)

    @kernel
    def move_to(self, point: float) -> None:
        """The path is the probability of outcome 1, or with more classes, the squared length."""
        belief = self.belief
        if self.classes == 2:
            belief[0], belief[1] = 1 - point, point
        else:
            self._read_masses(self.brier_term, 0.0, self.brier_masses)
            self._read_masses(self.log_term, 1e-300, self.log_masses)
            level_out(self.brier_masses, self.log_masses, point, belief)
        for m in range(self.terms):
            self._find_best_move(m)
            if m == 0:
                assign(self.forecast, self.move)
            for y in range(self.classes):
                self.ours[m, y] = self._loss(m, self.move, y)
        fill(self.extras, belief[1])

    @kernel
    def imbalance(self, point: float) -> float:
        if self.classes == 2:
            return float(self.growths[0] - self.growths[1])
        for y in range(self.classes):
            point -= self.belief[y] ** 2
        return point

    @kernel
    def _read_masses(self, term: int, least: float, out: Vector) -> None:
        for y in range(len(out)):
            possible = term >= 0 and self.masses[term, y] > -np.inf
            out[y] = max(np.exp(self.masses[term, y]), least) if possible else 0.0

    @kernel
    def score_experts(self, advice: Advice) -> None:
        for i in range(len(advice.confidence)):
            if advice.confidence[i] > 0.0:
                self._read_belief(advice.forecasts[i])
                for m in range(self.terms):
                    if m:
                        self._find_best_move(m)
                    move = self.move if m else advice.forecasts[i]
                    for y in range(self.classes):
                        self.theirs[m, y, i] = self._loss(m, move, y)

    @kernel
    def _read_belief(self, forecast: Vector) -> None:
        """The probabilities behind a forecast of the game."""
        if len(forecast) > 1 and self.proper[0]:
            assign(self.belief, forecast)
            return
        unit = (
            forecast[1] if len(forecast) > 1 else (forecast[0] - self.low) / (self.high - self.low)
        )
        self.belief[1] = unit if self.proper[0] else self._implied(0, unit)
        self.belief[0] = 1 - self.belief[1]

    @kernel
    def _find_best_move(self, term: int) -> None:
        """Write in `move` the forecast with the least expected loss under `belief`."""
        if self.proper[term] and self.widths[term] > 1:
            assign(self.move, self.belief)
            return
        unit = wanted = self.belief[1]
        if not self.proper[term] and 0.0 < wanted < 1.0:
            unit, step = 0.5, 0.25
            for _ in range(44):
                unit += step if self._implied(term, unit) < wanted else -step
                step /= 2
        self._set_move(term, unit)

    @kernel
    def _implied(self, term: int, unit: float) -> float:
        """The probability for which a decision is best, from the slopes of its two losses."""
        step = 1e-5 * min(unit, 1 - unit)
        rise = fall = 0.0
        for sign in (-1.0, 1.0):
            self._set_move(term, unit + sign * step)
            rise += sign * self._loss(term, self.move, 0)
            fall -= sign * self._loss(term, self.move, 1)
        return min(max(rise / (rise + fall), 0.0), 1.0) if 0.0 < rise + fall < np.inf else unit

    @kernel
    def _set_move(self, term: int, unit: float) -> None:
        move = self.move
        if self.widths[term] > 1:
            move[0], move[1] = 1 - unit, unit
        else:
            low, high = self.lows[term], self.highs[term]
            move[0] = min(low + unit * (high - low), high)

    @kernel
    def _loss(self, term: int, move: Vector, outcome: int) -> float:
        width = int(self.widths[term])
        result = self.result[:width]
        if width > 1:
            fill(result, 0.0)
            result[outcome] = 1.0
        else:
            result[0] = self.highs[term] if outcome else self.lows[term]
        return self.games[term].loss(move[:width], result)

    def guarantee(self) -> Guarantee:
        bounds = self.term_bounds(self.shares * self.prior)
        rows = zip(self.loss_names[1:], self.regret[1:].copy(), bounds[1:], strict=True)
        return self.promising(bounds[0], {name: (regret, bound) for name, regret, bound in rows})
