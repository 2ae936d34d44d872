"""The games of portfolios."""

import math

import numpy as np
import pytest

import mixable
from tests.plugins.games.cases import CASES


@pytest.mark.parametrize("name", ["cover", "long-short"])
def test_the_wealth_is_the_prior_mean_of_the_experts(name):
    case, rng = CASES[name], np.random.default_rng(3)
    priors = {"a": 1.0, "b": 2.0, "c": 5.0}
    mixer = mixable.Mixer(case.spec, {"name": "aa", "priors": priors})
    wealth = np.array(list(priors.values())) / 8
    for target in range(50):
        holdings, returns = case.forecasts(rng, 3), rng.uniform(-0.3, 0.3, 3)
        mixer.predict(dict(zip(priors, holdings, strict=True)), target)
        mixer.learn(returns + (name == "cover"), target)
        wealth *= 1 + holdings @ returns
    assert math.exp(-50 * mixer.regret().mean_loss) == pytest.approx(wealth.sum())


@pytest.mark.parametrize(("floor", "expected"), [(0, math.inf), (0.1, math.log(20))])
def test_a_worthless_asset_ruins_only_its_holder(floor, expected):
    mixer = mixable.Mixer({"name": "cover", "floor": floor}, "aa")
    mixer.predict({"a": [1, 0], "b": [0, 1]}, 0)
    mixer.learn([0, 1], 0)
    report = mixer.regret()
    assert report["a"].mean_loss == pytest.approx(expected)
    assert report["b"].regret <= report["b"].bound + 1e-12


def test_a_short_seller_in_debt_voids_the_bound():
    mixer = mixable.Mixer("long-short", "aa")
    mixer.predict({"short": [-1, 0], "cash": [0, 0]}, 0)
    mixer.learn([1.5, 0], 0)
    report = mixer.regret()
    assert report["cash"].regret > math.log(2)
    assert not report.guaranteed


def test_positions_over_the_leverage_by_rounding_are_scaled_down():
    merged = mixable.Mixer("long-short", "aa").predict({"a": [0.67, -0.34]}, 0)
    assert merged == pytest.approx([67 / 101, -34 / 101])
