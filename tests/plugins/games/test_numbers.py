"""The games whose outcome is a number."""

import math

import numpy as np
import pytest
import scoringrules
from hypothesis import given, settings

import mixable
from mixable.errors import ConfigError, MixableError
from tests.plugins.games.cases import GRID, bound, excess, generators, loss, substitute

DECILES = {"name": "pinball", "levels": [0.1, 0.5, 0.9]}
CRPS = {"name": "crps", "grid": GRID}


def test_the_constants_of_the_games_that_do_not_mix():
    absolute, simple = bound({"name": "absolute", "low": 10, "high": 20}), bound("simple")
    assert absolute.factor(absolute.default_eta()) == pytest.approx(1.3162, abs=5e-5)
    assert simple.factor(simple.default_eta()) == pytest.approx(2.4094, abs=5e-5)
    assert 1 < absolute.factor(1e-9) < 1 + 1e-8
    assert 2 < simple.factor(1e-9) < 2 + 1e-8


def test_the_ends_are_not_enough_for_absolute_loss_on_a_range():
    weights, forecasts = np.array([0.8, 0.2]), [0.3, 1.0]
    game = bound({"name": "absolute", "binary": True})
    forecast = substitute(game, weights, forecasts, 1.0)
    assert excess(game, forecast, weights, forecasts, 1.0, [0.3], game.factor(1.0)) > 0


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_absolute_loss_merges_many_experts_at_any_scale(scale):
    rng = np.random.default_rng(0)
    weights, forecasts = rng.dirichlet(np.ones(300)), rng.random(300).round(2) * scale
    game = bound({"name": "absolute", "low": 0, "high": scale})
    eta, knots = 3 / scale, np.append(forecasts, [0, scale])
    reach = -game.factor(eta) * np.log(np.exp(-eta * abs(knots[:, None] - forecasts)) @ weights)
    expected = ((knots - reach / eta).max() + (knots + reach / eta).min()) / 2
    assert substitute(game, weights, forecasts, eta) == pytest.approx([expected], rel=1e-12)


@pytest.mark.parametrize("name", ["square", "absolute"])
def test_an_outcome_between_the_ends_voids_a_binary_games_bound(name):
    mixer = mixable.Mixer({"name": name, "binary": True}, "aa")
    for target, outcome in enumerate([0, 1, 0.5]):
        assert mixer.regret().guaranteed
        mixer.predict({"a": 0.1, "b": 0.7}, target)
        mixer.learn(outcome, target)
    assert not mixer.regret().guaranteed


def three_experts():
    t = np.arange(30)
    y = 100 + 10 * np.sin(t)
    return {"ds": t, "y": y, "a": y + 1 + np.cos(3 * t), "b": y - 2 + np.sin(2 * t), "c": y + 5}


def test_the_mean_percentage_loss_is_the_mape():
    table = three_experts()
    report = mixable.backtest(table, game="percentage", aggregator="ml-poly").regret()
    assert report["c"].mean_loss == pytest.approx(np.mean(5 / table["y"]))
    assert loss(bound("percentage"), -9, -10) == pytest.approx(0.1)


def test_a_table_with_an_outcome_of_zero_is_refused_by_its_row():
    table = three_experts()
    table["y"][12] = 0
    with pytest.raises(MixableError, match=r"(?s)\b12\b.*other than 0"):
        mixable.backtest(table, game="percentage", aggregator="ml-poly")


def test_a_refused_outcome_of_zero_leaves_the_round_open():
    mixer = mixable.Mixer("percentage", "ml-poly")
    mixer.predict({"a": 1.0, "b": 3.0}, 0)
    with pytest.raises(MixableError, match="other than 0"):
        mixer.learn(0.0, 0)
    assert (mixer.waiting, mixer.weights) == ([0], {"a": 0.5, "b": 0.5})


@settings(max_examples=30)
@given(generators)
def test_pinball_matches_scoringrules_and_sorting_never_raises_it(rng):
    levels = np.sort(rng.uniform(0.01, 0.99, rng.integers(1, 40)))
    game = bound({"name": "pinball", "levels": levels})
    given, outcome = rng.normal(size=len(levels)), rng.normal()
    scores = scoringrules.quantile_score(outcome, given, levels)
    assert loss(game, given, outcome) == pytest.approx(scores.mean())
    prepared = given.copy()
    game.prepare(prepared)
    assert list(prepared) == sorted(given)
    assert loss(game, prepared, outcome) <= scores.mean() + 1e-12


def test_one_level_takes_and_gives_plain_numbers():
    mixer = mixable.Mixer({"name": "pinball", "levels": 0.5}, "ml-poly")
    assert mixer.predict({"a": 1.0, "b": 3.0}, 0) == 2.0
    mixer.learn(8.0, 0)
    assert mixer.regret().mean_loss == 3.0
    game = {"name": "pinball", "levels": 0.9}
    report = mixable.backtest(three_experts(), game=game, aggregator="ml-poly").regret()
    assert report["c"].mean_loss == pytest.approx(0.5)


