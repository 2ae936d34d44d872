"""`auto` picks a sound rule for every game."""

import numpy as np
import pytest
from scipy.stats import norm

import mixable
from mixable.api import Game
from tests.plugins.stacking.simulated import assert_within_bounds, grid

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
GRID = np.linspace(-6, 6, 25)


def normal(random):
    return random.normal()


def coin(random):
    return float(random.random() < 0.8)


def die(random):
    return int(random.choice(3, p=[0.7, 0.2, 0.1]))


SHARES = [0.7, 0.2, 0.1], [0.1, 0.2, 0.7]
# The game, a good and a poor forecast, and how outcomes are drawn.
CASES = {
    "absolute": ("absolute", 0.0, 3.0, normal),
    "percentage": ("percentage", 10.0, 13.0, lambda random: 10 + random.normal()),
    "square in a range": ({"name": "square", "low": 0, "high": 1}, 0.8, 0.1, coin),
    "log": ("log", 0.8, 0.1, coin),
    "simple": ("simple", 1.0, 0.0, coin),
    "brier": ("brier", *SHARES, die),
    "kl": ("kl", *SHARES, die),
    "hellinger": ("hellinger", *SHARES, die),
    "spherical": ("spherical", *SHARES, die),
    "cover": ("cover", [1.0, 0.0], [0.0, 1.0], lambda random: [1.05, random.uniform(0.8, 1.1)]),
    "one quantile": ({"name": "pinball", "levels": 0.9}, 1.28, -1.0, normal),
    "quantiles": (
        {"name": "pinball", "levels": LEVELS},
        norm.ppf(LEVELS),
        norm.ppf(LEVELS, 3),
        normal,
    ),
    "crps": ({"name": "crps", "grid": GRID}, norm.cdf(GRID[1:]), norm.cdf(GRID[1:], 3), normal),
}


@pytest.mark.parametrize("case", CASES)
def test_it_comes_close_to_the_better_expert_and_keeps_a_bound(case):
    game, good, poor, draw = CASES[case]
    mixer, random = mixable.Mixer(game), np.random.default_rng(0)
    for target in range(400):
        mixer.predict({"good": good, "poor": poor}, target)
        mixer.learn(draw(random), target)
    report = mixer.regret()
    assert_within_bounds(report)
    losses = report["good"].mean_loss, report["poor"].mean_loss
    assert report.mean_loss < losses[0] + 0.1 * (losses[1] - losses[0])


@pytest.mark.parametrize("case", ["quantiles", "crps"])
def test_grids_never_cross_and_the_weights_give_them(case):
    game, good, *_ = CASES[case]
    mixer, random = mixable.Mixer(game), np.random.default_rng(1)
    for target in range(200):
        awake = ["a", *(name for name in "bcd" if random.random() < 0.6)]
        forecasts = {name: np.sort(random.random(len(good)).round(1)) for name in awake}
        confidence = {name: random.uniform(0.1, 1) for name in awake}
        value = mixer.predict(forecasts, target, confidence=confidence)
        assert (np.diff(value) >= 0).all()
        weights = mixer.explain(target).weights
        np.testing.assert_allclose(sum(weights[name] * forecasts[name] for name in awake), value)
        if target >= 5:
            mixer.learn(random.random(), target - 5)
    assert_within_bounds(mixer.regret())


def test_a_wild_grid_of_quantiles_is_left_out():
    game, good, *_ = CASES["quantiles"]
    forecasts = {"a": 100 + good, "b": 101 + good, "kilowatts": 1000 * (100 + good)}
    np.testing.assert_allclose(mixable.Mixer(game).predict(forecasts, 0), 100.5 + good)


def test_a_game_in_plain_python_gets_the_same_forecasts():
    class Plain(Game):
        def loss(self, forecast, outcome):
            return (forecast[0] - outcome[0]) ** 2

        def gradient(self, forecast, outcome, out):
            out[0] = 2 * (forecast[0] - outcome[0])

    frame, aggregator = grid(12, 2, per_day=4), {"name": "auto", "intervals": [0.9]}
    plain, compiled = (
        mixable.backtest(frame, game=game, aggregator=aggregator) for game in (Plain(), "square")
    )
    np.testing.assert_allclose(plain.merged, compiled.merged, rtol=1e-12)
    np.testing.assert_allclose(plain.extras["hi-90"], compiled.extras["hi-90"], rtol=1e-12)
