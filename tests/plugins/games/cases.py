"""Each game with ways to draw its forecasts and outcomes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import logsumexp

from mixable.api import make_game

generators = st.integers(0, 2**32).map(np.random.default_rng)
GRID = [-3, -1, 0, 0.5, 4]


def bound(spec, width=1):
    game = make_game(spec)
    return game.bound(game.declared_width() or width)


def loss(game, forecast, outcome):
    return game.loss(np.array(forecast, float, ndmin=1), np.array(outcome, float, ndmin=1))


def substitute(game, weights, forecasts, eta):
    out = np.empty(game.width)
    forecasts = np.array(forecasts, float).reshape(len(weights), game.width)
    game.substitute(np.array(weights, float), forecasts, eta, out)
    return out


def excess(game, forecast, weights, forecasts, eta, outcomes, factor=1.0):
    """The most by which a forecast loses more than `factor` times the mix loss."""
    worst = -np.inf
    for outcome in outcomes:
        losses = np.array([loss(game, x, outcome) for x in forecasts])[weights > 0]
        if losses.min() < np.inf:
            mix = -logsumexp(np.log(weights[weights > 0]) - eta * losses) / eta
            worst = max(worst, loss(game, forecast, outcome) - factor * mix)
    return worst


def unit(rng, *shape):
    """Often at an end, where substitutions are most strained."""
    return np.clip(rng.uniform(-0.2, 1.2, shape), 0, 1)


def shares(rng, count, width=3):
    rows = rng.dirichlet(np.full(width, rng.choice([0.3, 1, 10])), count)
    rows[(rng.random(rows.shape) < 0.1) & (rows < rows.max(axis=1, keepdims=True))] = 0
    return rows / rows.sum(axis=1, keepdims=True)


def between(low, high, width=1):
    return lambda rng, count: np.sort(low + (high - low) * unit(rng, count, width))


def points(low, high, count=41):
    return lambda rng: np.linspace(low, high, count)[:, None]


def classes(rng):
    return np.eye(3)


def classes_and_between(rng):
    return np.vstack([np.eye(3), shares(rng, 5)])


@dataclass(frozen=True)
class Case:
    spec: dict
    forecasts: Callable
    outcomes: Callable

    @property
    def game(self):
        return bound(self.spec, 3)

    def draw(self, rng):
        count = rng.integers(1, 7)
        return shares(rng, 1, count)[0], self.forecasts(rng, count), self.outcomes(rng)


def _case(name, forecasts, outcomes, **options):
    return Case({"name": name, **options}, forecasts, outcomes)


CASES = {
    "square": _case("square", between(10, 20), points(10, 20), low=10, high=20),
    "binary square": _case("square", between(0, 1), points(0, 1, 2), binary=True),
    "absolute": _case("absolute", between(-5, 20), points(-5, 20, 101), low=-5, high=20),
    "binary absolute": _case(
        "absolute", between(2, 5), points(2, 5, 2), low=2, high=5, binary=True
    ),
    "percentage": _case("percentage", between(2, 9), points(2, 9), low=2, high=9),
    "pinball": _case(
        "pinball", between(0, 9, 3), points(0, 9), levels=[0.1, 0.5, 0.7], low=0, high=9
    ),
    "crps": _case("crps", between(0, 1, 4), points(-3, 4, 29), grid=GRID),
    "log": _case("log", between(0, 1), points(0, 1, 2)),
    "continuous log": _case("log", between(0, 1), points(0, 1, 11), binary=False),
    "simple": _case("simple", lambda rng, count: unit(rng, count, 1).round(), points(0, 1, 2)),
    "brier": _case("brier", shares, classes_and_between),
    "kl": _case("kl", shares, classes_and_between),
    "hellinger": _case("hellinger", shares, classes),
    "spherical": _case("spherical", shares, classes),
    "cover": _case("cover", shares, lambda rng: 2 * unit(rng, 8, 3) + [0.01, 0, 0]),
    "long-short": _case(
        "long-short",
        lambda rng, count: 2 * shares(rng, count) * rng.choice([-1, 1], (count, 3)),
        lambda rng: rng.uniform(-0.5, 0.5, (8, 3)),
        leverage=2,
    ),
}


def each(wanted=lambda game: True):
    chosen = {name: case for name, case in CASES.items() if wanted(case.game)}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen)
