"""A `Mixer` played under any mix of the protocol's features, checked after every step."""

from dataclasses import dataclass

import numpy as np
import pytest

from mixable import Mixer
from mixable.api import make_aggregator
from mixable.errors import InputError
from tests.plugins.aggregators.pairs import plain

# What any rule must cope with.
EVENTS = ("sleep", "confidence", "delay", "join", "leave", "retire", "expiry", "revise", "ignore")
# A discount that varies from round to round, for the rules that take one.
FADE = "fade"
EXPERTS = "abcde"


class BrokenBound(AssertionError):
    pass


@dataclass
class Round:
    forecasts: dict
    confidence: dict
    merged: np.ndarray
    faded: float
    outcome: np.ndarray | None = None


def check_bounds(report):
    entries = {**report.experts, **report.quantiles}
    for loss, regrets in report.others.items():
        entries |= {(loss, expert): entry for expert, entry in regrets.items()}
    for who, entry in entries.items():
        assert (entry.bound is None) == (not report.guaranteed) or isinstance(who, tuple)
        if entry.bound is not None and not entry.regret <= entry.bound + 1e-9 * (
            1 + abs(entry.bound)
        ):
            raise BrokenBound(f"{who}: {entry}")


def random_options(rng, rule):
    """Some of the protocol options that the rule supports, in a combination that is allowed."""
    supports, options = make_aggregator(rule).supports, {}

    def wanted(feature, chance):
        return feature in supports and rng.random() < chance

    if wanted("priors", 0.5):
        options["priors"] = {"a": 5.0, "b": 0.1, "c": 1.0}
    if wanted("discount", 0.4 if "packs" in supports else 0.1):
        options |= rng.choice([{"discount": 0.9}, {"half_life": 7}])
    if wanted("packs", 0.5):
        options |= rng.choice(
            [{"packs": "max", "max_pack": 3}, {"packs": "incremental"}, {"packs": "current"}]
        )
    elif wanted("damped", 0.4):
        options |= {"delays": "damped", "max_delay": int(rng.choice([2, 6]))}
    return options