def test_a_crossed_expert_is_sorted_and_counted():
    mixer = mixable.Mixer(DECILES, "ml-poly")
    assert mixer.predict({"a": [101, 99, 108]}, 0) == [99, 101, 108]
    mixer.predict({"a": [99, 99, 108]}, 1)
    assert mixer.regret().counts["repaired_forecasts"] == 1


@pytest.mark.parametrize("aggregator", ["ml-poly", "auto"])
def test_merged_quantiles_never_cross(aggregator):
    mixer, rng = mixable.Mixer(DECILES, aggregator), np.random.default_rng(0)
    for target in range(200):
        merged = mixer.predict({"a": [90, 91, 92], "b": [100, 105, 110]}, target)
        assert merged == sorted(merged)
        mixer.learn(rng.normal(104 if target % 50 < 25 else 90), target)


def quantile_table():
    return {"ds": [0, 1], "y": [1.0, 2.0], "a:0.25": [0.0, 0.5], "a:0.75": [1.0, 1.0]}


def test_a_table_gives_the_levels():
    result = mixable.backtest(quantile_table(), game="pinball", aggregator="ml-poly")
    assert result.regret().mean_loss == pytest.approx((0.25 + 0.375 + 0.75) / 4)
    with pytest.raises(ConfigError, match=r"the table has \[0.25, 0.75\]"):
        mixable.backtest(quantile_table(), game={"name": "pinball", "levels": [0.1, 0.9]})


@pytest.mark.parametrize("game", ["crps", {"name": "crps", "grid": [0.25, 0.75]}])
def test_a_table_may_give_a_distribution_function_at_every_point(game):
    result = mixable.backtest(quantile_table(), game=game, aggregator="aa")
    assert result.regret().mean_loss == pytest.approx((0.25 + 1.25 + 0.125) / 2)


def test_lists_need_a_grid():
    table = {"ds": [0], "y": [15.0], "a": [[0.5, 1.0]]}
    with pytest.raises(ConfigError, match="grid"):
        mixable.backtest(table, game="crps", aggregator="aa")
    result = mixable.backtest(table, game={"name": "crps", "grid": [10, 20, 30]}, aggregator="aa")
    assert result.regret().mean_loss == pytest.approx(2.5)


def test_a_table_for_another_grid_is_refused():
    with pytest.raises(MixableError, match="grid"):
        mixable.backtest(quantile_table(), game={"name": "crps", "grid": [0, 1]})


@settings(max_examples=30)
@given(generators)
def test_crps_matches_scoringrules_within_the_grid_and_beyond(rng):
    members, outcome = rng.choice(np.array(GRID), 7), rng.uniform(-6, 6)
    cdf = [(members <= edge).mean() for edge in GRID[:-1]]
    expected = scoringrules.crps_ensemble(outcome, members, estimator="nrg")
    assert loss(bound(CRPS), cdf, outcome) == pytest.approx(expected)


@pytest.mark.parametrize("point", GRID)
def test_a_point_mass_has_the_absolute_loss(point):
    cdf = [point <= edge for edge in GRID[:-1]]
    assert loss(bound(CRPS), cdf, 0.3) == pytest.approx(abs(point - 0.3))


def test_a_distribution_function_may_be_off_by_rounding_only():
    mixer = mixable.Mixer(CRPS, "aa")
    assert mixer.predict({"a": [-1e-9, 0.5, 0.5 - 1e-9, 1 + 1e-9]}, 0) == [0, 0.5, 0.5, 1]
    for forecast in ([0.1, 0.5, 0.3, 0.1], [0, 10, 50, 100], [-0.1, 0, 0, 1]):
        with pytest.raises(MixableError, match="never fall"):
            mixer.predict({"a": forecast}, 1)


@pytest.mark.parametrize(
    ("game", "option"),
    [
        *[
            ({"name": "pinball", "levels": levels}, "levels")
            for levels in ([], 0, 1, 90, [0.9, 0.1], [0.5, 0.5], math.nan)
        ],
        *[
            ({"name": "crps", "grid": grid}, "grid")
            for grid in ([], [1], [1, 1], [0, 2, 1], [0, math.inf], [0, math.nan, 1])
        ],
        ({"name": "absolute", "low": 2, "high": 1}, "low"),
        ({"name": "absolute"}, "`low` and `high`"),
        ({"name": "log", "floor": 1}, "floor"),
        ({"name": "brier", "odds": "fractional"}, "odds"),
        ({"name": "long-short", "leverage": 0}, "leverage"),
        ({"name": "pinball", "levels": 0.5}, "ml-poly"),
        ({"name": "percentage"}, "ml-poly"),
    ],
    ids=str,
)
def test_options_that_cannot_work_are_refused(game, option):
    with pytest.raises(ConfigError, match=option):
        mixable.Mixer(game, "aa")
