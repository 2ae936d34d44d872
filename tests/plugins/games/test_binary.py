"""Games made from a binary loss alone."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

import mixable
from mixable.errors import MixableError
from mixable_games import BinaryGame, binary_game
from tests.plugins.games.cases import bound, excess, generators, loss, shares, substitute, unit


def square(p, y):
    return (p - y) ** 2


def log(p, y):
    return -y * math.log(p) - (1 - y) * math.log(1 - p)


def spherical(p, y):
    return 1 - (p if y else 1 - p) / math.hypot(p, 1 - p)


def hellinger(p, y):
    return 1 - math.sqrt(p if y else 1 - p)


def absolute(p, y):
    return abs(p - y)


def root(p, y):
    return math.sqrt(abs(p - y))


def costly_miss(p, y):
    return 0.5 + (5e6 * (1 - p) if y else 1e6 * p)


def boosting(p, y):
    """Its curvature falls to 0 at the very ends, where no grid sees it."""
    return ((1 - p) / p) ** (y - 0.5)


def dented(p, y):
    """The square loss, with a dent between two points of the grid."""
    return (p - y) ** 2 + max(0.0, 1e-4 - 0.5 * abs(p - 0.5005))


@pytest.mark.parametrize(
    ("function", "mixable_eta", "exp_concave_eta", "convex", "proper", "spread"),
    [
        (square, 2, 0.5, True, True, 1),
        (log, 1, 1, True, True, math.inf),
        (spherical, math.sqrt(2), 0, False, True, 1),
        (hellinger, math.sqrt(2), 1, True, False, 1),
        (absolute, 0, 0, True, False, 1),
        (root, 0, 0, False, False, 1),
        (costly_miss, 0, 0, True, False, 5e6),
    ],
)
def test_the_properties_are_found(function, mixable_eta, exp_concave_eta, convex, proper, spread):
    game = bound(binary_game(function))
    assert game.mixable_eta == pytest.approx(0.99 * mixable_eta, abs=1e-4)
    assert game.exp_concave_eta == pytest.approx(0.99 * exp_concave_eta, abs=1e-3)
    assert (game.convex, game.proper, game.spread) == (convex, proper, spread)


@pytest.mark.parametrize("eta", [0.01, 1.0, 7.0])
def test_the_constant_is_found(eta):
    known = bound({"name": "absolute", "binary": True}).factor(eta)
    assert binary_game(absolute).curve.factor(eta) == pytest.approx(known, abs=1e-6)
    assert bound(binary_game(log)).factor(eta) == pytest.approx(max(eta, 1), rel=2e-3)


@pytest.mark.parametrize(("function", "name"), [(square, "square"), (log, "log")])
@settings(max_examples=30)
@given(generators)
def test_the_known_substitutions_and_gradients_are_reproduced(function, name, rng):
    game, known = bound(binary_game(function)), bound({"name": name, "binary": True})
    weights, forecasts, eta = shares(rng, 1, 4)[0], unit(rng, 4), known.mixable_eta
    # At the largest rate itself the constant has a margin, so the rate is set to the true one.
    game.mixable_eta = eta
    merged = substitute(game, weights, forecasts, eta)
    assert merged == pytest.approx(substitute(known, weights, forecasts, eta), abs=1e-9)
    slopes, at = np.empty((2, 1)), rng.uniform(0.001, 0.999, 1)
    game.gradient(at, np.ones(1), slopes[0])
    known.gradient(at, np.ones(1), slopes[1])
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-6)


@pytest.mark.parametrize("function", [square, log, spherical, absolute, root, costly_miss])
@settings(max_examples=30)
@given(generators)
def test_the_certificate_holds(function, rng):
    game = bound(binary_game(function))
    eta = game.default_eta() * rng.choice([1, 0.1, 4])
    weights, forecasts = shares(rng, 1, 3)[0], unit(rng, 3)
    merged = substitute(game, weights, forecasts, eta)
    assert excess(game, merged, weights, forecasts, eta, [0, 1], game.factor(eta)) <= 1e-9


def test_a_formula_that_fails_at_the_ends_has_its_limits_there():
    game = bound(binary_game(log))
    losses = [loss(game, p, y) for p in (0, 1) for y in (0, 1)]
    assert losses == pytest.approx([0, math.inf, math.inf, 0])


def test_the_loss_is_analysed_once():
    calls = []

    def counted(p, y):
        calls.append(p)
        return square(p, y)

    mixable.Mixer(binary_game(counted), "aa")
    calls.clear()
    mixer = mixable.Mixer(binary_game(counted), "aa")
    mixer.predict({"a": 0.2, "b": 0.7}, 0)
    assert 0 < len(calls) < 200


@pytest.mark.parametrize(
    "function",
    [
        lambda p, y: 1 - square(p, y),
        lambda p, y: square(p, y) - 1,
        lambda p, y: 1.0,
        lambda p, y: math.log(p - 0.5),
    ],
    ids=["gain", "negative", "constant", "undefined"],
)
def test_a_function_that_is_no_loss_is_refused(function):
    with pytest.raises(MixableError, match=r"does not at forecast 0\.\d+ with outcome 0"):
        mixable.Mixer(binary_game(function), "aa")


@pytest.mark.parametrize(
    ("function", "forecasts"),
    [(boosting, {"a": 1e-6, "b": 1e-8}), (dented, {"a": 0.5002, "b": 0.5008})],
)
def test_a_certificate_that_fails_where_the_grid_is_blind_is_no_guarantee(function, forecasts):
    mixer = mixable.Mixer(binary_game(function), "aa")
    for target, advice in enumerate([{"a": 0.3, "b": 0.3}, forecasts]):
        assert mixer.regret().guaranteed
        mixer.predict(advice, target)
        mixer.learn(1, target)
    assert not mixer.regret().guaranteed


class Weighted(BinaryGame):
    name = "weighted"
    miss: float = 1.0

    def binary_loss(self, forecast, outcome):
        return (self.miss if outcome else 1) * square(forecast, outcome)


def test_each_setting_of_a_subclass_has_its_own_rate():
    p = np.linspace(0, 1, 10_001)
    for miss in (1, 4):
        exact = 1 / (2 * p * (1 - p) * (miss * (1 - p) + p)).max()
        assert bound(Weighted(miss=miss)).mixable_eta == pytest.approx(0.99 * exact, rel=1e-4)


@pytest.mark.parametrize("game", [Weighted(miss=3), binary_game(root)], ids=["class", "function"])
def test_a_mixer_keeps_its_bound_against_an_adversary_and_resumes(game, tmp_path):
    mixer, advice = mixable.Mixer(game, "aa"), {"a": 0.0, "b": 0.4, "c": 1.0}
    for target in range(100):
        mixer.learn(int(mixer.predict(advice, target) < 0.5), target)
        assert all(entry.regret <= entry.bound for entry in mixer.regret().values())
    mixer.save(tmp_path / "state")
    resumed = mixable.Mixer.load(tmp_path / "state", game=game)
    assert resumed.predict(advice, 100) == mixer.predict(advice, 100)
