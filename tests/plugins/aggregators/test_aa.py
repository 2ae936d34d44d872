"""The Aggregating Algorithm and its variants, against their definitions."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from mixable import Mixer
from mixable.errors import ConfigError
from mixable_games.binary import BinaryGame
from tests.plugins.aggregators.pairs import UNIT_SQUARE, named, play


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    return rng.random((60, 3)), rng.integers(0, 2, 60).astype(float)


def weights_after(rule, forecasts, outcomes):
    mixer = Mixer(UNIT_SQUARE, rule)
    play(mixer, forecasts, outcomes)
    return np.array(list(mixer.weights.values()))


def switching_data():
    """Each expert in turn is right for forty rounds."""
    rng = np.random.default_rng(2)
    outcomes = rng.integers(0, 2, 120).astype(float)
    forecasts = np.abs(1 - outcomes[:, None] - 0.2 * rng.random((120, 3)))
    leader = np.arange(120) // 40
    forecasts[np.arange(120), leader] = np.abs(outcomes - 0.05)
    return forecasts, outcomes, ((forecasts[np.arange(120), leader] - outcomes) ** 2).sum()


def test_the_loss_is_below_the_mix_of_all_the_totals(data):
    forecasts, outcomes = data
    ours = ((play(Mixer(UNIT_SQUARE, "aa"), *data) - outcomes) ** 2).cumsum()
    theirs = ((forecasts - outcomes[:, None]) ** 2).cumsum(axis=0)
    assert (ours <= -logsumexp(-2 * theirs, axis=1, b=1 / 3) / 2 + 1e-12).all()


def test_discounted_weights_follow_discounted_losses(data):
    forecasts, outcomes = data
    mixer = Mixer(UNIT_SQUARE, {"name": "aa", "discount": 0.9, "priors": named([3, 1, 1])})
    play(mixer, *data)
    mixer.predict(named(forecasts[0]), 60)
    totals = 0.9 ** np.arange(60, 0, -1) @ (forecasts - outcomes[:, None]) ** 2
    expected = softmax(np.log([3, 1, 1]) - 2 * totals)
    assert list(mixer.explain(60).weights.values()) == pytest.approx(expected)


def test_a_corrected_revision_gives_the_weights_of_a_replay(data):
    forecasts, outcomes = data
    mixer, revised = Mixer(UNIT_SQUARE, "aa"), outcomes.copy()
    play(mixer, *data)
    revised[7] = 1 - revised[7]
    mixer.learn(revised[7], 7)
    mixer.withdraw(9)
    kept = np.arange(60) != 9
    expected = weights_after("aa", forecasts[kept], revised[kept])
    assert list(mixer.weights.values()) == pytest.approx(expected)


def test_an_expert_far_behind_is_not_lost_to_underflow():
    mixer = Mixer(UNIT_SQUARE, "aa")
    play(mixer, [[0.0, 0.9, 1.0]] * 600, [0.0] * 600)
    assert play(mixer, [{"e1": 0.2, "e2": 0.8}], [0.0], first=600) == pytest.approx([0.2])
    play(mixer, [[0.0, 0.9, 1.0]] * 1500, [1.0] * 1500, first=601)
    assert mixer.weights["e0"] < 1e-100


@pytest.mark.parametrize("rule", ["aa", "defensive"])
def test_an_expert_far_behind_takes_over_from_a_ruined_leader(rule):
    mixer = Mixer("log", rule)
    play(mixer, [[0.0, 0.99]] * 200, [0.0] * 199 + [1.0])
    report = mixer.regret()
    assert report.mean_loss < math.inf and not report.counts["left_out"]
    assert report["e1"].regret <= report["e1"].bound


def test_no_share_is_aa_and_a_full_share_is_the_prior(data):
    assert (
        weights_after({"name": "fixed-share", "share": 0}, *data) == weights_after("aa", *data)
    ).all()
    full = {"name": "fixed-share", "share": 1, "priors": named([2, 1, 1])}
    assert weights_after(full, *data) == pytest.approx([0.5, 0.25, 0.25])


def test_fixed_share_is_aa_over_every_sequence_of_experts(data):
    forecasts, outcomes = (part[:4] for part in data)
    paths = list(itertools.product(range(3), repeat=4))
    priors = [math.prod(0.7 * (a == b) + 0.1 for a, b in itertools.pairwise(p)) for p in paths]
    over_paths = Mixer(UNIT_SQUARE, {"name": "aa", "priors": named(priors)})
    advice = [[forecasts[t, path[t]] for path in paths] for t in range(4)]
    shared = play(Mixer(UNIT_SQUARE, {"name": "fixed-share", "share": 0.3}), forecasts, outcomes)
    assert shared == pytest.approx(play(over_paths, advice, outcomes))


def test_a_decreasing_share_bounds_the_regret_on_every_interval():
    forecasts, outcomes, _ = switching_data()
    ours = (play(Mixer(UNIT_SQUARE, "fixed-share"), forecasts, outcomes) - outcomes) ** 2
    regret = np.vstack(
        [np.zeros(3), (ours[:, None] - (forecasts - outcomes[:, None]) ** 2).cumsum(0)]
    )
    on_worst_interval = (regret - np.minimum.accumulate(regret))[1:].max(axis=1)
    assert (on_worst_interval <= np.log(3 * np.arange(1, 121)) / 2).all()


def test_sharing_rules_track_a_switching_expert_and_aa_does_not():
    forecasts, outcomes, best = switching_data()

    def loss(rule):
        return ((play(Mixer(UNIT_SQUARE, rule), forecasts, outcomes) - outcomes) ** 2).sum()

    alpha, switch = 0.02, math.log(2 / 0.02)
    fixed = best + (math.log(3) + 2 * switch - 117 * math.log1p(-alpha)) / 2
    variable = (math.log(3) + (2 - math.log1p(-alpha)) * best + 2 * (2 + switch)) / 2
    assert loss({"name": "fixed-share", "share": alpha * 3 / 2}) <= fixed < loss("aa")
    assert loss({"name": "variable-share", "share": alpha}) <= variable < loss("aa")


def test_variable_share_is_as_published(data):
    weights = np.ones(3)
    for losses in (data[0] - data[1][:, None]) ** 2:
        weights *= np.exp(-2 * losses)
        given = weights * (1 - 0.8**losses)
        weights += (given.sum() - given) / 2 - given
    rule = {"name": "variable-share", "share": 0.2}
    assert weights_after(rule, *data) == pytest.approx(weights / weights.sum())


def test_weighted_majority_keeps_its_bound_on_mistakes():
    mixer, mistakes = Mixer("simple", "weighted-majority"), np.zeros(3)
    for target, bits in enumerate(np.random.default_rng(3).integers(0, 2, (80, 3))):
        outcome = 1 - mixer.predict(named(bits.tolist()), target)
        mixer.learn(outcome, target)
        mistakes += bits != outcome
        assert target + 1 <= (mistakes.min() * math.log(2) + math.log(3)) / math.log(4 / 3)


@pytest.mark.parametrize("option", ["c", "C"])
def test_the_constant_goes_by_either_name(option):
    absolute = {"name": "absolute", "low": 0, "high": 1}
    for value, guaranteed in ((2.0, True), (1.1, False)):
        mixer = Mixer(absolute, {"name": "aa", option: value})
        play(mixer, [[0.0, 1.0]], [1.0])
        assert (mixer.regret().factor, mixer.regret().guaranteed) == (value, guaranteed)


def test_one_failed_certificate_ends_the_guarantee_in_an_estimated_game():
    class Careless(BinaryGame):
        def binary_loss(self, forecast, outcome):
            return (forecast - outcome) ** 2

        def substitute(self, weights, forecasts, eta, out):
            out[0] = weights @ forecasts[:, 0]

    mixer = Mixer(Careless(), {"name": "aa", "priors": named([1, 9])})
    play(mixer, [[0.0, 1.0]], [1.0])
    assert mixer.regret().guaranteed
    play(mixer, [[0.0, 1.0]], [0.0], first=1)
    assert "lost more than" in mixer.regret().verdict()


@pytest.mark.parametrize(
    ("game", "rule", "advice"),
    [
        ("square", "ewa", "`low` and `high`"),
        ("square", "defensive", "`low` and `high`"),
        ("square", "mixed-supermartingale", "`low` and `high`"),
        ("spherical", {"name": "ewa", "eta": 1}, 'use "aa"'),
        ("simple", "adahedge", 'use "aa"'),
        (UNIT_SQUARE, "weighted-majority", 'use "aa"'),
        (UNIT_SQUARE, {"name": "aa", "c": 1, "C": 2}, "give it once"),
        ("log", "variable-share", 'use "fixed-share"'),
        (UNIT_SQUARE, {"name": "variable-share", "share": 1}, 'use "fixed-share"'),
        ("absolute", "ridge", 'use "ml-poly"'),
        ("log", "kalman", 'use "ml-poly"'),
        ("log", "mixed-supermartingale", 'use "defensive"'),
        ("cover", "defensive", 'use "aa"'),
        ("log", {"name": "defensive", "losses": ["absolute"]}, '"mixed-supermartingale"'),
        ({"name": "spherical", "classes": 3}, "defensive", 'use "aa"'),
        ("square", {"name": "ogd", "priors": {"a": 2}}, 'use "aa"'),
    ],
)
def test_what_cannot_work_is_refused_with_an_alternative(game, rule, advice):
    with pytest.raises(ConfigError, match=advice):
        Mixer(game, rule)
