"""The best that could have been done with one series' experts, in hindsight."""

from dataclasses import dataclass, field

import numba
import numpy as np

from mixable.analysis.best_weights import best_convex, best_linear
from mixable.analysis.scored import Scored
from mixable.analysis.tables.table import Integers
from mixable.api import Game, Matrix, Vector
from mixable.errors import ConfigError

SWITCHES = 10
# The path is traced back through a table of rounds by switches.
_MOST_CELLS = 200_000_000
# An expert who is awake for less than this share of the most wakeful one's rounds is not "best".
_NEARLY_ALWAYS = 0.9
_EXACT = 1e-4


@dataclass(frozen=True)
class Oracle:
    """A forecaster who saw all the outcomes first."""

    # The mean loss over its rounds, which are all the scored ones unless the best expert slept.
    loss: float
    rounds: int
    # For the shifting oracle, the share of the rounds in which it follows each expert.
    weights: dict[str, float]
    # False if something better may exist: experts slept, or the search could not prove its answer.
    exact: bool
    # [scored rounds, width], in the order of issue.
    forecasts: Matrix = field(repr=False, compare=False)


def oracles(scored: Scored, experts: tuple[str, ...], switches: int) -> dict[str, Oracle]:
    """Those of "expert", "convex", "linear" and "shifting" that exist for this game and series."""
    if not (isinstance(switches, int) and switches >= 0):
        raise ConfigError(f"switches: {switches!r} is not a whole number from 0")
    if not len(scored):
        return {}
    # Experts who never forecast this series are no part of it.
    present = np.flatnonzero(scored.awake.any(axis=0))
    complete = bool((scored.confidence[:, present] == 1).all())
    found: dict[str, Oracle] = {}

    def add(name: str, weights: Vector, forecasts: Matrix, exact: bool) -> None:
        losses = scored.losses(forecasts)
        losses = losses[~np.isnan(losses)]
        named = {experts[row]: float(w) for row, w in zip(present, weights, strict=True) if w}
        found[name] = Oracle(float(losses.mean()), len(losses), named, exact, forecasts)

    losses = scored.expert_losses[:, present]
    best = best_expert(losses)
    add("expert", np.arange(len(present)) == best, scored.expert(present[best]), complete)
    if scored.can_average:
        convex = best_convex(scored, present, best)
        add("convex", convex.weights, convex.forecasts, convex.gap <= _EXACT)
        if _takes_any_numbers(scored.scorer.game):
            linear = best_linear(scored, present, convex.weights)
            add("linear", linear.weights, linear.forecasts, linear.gap <= _EXACT)
    if (path := best_path(losses, switches)) is not None:
        shares = np.bincount(path, minlength=len(present)) / len(path)
        add("shifting", shares, scored.forecasts[np.arange(len(path)), present[path]], True)
    return found


def best_expert(losses: Matrix) -> int:
    """The least mean loss, of those who are nearly always awake. A sleeper's loss is NaN."""
    awake = ~np.isnan(losses)
    rounds = np.count_nonzero(awake, axis=0)
    eligible = np.flatnonzero(rounds >= _NEARLY_ALWAYS * rounds.max())
    totals = losses.sum(axis=0, where=awake)
    return int(eligible[np.argmin(totals[eligible] / rounds[eligible])])


def _takes_any_numbers(game: Game) -> bool:
    """Weights of either sign would take probabilities and portfolios out of their domain."""
    return game.outcome_form == "number" and type(game).accepts_forecast is Game.accepts_forecast


def best_path(losses: Matrix, switches: int) -> Integers | None:
    """The expert to follow in each round, for the least loss with at most so many switches.

    None if every such path meets a sleeper (NaN) or an infinite loss.
    """
    costs = np.ascontiguousarray(np.where(np.isnan(losses), np.inf, losses))
    path: Integers = costs.argmin(axis=1)
    if np.count_nonzero(np.diff(path)) > switches:
        if len(costs) * (switches + 1) > _MOST_CELLS:
            most = _MOST_CELLS // len(costs) - 1
            raise ConfigError(f"switches: {len(costs):,} rounds allow at most {most:,}")
        leaders, starts = np.empty((2, len(costs), switches + 1), np.int32)
        totals = np.zeros((switches + 1, costs.shape[1]))
        _lead(costs, totals, np.zeros(totals.shape, np.int32), leaders, starts)
        end = len(costs)
        for allowed in range(switches, -1, -1):
            if end:
                start = starts[end - 1, allowed]
                path[start:end], end = leaders[end - 1, allowed], start
    return path if np.isfinite(costs[np.arange(len(path)), path]).all() else None


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _lead(
    costs: Matrix, totals: Matrix, since: Integers, leaders: Integers, starts: Integers
) -> None:
    """For each round and number of switches, who ends the best path and when that stretch began."""
    for t in range(len(costs)):
        # Downwards, so that the row above still holds the previous round.
        for k in range(len(totals) - 1, -1, -1):
            switched = totals[k - 1, leaders[t - 1, k - 1]] if t and k else np.inf
            leader = 0
            for i in range(costs.shape[1]):
                if switched < totals[k, i]:
                    totals[k, i], since[k, i] = switched, t
                totals[k, i] += costs[t, i]
                if totals[k, i] < totals[k, leader]:
                    leader = i
            leaders[t, k], starts[t, k] = leader, since[k, leader]
