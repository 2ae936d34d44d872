"""What each game declares about itself is true, and no more could be claimed."""

import numpy as np
import pytest
from hypothesis import given, settings

import mixable
from mixable_games import GAMES
from tests.plugins.games.cases import CASES, each, excess, generators, loss, substitute

quick = settings(max_examples=30)


def test_every_game_has_a_case():
    assert {case.spec["name"] for case in CASES.values()} == {game.name for game in GAMES}


@each(lambda game: game.default_eta())
@quick
@given(generators)
def test_the_substitution_passes_its_certificate(case, rng):
    game, (weights, forecasts, outcomes) = case.game, case.draw(rng)
    eta = game.default_eta() * rng.choice([1, 1, 0.3, 1e-3] + [5, 2000] * (not game.mixable_eta))
    forecast = substitute(game, weights, forecasts, eta)
    assert game.accepts_forecast(forecast)
    assert excess(game, forecast, weights, forecasts, eta, outcomes, game.factor(eta)) <= 1e-9


@each(lambda game: game.exp_concave_eta)
@quick
@given(generators)
def test_the_mean_passes_at_the_exp_concave_rate(case, rng):
    game, (weights, forecasts, outcomes) = case.game, case.draw(rng)
    mean = weights @ forecasts
    assert excess(game, mean, weights, forecasts, game.exp_concave_eta, outcomes) <= 1e-9


def fails_somewhere(case, merge, eta, factor=1.0):
    """Near pairs strain a rate most, and far pairs a constant."""
    game, rng = case.game, np.random.default_rng(0)
    for _ in range(3000):
        weights, pair = np.array([0.5, 0.5]), case.forecasts(rng, 2)
        if factor == 1.0:
            if game.outcome_form == "class":
                pair[:, 2] = 0
                pair = (pair + 1e-9) / (pair + 1e-9).sum(axis=1, keepdims=True)
            elif game.name == "crps":
                pair[:] = pair[:, :1]
            pair[1] = pair[0] + 0.05 * (pair[1] - pair[0])
        forecast = merge(weights, pair)
        if excess(game, forecast, weights, pair, eta, case.outcomes(rng), factor) > 1e-9:
            return True
    return False


@each(lambda game: game.mixable_eta)
def test_the_certificate_fails_at_a_slightly_larger_rate(case):
    game = case.game
    eta = 1.05 * game.mixable_eta
    assert game.factor(eta) is None
    assert fails_somewhere(case, lambda p, x: substitute(game, p, x, eta), eta)


@each(lambda game: game.exp_concave_eta)
def test_the_mean_fails_at_a_slightly_larger_rate(case):
    assert fails_somewhere(case, np.matmul, 1.05 * case.game.exp_concave_eta)


@each(lambda game: game.default_eta() and not game.mixable_eta)
def test_the_certificate_fails_with_a_slightly_smaller_constant(case):
    game = case.game
    eta = game.default_eta()
    factor = 0.99 * game.factor(eta)
    assert fails_somewhere(case, lambda p, x: substitute(game, p, x, eta), eta, factor)


@each(lambda game: game.default_eta())
@quick
@given(generators)
def test_agreeing_experts_are_followed_and_weightless_ones_change_no_bit(case, rng):
    game, (weights, forecasts, _) = case.game, case.draw(rng)
    eta = game.default_eta()
    agreed = substitute(game, weights, forecasts[[0] * len(weights)], eta)
    assert agreed == pytest.approx(forecasts[0], abs=1e-9)
    padded = np.insert(weights, 0, 0), np.insert(forecasts, 0, 0, axis=0)
    assert list(substitute(game, *padded, eta)) == list(substitute(game, weights, forecasts, eta))


@each(lambda game: game.spread < np.inf)
def test_the_spread_is_reached_and_never_passed(case):
    game, rng = case.game, np.random.default_rng(0)
    forecasts = case.forecasts(rng, 1500 if game.vector else 50)
    outcomes = case.outcomes(rng)
    widest = max(np.ptp([loss(game, x, y) for x in forecasts]) for y in outcomes[[0, 1, -1]])
    # The bound of a grid of quantiles adds up each level's worst case.
    assert (0.7 if game.name == "pinball" else 0.9) * game.spread <= widest <= game.spread + 1e-9


@each(lambda game: game.convex)
@quick
@given(generators)
def test_a_convex_loss_lies_above_its_tangents(case, rng):
    game, slope = case.game, np.empty(case.game.width)
    at, other = case.forecasts(rng, 2)
    for outcome in case.outcomes(rng):
        game.gradient(at, outcome, slope)
        assert not np.isnan(slope).any()
        if np.isfinite(slope).all():
            assert (
                loss(game, other, outcome) >= loss(game, at, outcome) + slope @ (other - at) - 1e-9
            )


@each(lambda game: game.name != "simple")
def test_the_gradient_matches_differences(case):
    game, rng = case.game, np.random.default_rng(1)
    at, slope = case.forecasts(rng, 9).mean(axis=0), np.empty(game.width)
    for outcome in case.outcomes(rng):
        game.gradient(at, outcome, slope)
        steps = 1e-6 * np.eye(game.width)
        rises = [loss(game, at + step, outcome) - loss(game, at - step, outcome) for step in steps]
        assert slope == pytest.approx(np.array(rises) / 2e-6, abs=1e-6)


@each(lambda game: game.outcome_form == "class")
def test_only_proper_games_reward_the_truth(case):
    game, truth = case.game, np.array([0.6, 0.3, 0.1])
    forecasts = [truth, *np.random.default_rng(0).dirichlet([1, 1, 1], 300)]
    expected = [truth @ [loss(game, x, y) for y in np.eye(3)] for x in forecasts]
    assert (np.argmin(expected) == 0) == game.proper


@each()
def test_a_sleepers_row_of_zeros_has_a_loss_that_is_not_nan(case):
    game = case.game
    for outcome in case.outcomes(np.random.default_rng(0)):
        assert not np.isnan(loss(game, np.zeros(game.width), outcome))


@each()
def test_a_mixer_agrees_with_the_plain_python_and_keeps_its_bound(case):
    game, rng = case.game, np.random.default_rng(2)
    eta = game.default_eta()
    mixer = mixable.Mixer(case.spec, "aa" if eta else "ml-poly")
    for target in range(60):
        forecasts = case.forecasts(rng, 6)
        advice = {f"e{i}": x if game.vector else x[0] for i, x in enumerate(forecasts)}
        merged = mixer.predict(advice, target)
        weights = np.array([mixer.explain(target).weights.get(name, 0.0) for name in advice])
        assert merged == pytest.approx(
            (substitute(game, weights, forecasts, eta) if eta else weights @ forecasts).squeeze()
        )
        mixer.learn(rng.choice(case.outcomes(rng)), target)
        assert all(entry.regret <= entry.bound + 1e-9 for entry in mixer.regret().values())
