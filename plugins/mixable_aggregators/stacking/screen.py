"""Keeping wild values away from a rule."""

from collections.abc import Mapping

import numpy as np

from mixable.api import Advice, Guarantee, Member, Note, Scratch, State, Vector, assign, kernel
from mixable_aggregators.stacking.members import Wrapper, masked, teach
from mixable_aggregators.stacking.yardstick import Yardstick


class Screen(Wrapper):
    """A wild forecast sleeps, a wild outcome is not learnt, and a far one is learnt clipped.

    The bound gains whatever regret that hid from `rule`, so it holds for the raw data.
    """

    name = "screen"

    yardstick = Member(Yardstick)

    hidden_regret = State("experts")
    wild_forecasts = State()
    wild_outcomes = State()
    clipped_outcomes = State()

    # The confidence shown to the rule, and whether it has been told of any outcome.
    shown = Note("experts")
    taught = Note()

    before = Scratch(1)
    after = Scratch(1)

    def setup(self) -> None:
        super().setup()
        if self.game.outcome_form != "number":
            raise self.refuse(f"it judges numbers, and the outcomes of {self.game.name} are not")
        self.yardstick = Yardstick().laid_out(experts=self.experts)

    @kernel
    def predict(self, advice: Advice) -> None:
        assign(self.shown, advice.confidence)
        self.wild_forecasts += self.yardstick.judge(advice.forecasts, self.shown)
        self.inner.predict(masked(advice, self.shown))
        self.adopt()

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        self.yardstick.learn(advice, outcome[0])
        return self._replace(advice, outcome[:0], outcome)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        return self._replace(advice, old, new)

    @kernel
    def _replace(self, advice: Advice, old: Vector, new: Vector) -> bool:
        shown = masked(advice, self.shown)
        before = self.before[: self._screen(old, self.before)]
        after = self.after[: self._screen(new, self.after)]
        if self.taught:
            if not self.inner.revise(shown, before, after):
                return False
        elif len(after):
            if not teach(self.inner, shown, after):
                return False
            self.taught = 1.0
        self._hide(advice, old, before, -1.0)
        self._hide(advice, new, after, 1.0)
        return True

    @kernel
    def _screen(self, outcome: Vector, out: Vector) -> int:
        """Write the outcome as the rule is to see it, and return its length: 0 if it is wild."""
        if not (len(outcome) and self.yardstick.believes(outcome[0])):
            return 0
        out[0] = self.yardstick.clipped(outcome[0])
        return 1

    @kernel
    def _hide(self, advice: Advice, outcome: Vector, screened: Vector, sign: float) -> None:
        """Record the round's true regret, less what the rule took it to be."""
        if not len(outcome):
            return
        untouched = len(screened) > 0 and screened[0] == outcome[0]
        if not len(screened):
            self.wild_outcomes += sign
        elif not untouched:
            self.clipped_outcomes += sign
        for i in range(len(self.shown)):
            if advice.confidence[i] and not (untouched and self.shown[i]):
                hidden = self._regret(advice.forecasts[i], outcome)
                if self.shown[i] and len(screened):
                    hidden -= self._regret(advice.forecasts[i], screened)
                self.hidden_regret[i] += sign * advice.confidence[i] * hidden

    @kernel
    def _regret(self, forecast: Vector, outcome: Vector) -> float:
        loss = self.game.loss(self.forecast, outcome)
        return loss - self.factor * self.game.loss(forecast, outcome)

    @kernel
    def leave(self, expert: int) -> None:
        self.inner.leave(expert)
        self.yardstick.forget(expert)
        self.hidden_regret[expert] = 0.0

    def guarantee(self) -> Guarantee:
        promise = self.inner.guarantee()
        if promise.bounds is None:
            return promise
        if not np.isfinite(self.hidden_regret).all():
            return Guarantee(None, "a screened round had an infinite loss")
        return Guarantee(promise.bounds + self.hidden_regret.clip(0), promise.remark)

    def counts(self) -> Mapping[str, float]:
        names = ("wild_forecasts", "wild_outcomes", "clipped_outcomes")
        return {**self.inner.counts(), **{name: getattr(self, name) for name in names}}
