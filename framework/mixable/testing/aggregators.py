"""Checks of an aggregator, on rounds with sleepers, a newcomer and late outcomes."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mixable.analysis.backtest import backtest
from mixable.analysis.result import BacktestResult
from mixable.api import Aggregator, Game, make_game
from mixable.errors import ConfigError
from mixable.mixer import Mixer
from mixable.testing.samples import interpreted, require

_GAMES: tuple[Any, ...] = (
    {"name": "square", "low": 0, "high": 1},
    {"name": "square", "binary": True},
    "log",
    "simple",
)
_ROUNDS = 60
_NAMES = ("b", "c", "d", "a")


class Match:
    """The first of some simple games that the rule will play, and rounds of it."""

    def __init__(self, rule: Aggregator) -> None:
        self.rule, self.game = rule, _game_for(rule)
        bound, random = self.game.bound(1), np.random.default_rng(0)
        truth = random.uniform(0.1, 0.9, _ROUNDS)
        noise = random.normal(size=(_ROUNDS, 4)) * (0.02, 0.1, 0.3, 0.05)
        self.forecasts = np.clip(truth[:, None] + noise, 0.01, 0.99)
        if not bound.accepts_forecast(np.array([0.5])):
            self.forecasts = self.forecasts.round()
        self.outcomes = (
            (random.uniform(size=_ROUNDS) < truth) * 1.0 if bound.binary_outcomes else truth
        )
        self.forecasts[random.uniform(size=_ROUNDS) < 0.2, 1] = np.nan
        self.forecasts[: _ROUNDS // 3, 3] = np.nan

    def mixer(self) -> Mixer:
        return Mixer(self.game, self.rule)

    def backtest(self) -> BacktestResult:
        columns = dict(zip(_NAMES, self.forecasts.T, strict=True))
        table = {"ds": np.arange(_ROUNDS), "y": self.outcomes, **columns}
        return backtest(table, game=self.game, aggregator=self.rule)

    def play(
        self, mixer: Mixer, rounds: range = range(_ROUNDS), delay: int = 0, names: Any = _NAMES
    ) -> Iterator[float]:
        for target in rounds:
            yield mixer.predict(
                dict(zip(names, self.forecasts[target].tolist(), strict=True)), target
            )
            if target >= delay:
                mixer.learn(self.outcomes.item(target - delay), target - delay)


def _game_for(rule: Aggregator) -> Game:
    refusals = []
    for spec in getattr(rule, "example_games", _GAMES):
        try:
            Mixer(game := make_game(spec), rule)
        except ConfigError as error:
            refusals.append(str(error))
        else:
            return game
    raise AssertionError(f"it refuses every game tried; set `example_games`. {refusals[0]}")


def _same(one: Any, other: Any, problem: str, tolerance: float = 1e-9) -> None:
    first, second = np.array(list(one)), np.array(list(other))
    wrong = np.flatnonzero(~np.isclose(first, second, tolerance, tolerance))
    for place in wrong[:1]:
        raise AssertionError(f"{problem}: round {place} gives {first[place]} and {second[place]}")


def forecasts_and_gives_sleepers_no_weight(rule: Aggregator) -> None:
    match = Match(rule)
    mixer = match.mixer()
    for target, _ in enumerate(match.play(mixer)):
        weights = mixer.explain(target).weights
        require(
            np.isfinite(list(weights.values())).all(), f"round {target} has the weights {weights}"
        )
    counts, result = mixer.regret().counts, match.backtest()
    require(not counts["replaced_forecasts"], "a forecast was not finite")
    for field, values in (("forecast", result.merged), ("weights", result.weights)):
        require(values.any(), f"`predict` must write into `self.{field}[:]`, which was always 0")
    require(
        counts["left_out"] < _ROUNDS,
        "every round was left out of the regret; `learn` must return True for those that count",
    )
    asleep = np.isnan(result.table.forecasts[:, :, 0])
    require(not result.weights[asleep].any(), "an expert who was asleep had some weight")


def keeps_the_bound_that_it_reports(rule: Aggregator) -> None:
    match = Match(rule)
    for delay in (0, 3):
        mixer = match.mixer()
        for target, _ in enumerate(match.play(mixer, delay=delay)):
            if target % 10 == 9:
                mixer.learn(1 - match.outcomes.item(target - 5), target - 5)
            for name, found in mixer.regret().items():
                require(
                    found.bound is None
                    or found.regret <= found.bound + 1e-9 * (1 + abs(found.bound)),
                    f"with outcomes {delay} rounds late, the regret to {name!r} in round {target} "
                    f"is {found.regret:.6g}, and the bound {found.bound}",
                )


def treats_experts_alike_whatever_their_names(rule: Aggregator) -> None:
    match = Match(rule)
    renamed = match.play(match.mixer(), names=("z", "y", "x", "zz"))
    _same(match.play(match.mixer()), renamed, "the order of the rows matters", 1e-6)


def takes_no_notice_of_experts_yet_to_come(rule: Aggregator) -> None:
    match = Match(rule)
    merged = match.backtest().merged[:, 0]
    problem = "a backtest, which has every row from the start, differs; count experts in `join`"
    _same(match.play(match.mixer()), merged, problem)


def resumes_from_saved_state(rule: Aggregator) -> None:
    match, half = Match(rule), _ROUNDS // 2
    mixer = match.mixer()
    merged = list(match.play(mixer, range(half), 2))
    with TemporaryDirectory() as folder:
        mixer.save(path := Path(folder, "state"))
        mixer = Mixer.load(path, game=match.game, aggregator=rule)
    merged += match.play(mixer, range(half, _ROUNDS), 2)
    _same(
        match.play(match.mixer(), delay=2), merged, "it keeps something outside its `State` fields"
    )


def gives_the_same_numbers_compiled_or_not(rule: Aggregator) -> None:
    match = Match(rule)
    with interpreted():
        plain = list(match.play(match.mixer()))
    _same(plain, match.play(match.mixer()), "they differ", 1e-6)


CHECKS = (
    forecasts_and_gives_sleepers_no_weight,
    keeps_the_bound_that_it_reports,
    treats_experts_alike_whatever_their_names,
    takes_no_notice_of_experts_yet_to_come,
    resumes_from_saved_state,
    gives_the_same_numbers_compiled_or_not,
)
