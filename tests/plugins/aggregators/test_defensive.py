"""Defensive Forecasting, and the mixed square and absolute supermartingale."""

import math

import numpy as np
import pytest

from mixable import Mixer
from mixable_games.binary import BinaryGame
from tests.plugins.aggregators.match import check_bounds
from tests.plugins.aggregators.pairs import UNIT_SQUARE, named, play, state
from tests.plugins.games.cases import shares

LOSSES = {
    "square": lambda p, y: (p - y) ** 2,
    "log": lambda p, y: -np.log(np.where(y, p, 1 - p)),
    "spherical": lambda p, y: 1 - np.where(y, p, 1 - p) / np.hypot(p, 1 - p),
}


@pytest.fixture
def data():
    rng = np.random.default_rng(7)
    return rng.uniform(0.01, 0.99, (80, 3)), rng.integers(0, 2, 80).astype(float)


def regrets(loss, merged, forecasts, outcomes):
    theirs = LOSSES[loss](np.asarray(forecasts), outcomes[:, None]).sum(axis=0)
    return LOSSES[loss](merged, outcomes).sum() - theirs


def test_aa_fails_in_the_wrong_loss_and_defensive_forecasting_does_not():
    forecasts, outcomes = [[1 - 1e-6, 0.5]] * 1000, (np.arange(1000) % 10 != 9).astype(float)

    def regret(game, rule, loss):
        return regrets(
            loss, play(Mixer(game, rule), forecasts, outcomes), forecasts, outcomes
        ).max()

    assert regret("log", "aa", "square") == pytest.approx(150, rel=0.05)
    assert regret(UNIT_SQUARE, "aa", "log") > 600
    assert regret("log", "defensive", "square") <= math.log(4) / 2
    assert regret("log", "defensive", "log") <= math.log(4)


@pytest.mark.parametrize("game", [UNIT_SQUARE, "log", "brier", "kl"], ids=str)
def test_with_one_loss_it_is_aa(game, data):
    forecasts, outcomes = data
    if game in ("brier", "kl"):
        rng = np.random.default_rng(8)
        forecasts, outcomes = rng.dirichlet(np.full(4, 0.4), (40, 3)), rng.integers(0, 4, 40)
    alone = play(Mixer(game, {"name": "defensive", "losses": []}), forecasts, outcomes)
    assert alone == pytest.approx(play(Mixer(game, "aa"), forecasts, outcomes), abs=1e-9)


def test_the_other_losses_are_reported_beside_their_bounds(data):
    mixer = Mixer("log", {"name": "defensive", "losses": ["square", "spherical"]})
    merged, others = play(mixer, *data), mixer.regret().others
    for loss, eta in (("square", 2), ("spherical", math.sqrt(2))):
        assert [e.regret for e in others[loss].values()] == pytest.approx(
            regrets(loss, merged, *data)
        )
        assert [e.bound for e in others[loss].values()] == pytest.approx([math.log(9) / eta] * 3)


def test_an_expert_with_a_loss_of_its_own_has_a_bound_in_that_loss_only(data):
    mixer = Mixer("log", {"name": "defensive", "own_loss": {"e2": "square"}})
    play(mixer, *data)
    report, ln3 = mixer.regret(), math.log(3)
    assert [e.bound for e in report.values()] == pytest.approx([ln3, ln3, math.inf])
    square = [e.bound for e in report.others["square"].values()]
    assert square == pytest.approx([math.inf, math.inf, ln3 / 2])
    check_bounds(report)


def test_the_proper_analogue_of_the_hellinger_loss_is_the_spherical(data):
    hellinger, spherical = (
        play(Mixer("log", {"name": "defensive", "losses": [loss]}), *data)
        for loss in ("hellinger", "spherical")
    )
    assert hellinger == pytest.approx(spherical, abs=1e-7)


def test_a_third_partys_improper_loss_is_played_in_its_own_decisions(data):
    class Warped(BinaryGame):
        """The square loss of the probability x²."""

        def binary_loss(self, forecast, outcome):
            return (forecast**2 - outcome) ** 2

    forecasts, outcomes = (part[:12] for part in data)
    mixer = Mixer(Warped(), {"name": "defensive", "losses": ["log"]})
    decisions = play(mixer, np.sqrt(forecasts), outcomes)
    assert mixer.explain(11).extras["probability"] == pytest.approx(decisions[11] ** 2)
    # The estimated rate is a little below the true one.
    expected = play(Mixer(UNIT_SQUARE, "defensive"), forecasts, outcomes)
    assert decisions**2 == pytest.approx(expected, abs=5e-3)
    assert mixer.regret().guaranteed


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_a_safe_forecast_is_found_for_extreme_probabilities(classes):
    rng, mixer = np.random.default_rng(classes), Mixer("brier", "defensive")
    for target in range(150):
        if target % 15 == 0:
            mixer = Mixer("brier", "defensive")
        forecasts = shares(rng, 3, classes) ** rng.choice([1, 10, 100])
        merged = mixer.predict(named(forecasts / forecasts.sum(axis=1, keepdims=True)), target)
        mixer.learn(int(np.argmin(merged)), target)
        assert mixer.regret().guaranteed
        assert state(mixer).slack < 1e-10
        check_bounds(mixer.regret())


def test_the_mixed_supermartingale_against_an_adversary():
    rng = np.random.default_rng(9)
    mixer = Mixer(UNIT_SQUARE, {"name": "mixed-supermartingale", "deciders": ["e2", "e3"]})
    mistakes, potential = np.zeros(2), math.inf
    for target in range(300):
        bits = rng.integers(0, 2, 2)
        probability = mixer.predict(named([*rng.uniform(0.3, 0.7, 2), *bits.tolist()]), target)
        decision = mixer.explain(target).extras["decision"]
        assert decision == (probability > 0.5) or probability == 0.5
        outcome = int(decision < 0.5)
        mixer.learn(outcome, target)
        mistakes += abs(decision - outcome) - (bits != outcome)
        rule = state(mixer)
        before, potential = (
            potential,
            (rule.shares * np.exp(rule.rates[:, None] * rule.regret)).sum(),
        )
        assert potential <= before * (1 + 1e-12)
        check_bounds(mixer.regret())
    report, rates = mixer.regret(), 0.5 ** np.arange(20)
    assert report["e0"].bound == pytest.approx(math.log(4) / 2)
    absolute = [report.others["absolute"][name] for name in ("e2", "e3")]
    assert [entry.regret for entry in absolute] == pytest.approx(mistakes)
    assert absolute[0].bound == pytest.approx((math.log(80) / rates + rates * 150).min())
