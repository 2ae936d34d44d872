"""The rules that learn from each round's regrets, against their definitions."""

import math

import numpy as np
import pytest
from scipy.special import softmax

from mixable import Mixer
from tests.plugins.aggregators.pairs import UNIT_SQUARE, named, play, state

SCALE_FREE = ["hedge", "weak-aa", "adahedge", "squint", "ml-poly", "ml-prod", "boa", "ogd"]


@pytest.fixture
def data():
    rng = np.random.default_rng(4)
    outcomes = rng.uniform(0.3, 0.7, 200)
    errors = rng.uniform(-1, 1, (200, 4)) * [0.05, 0.1, 0.2, 0.2] + [0.05, -0.1, 0, 0.1]
    return outcomes[:, None] + errors, outcomes


def after(rule, forecasts, outcomes, game="square"):
    mixer = Mixer(game, rule)
    play(mixer, forecasts, outcomes)
    return mixer


@pytest.mark.parametrize("rule", SCALE_FREE)
def test_units_make_no_difference(rule, data):
    forecasts, outcomes = data
    weights = after(rule, *data).weights
    for scale in (1e-6, 7e4):
        moved = after(rule, scale * (forecasts + 3), scale * (outcomes + 3))
        assert moved.weights == pytest.approx(weights, abs=1e-8)


@pytest.mark.parametrize("rule", SCALE_FREE)
def test_a_sleepers_sums_stay_put(rule, data):
    forecasts, outcomes = data
    mixer = after(rule, forecasts[:50], outcomes[:50])
    before = state(mixer).regret[3], state(mixer).squares[3]
    play(mixer, forecasts[50:, :3], outcomes[50:], first=50)
    assert (state(mixer).regret[3], state(mixer).squares[3]) == before


@pytest.mark.parametrize("rule", ["ml-poly", "ml-prod", "boa", "ogd"])
def test_the_gradient_trick_competes_with_every_fixed_mix(rule, data):
    forecasts, outcomes = data
    mixer = Mixer("square", rule)
    ours = ((play(mixer, *data) - outcomes) ** 2).sum()
    assert ours < ((forecasts - outcomes[:, None]) ** 2).sum(axis=0).min()
    bounds = np.array([entry.bound for entry in mixer.regret().values()])
    for mix in np.random.default_rng(0).dirichlet(np.ones(4), 100):
        regret = ours - ((forecasts @ mix - outcomes) ** 2).sum()
        assert regret <= mix @ state(mixer).regret <= mix @ bounds


def test_hedge_and_weak_aa_are_as_published(data):
    totals = ((data[0] - data[1][:, None]) ** 2).sum(axis=0)
    hedge = after({"name": "hedge", "eta": 0.5}, *data, UNIT_SQUARE)
    assert list(hedge.weights.values()) == pytest.approx(softmax(-0.5 * totals))
    assert hedge.regret()["e0"].bound == pytest.approx(math.log(4) / 0.5 + 0.5 * 200 / 8)
    tuned = after({"name": "hedge", "horizon": 200}, *data, UNIT_SQUARE)
    assert tuned.regret()["e0"].bound == pytest.approx(math.sqrt(200 * math.log(4) / 2))
    weak = after({"name": "weak-aa", "k": 3}, *data, UNIT_SQUARE)
    assert list(weak.weights.values()) == pytest.approx(softmax(-3 / math.sqrt(201) * totals))
    default = after("weak-aa", *data, UNIT_SQUARE)
    assert default.regret()["e0"].bound == pytest.approx(math.sqrt(200 * math.log(4)))


def test_adahedge_keeps_its_bound_in_terms_of_the_spreads(data):
    spreads = np.ptp((data[0] - data[1][:, None]) ** 2, axis=1)
    published = (
        math.sqrt(math.log(4) * spreads @ spreads) + (4 / 3 * math.log(4) + 2) * spreads.max()
    )
    assert after("adahedge", *data).regret()["e0"].bound <= published


def test_adahedge_ignores_a_loss_that_all_share(data):
    forecasts, outcomes = data
    # Above every forecast, a higher outcome adds the same absolute loss to each.
    weights = [
        after("adahedge", forecasts, y, "absolute").weights
        for y in (1 + 0 * outcomes, 1 + outcomes)
    ]
    assert weights[0] == pytest.approx(weights[1], abs=1e-9)


@pytest.mark.parametrize("rule", ["aa", "hedge", "squint", "defensive"])
def test_twins_are_one_expert_with_both_priors(rule, data):
    forecasts, outcomes = data
    options = {"name": rule} | ({"eta": 2} if rule == "hedge" else {})
    twins = play(Mixer(UNIT_SQUARE, options), forecasts[:, [0, 1, 1]], outcomes)
    one = Mixer(UNIT_SQUARE, options | {"priors": named([1, 2])})
    assert twins == pytest.approx(play(one, forecasts[:, :2], outcomes))


@pytest.mark.parametrize("rule", ["aa", "squint", "weak-aa"])
def test_the_bound_for_the_best_half_is_below_any_one_experts(rule, data):
    report = after(rule, np.repeat(data[0][:, :2], 8, axis=1), data[1], UNIT_SQUARE).regret()
    assert report.quantiles[0.5].bound < min(entry.bound for entry in report.values())


@pytest.mark.parametrize("rule", ["boa", "ml-prod", "squint"])
def test_a_declared_range_gives_an_advance_bound_while_it_holds(rule, data):
    assert after({"name": rule, "spread": 1}, *data).regret().remark == ""
    for broken in ({"name": rule}, {"name": rule, "spread": 1e-3}):
        assert "only afterwards" in after(broken, *data).regret().remark


@pytest.mark.parametrize("rule", [*SCALE_FREE[:-1], "ridge", "aar"])
def test_a_typing_error_that_is_revised_at_once_does_no_lasting_harm(rule, data):
    forecasts, outcomes = data
    mixer = after(rule, forecasts[:20], outcomes[:20])
    play(mixer, forecasts[20:21], 1000 * outcomes[20:21], first=20)
    mixer.learn(outcomes[20], 20)
    play(mixer, forecasts[21:], outcomes[21:], first=21)
    assert mixer.regret().counts["uncorrected"] == 0
    assert mixer.regret().mean_loss < 1.25 * after(rule, *data).regret().mean_loss


@pytest.mark.parametrize("rule", ["ogd", "kalman"])
def test_a_rule_that_cannot_revise_says_so(rule, data):
    mixer = after(rule, *data)
    weights = mixer.weights
    mixer.learn(0.0, 5)
    assert mixer.weights == weights
    assert mixer.regret().counts["uncorrected"] == 1


@pytest.mark.parametrize("rule", SCALE_FREE)
def test_an_expert_with_infinite_losses_loses_its_weight(rule):
    outcomes = (np.arange(400) % 4 == 3).astype(float)
    mixer = after(rule, [[0.0, 0.3]] * 400, outcomes, "log")
    assert mixer.weights["e1"] > 0.5