class Match:
    """With `greedy`, each outcome is the one that brings some regret nearest to its bound."""

    def __init__(self, rng, world, game, rule, events=(), greedy=False):
        self.rng, self.world, self.events, self.greedy = rng, world, set(events), greedy
        limits = {"expire_rounds": 5} if "expiry" in events else {}
        limits |= {"retire_rounds": 2} if "retire" in events else {}
        rule = rule | ({"revisions": "ignore"} if "ignore" in events else {})
        self.mixer, self.rule = Mixer(game, rule, **limits), make_aggregator(rule)
        self.game = self.mixer._book.recipe.game_for(3)
        self.cast = list(EXPERTS[: 3 if "join" in events else rng.integers(3, 6)])
        self.rounds, self.waiting, self.since, self.faded = [], [], {}, 0.0
        self.report = self.mixer.regret()
        # Half the time the experts keep their forecasts, which lets an adversary do most harm.
        self.fixed = self._draw_forecasts() if rng.random() < 0.5 else None

    def happens(self, event, chance):
        return event in self.events and self.rng.random() < chance

    def play(self, length):
        while len(self.rounds) < length:
            self._change_cast()
            self._issue(self.rng.integers(1, 5) if self.happens("delay", 0.5) else 1)
            for target in self.rng.permutation(self.waiting).tolist():
                if not self.happens("delay", 0.4):
                    self.waiting.remove(target)
                    self._report(target, self._choose_outcome(target))
            target = int(self.rng.integers(max(len(self.rounds) - 8, 0), len(self.rounds)))
            if self.happens("revise", 0.3) and target not in self.waiting:
                self._report(
                    target, self._choose_outcome(target) if self.rng.random() < 0.7 else None
                )
        self.check_ledger()
        return self.report

    def _draw_forecasts(self):
        return dict(zip(EXPERTS, self.world.forecasts(self.rng, len(EXPERTS)), strict=True))

    def _change_cast(self):
        absent = [name for name in EXPERTS if name not in self.cast]
        if absent and self.happens("join", 0.15):
            self.cast.append(name := str(self.rng.choice(absent)))
            if "priors" in self.rule.supports and name not in self.report and self.rounds:
                self.mixer.join(name, float(self.rng.choice([0.01, 1, 20])))
        if len(self.cast) > 1 and self.happens("leave", 0.08):
            name = self.cast.pop(self.rng.integers(len(self.cast)))
            if name in self.report:
                self.mixer.leave(name)
                self._check()

    def _issue(self, size):
        advice, trust = {}, {}
        for target in range(len(self.rounds), len(self.rounds) + size):
            drawn = self.fixed or self._draw_forecasts()
            awake = [name for name in self.cast if not self.happens("sleep", 0.35)] or self.cast[:1]
            advice[target] = {name: drawn[name].copy() for name in awake}
            trust[target] = {
                name: self.rng.uniform(0.01, 1) if self.happens("confidence", 0.5) else 1.0
                for name in awake
            }
        # Rounds go in one at a time unless they form a pack, so that each retirement is seen.
        for pack in [list(advice)] if self.rule.packs != "pool" else [[each] for each in advice]:
            given = {t: {name: plain(x) for name, x in advice[t].items()} for t in pack}
            discount = self.rng.uniform(0.3, 1) if self.happens(FADE, 0.3) else 1.0
            self.faded += np.log(discount)
            issued = self.mixer.predict_pack(given, confidence=trust, discount=discount)
            for target, merged in issued.items():
                merged = np.array(merged, ndmin=1)
                assert np.isfinite(merged).all()
                for name, forecast in advice[target].items():
                    self.game.prepare(forecast)
                    self.since.setdefault(name, target)
                self.faded += np.log(self.rule.discount) - np.log(2) / (
                    self.rule.half_life or np.inf
                )
                self.rounds.append(Round(advice[target], trust[target], merged, self.faded))
                self.waiting.append(target)
            if self.events:
                self._check()

    def _regrets(self, round_, outcome):
        with np.errstate(all="ignore"):
            ours, factor = self.game.loss(round_.merged, outcome), self.report.factor
            return {
                name: round_.confidence[name] * (ours - factor * self.game.loss(forecast, outcome))
                for name, forecast in round_.forecasts.items()
            }

    def _choose_outcome(self, target):
        outcomes = self.world.outcomes(self.rng)
        if not self.greedy:
            return outcomes[self.rng.integers(len(outcomes))]
        room = {name: (entry.bound or 0) - entry.regret for name, entry in self.report.items()}

        def harm(outcome):
            regrets = self._regrets(self.rounds[target], outcome)
            return max(regret - room.get(name, 0) for name, regret in regrets.items())

        with np.errstate(invalid="ignore"):
            return max(
                outcomes[np.unique(np.linspace(0, len(outcomes) - 1, 4, dtype=int))], key=harm
            )

    def _report(self, target, outcome):
        round_, before = self.rounds[target], self.report.scored
        try:
            self.mixer.withdraw(target) if outcome is None else self.mixer.learn(
                plain(outcome), target
            )
        except InputError as error:
            assert "expiry" in self.events, error
            return
        self._check()
        # A round that was too late for damped steps is never scored.
        if round_.outcome is not None or self.report.scored > before:
            round_.outcome = outcome

    def _check(self):
        self.report = self.mixer.regret()
        self.since = {name: start for name, start in self.since.items() if name in self.report}
        check_bounds(self.report)
        assert not self.report.counts["replaced_forecasts"]

    def check_ledger(self):
        """The reported regrets are those of what was published, summed here from scratch."""
        reshaped = self.rule.packs != "pool" and (
            self.faded or self.rule.packs == "current" or "retire" in self.events
        )
        if reshaped or self.report.counts["left_out"] or self.report.mean_loss == np.inf:
            return
        for name, start in self.since.items():
            parts = [
                np.exp(self.faded - each.faded) * self._regrets(each, each.outcome).get(name, 0)
                for each in self.rounds[start:]
                if each.outcome is not None
            ]
            if np.isfinite(parts).all():
                tolerance = 1e-9 * (1 + np.abs(parts).sum())
                assert self.report[name].regret == pytest.approx(sum(parts), abs=tolerance), name
