"""Ridge, AAR and the Kalman filter."""

import numpy as np
import pytest

from mixable import Mixer
from tests.plugins.aggregators.pairs import named, play, state

LINEAR = ["ridge", "aar", "kalman"]


@pytest.fixture
def demand():
    """Like a national load in MW. Every expert is too high, so no convex mix can be right."""
    rng = np.random.default_rng(5)
    outcomes = 6e4 + 1e4 * np.sin(np.arange(400) / 5)
    return 1.03 * outcomes[:, None] + rng.normal(0, [300, 500, 900], (400, 3)), outcomes


def error(merged, outcomes):
    return np.sqrt(np.mean((merged - outcomes) ** 2))


def test_ridge_obeys_its_identity_and_aar_its_bound():
    rng = np.random.default_rng(6)
    forecasts, outcomes = rng.normal(size=(50, 3)), rng.normal(size=50)
    residuals, gram = outcomes - forecasts.mean(axis=1), 2 * np.eye(3) + forecasts.T @ forecasts
    tilt = np.linalg.solve(gram, forecasts.T @ residuals)
    best = ((residuals - forecasts @ tilt) ** 2).sum() + 2 * tilt @ tilt
    leverage = [
        x @ np.linalg.solve(2 * np.eye(3) + forecasts[:t].T @ forecasts[:t], x)
        for t, x in enumerate(forecasts)
    ]
    ridge = play(Mixer("square", {"name": "ridge", "a": 2}), forecasts, outcomes)
    assert ((outcomes - ridge) ** 2 / (1 + np.array(leverage))).sum() == pytest.approx(best)

    mixer = Mixer("square", {"name": "aar", "a": 2})
    allowance = (residuals**2).max() * np.linalg.slogdet(gram / 2)[1]
    assert ((outcomes - play(mixer, forecasts, outcomes)) ** 2).sum() <= best + allowance
    assert mixer.regret()["e0"].bound == pytest.approx(allowance + 2 * 2 / 3)


def test_a_kalman_filter_without_drift_is_ridge(demand):
    still = play(Mixer("square", {"name": "kalman", "delta": 0}), *demand)
    assert still == pytest.approx(play(Mixer("square", "ridge"), *demand), rel=1e-9)


def test_the_covariance_stays_symmetric_and_positive(demand):
    mixer = Mixer("square", {"name": "kalman", "a": 1, "rho": 1, "delta": 0})
    play(mixer, *demand)
    covariance = state(mixer).covariance
    assert (covariance == covariance.T).all()
    assert np.linalg.eigvalsh(covariance).min() > 0


@pytest.mark.parametrize("rule", LINEAR)
def test_the_defaults_remove_a_shared_bias_in_any_unit(rule, demand):
    forecasts, outcomes = demand
    merged = play(Mixer("square", rule), *demand)
    assert error(merged, outcomes) < 0.3 * error(forecasts[:, 0], outcomes)
    assert play(Mixer("square", rule), forecasts / 1e9, outcomes / 1e9) == pytest.approx(
        merged / 1e9
    )


@pytest.mark.parametrize("rule", LINEAR)
def test_identical_experts_and_a_tiny_penalty_are_harmless(rule, demand):
    forecasts, outcomes = (1e4 * part for part in demand)
    merged = play(Mixer("square", {"name": rule, "a": 1}), forecasts[:, [0, 0, 1, 1]], outcomes)
    assert error(merged[50:], outcomes[50:]) < 1e4 * 400


@pytest.mark.parametrize("rule", LINEAR)
def test_sleeping_leaving_and_joining_cause_no_jump(rule, demand):
    forecasts, outcomes = demand
    mixer = Mixer("square", rule)
    play(mixer, forecasts[:100, 1:], outcomes[:100])
    mixer.leave("e1")
    advice = [{"e0": x[1], "new": x[0] if t % 10 else None} for t, x in enumerate(forecasts[100:])]
    merged = play(mixer, advice, outcomes[100:], first=100)
    assert np.abs(merged - outcomes[100:]).max() < 2000
    assert mixer.weights["new"] > mixer.weights["e0"]
    assert not mixer.regret().guaranteed


@pytest.mark.parametrize("rule", LINEAR)
def test_the_published_weights_give_the_forecast_even_with_sleepers(rule, demand):
    mixer = Mixer("square", rule)
    play(mixer, *demand)
    advice = {"e0": 61_000.0, "e2": 64_000.0}
    forecast = mixer.predict(advice, 400, confidence={"e2": 0.5})
    weights = mixer.explain(400).weights
    assert forecast == pytest.approx(sum(weights[name] * advice[name] for name in advice))


def test_ridge_after_revisions_is_ridge_on_the_revised_data(demand):
    forecasts, outcomes = demand
    mixer, replay, revised = Mixer("square", "ridge"), Mixer("square", "ridge"), outcomes.copy()
    play(mixer, *demand)
    revised[30] += 5000
    mixer.learn(revised[30], 30)
    mixer.withdraw(40)
    play(replay, np.delete(forecasts, 40, axis=0), np.delete(revised, 40))
    advice = named(forecasts[0])
    assert mixer.predict(advice, 400) == pytest.approx(replay.predict(advice, 400), rel=1e-10)
