"""The default aggregator."""

import math
from typing import Any

from mixable.api import Aggregator, Game, make_aggregator
from mixable_aggregators.stacking.intervals import Coverages

Spec = dict[str, Any]

_HOURLY = {"name": "per", "slot": "hour", "rule": "ml-poly"}
_RECENT = {"name": "forget", "memory": 30, "rule": "ml-poly"}
_LEADER = {"name": "ml-poly", "gradient": False}

CORRECTED: Spec = {
    "name": "correct",
    "rule": {"name": "stack", "members": ("ml-poly", _HOURLY, "mean", "recalibrate")},
}
CONVEX: Spec = {"name": "stack", "members": ("ml-poly", _HOURLY, "mean", _RECENT)}
# A hub's season is too short to learn which member is best, so they count alike.
QUANTILES: Spec = {
    "name": "relative",
    "rule": {"name": "stack", "members": ("ml-poly", _HOURLY, _LEADER, _RECENT), "top": "mean"},
}


class Auto(Aggregator):
    """The best rule we have for the game, with nothing to tune."""

    name = "auto"

    # Keep the forecast a weighted mean of the experts, with no correction.
    convex: bool = False
    # Experts who are scored but not listened to.
    exclude: tuple[str, ...] = ()
    # The coverages of intervals to publish around the forecast, such as 0.9.
    intervals: Coverages = ()

    def for_game(self, game: Game) -> Aggregator:
        spec = self._core(game)
        if self.exclude:
            spec = {"name": "without", "exclude": self.exclude, "rule": spec}
        if self.intervals:
            spec = {"name": "intervals", "coverage": self.intervals, "rule": spec}
        return make_aggregator({**spec, **self.protocol()})

    def _core(self, game: Game) -> Spec:
        unbounded = game.spread == math.inf
        # Where a loss can be infinite, or averaging does not work, nothing improves on theory.
        if not game.convex or (game.mixable_eta and unbounded):
            return {"name": "aa"}
        guarded = {"name": "guard", "rule": self._bank(game)}
        # Within a declared range, nothing is wild.
        if unbounded and game.outcome_form == "number":
            return {"name": "screen", "rule": guarded}
        return guarded

    def _bank(self, game: Game) -> Spec:
        if game.outcome_form != "number":
            return CONVEX
        if game.vector:
            return QUANTILES if game.spread == math.inf else CONVEX
        return CONVEX if self.convex else CORRECTED
