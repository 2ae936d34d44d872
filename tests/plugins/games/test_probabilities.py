"""The games of probabilities, and odds."""

import json
import math

import numpy as np
import pytest
import scoringrules
from hypothesis import given, settings
from hypothesis import strategies as st

import mixable
from mixable.errors import MixableError
from mixable_games import odds_to_probabilities
from tests.needs import ROOT
from tests.plugins.games.cases import bound, excess, generators, loss, shares, substitute

CLASS_GAMES = ["brier", "kl", "hellinger", "spherical"]
quick = settings(max_examples=30)


@pytest.mark.parametrize("outcome", [0, 1])
def test_the_binary_losses_match_scoringrules(outcome):
    brier = scoringrules.brier_score(outcome, 0.3)
    log = scoringrules.log_score(outcome, 0.3)
    assert loss(bound("square"), 0.3, outcome) == pytest.approx(brier)
    assert loss(bound("brier", 2), [0.7, 0.3], np.eye(2)[outcome]) == pytest.approx(2 * brier)
    assert loss(bound("log"), 0.3, outcome) == pytest.approx(log)
    assert loss(bound("kl", 2), [0.7, 0.3], np.eye(2)[outcome]) == pytest.approx(log)


@quick
@given(generators)
def test_brier_on_two_classes_is_the_square_game(rng):
    weights, forecasts = shares(rng, 1, 4)[0], shares(rng, 4, 2)
    square = substitute(bound({"name": "square", "binary": True}), weights, forecasts[:, 1], 2.0)
    assert substitute(bound("brier", 2), weights, forecasts, 1.0)[1:] == pytest.approx(square)


@quick
@given(generators)
def test_spherical_is_hellinger_of_the_squares(rng):
    def squares(rows):
        return rows**2 / (rows**2).sum(axis=-1, keepdims=True)

    spherical, hellinger = bound("spherical", 5), bound("hellinger", 5)
    weights, forecasts, outcome = shares(rng, 1, 4)[0], shares(rng, 4, 5), np.eye(5)[1]
    first = forecasts[0]
    assert loss(spherical, first, outcome) == pytest.approx(
        loss(hellinger, squares(first), outcome)
    )
    merged = squares(substitute(spherical, weights, forecasts, 1.4))
    assert merged == pytest.approx(substitute(hellinger, weights, squares(forecasts), 1.4))


@pytest.mark.parametrize("name", CLASS_GAMES)
@pytest.mark.parametrize("width", [2, 7, 100])
def test_the_certificate_holds_for_any_number_of_classes(name, width):
    game, rng = bound(name, width), np.random.default_rng(width)
    weights, forecasts, eta = (
        shares(rng, 1, 3)[0],
        rng.dirichlet([0.1] * width, 3),
        game.mixable_eta,
    )
    merged = substitute(game, weights, forecasts, eta)
    assert excess(game, merged, weights, forecasts, eta, np.eye(width)) <= 1e-9


@pytest.mark.parametrize("doubt", [1e-10, 2e-13, 3e-16, 1e-17, 1e-200])
def test_log_loss_keeps_its_certificate_next_to_certainty(doubt):
    game, weights = bound("log"), np.array([1 - doubt, doubt])
    for forecasts in ([1.0, 0.5], [0.0, 0.5]):
        merged = substitute(game, weights, forecasts, 1.0)
        assert excess(game, merged, weights, forecasts, 1.0, [0, 1]) <= 1e-12


@pytest.mark.parametrize(
    ("name", "sure", "even"), [("log", 0.0, 0.5), ("kl", [1, 0], [0.5, 0.5])], ids=["log", "kl"]
)
@pytest.mark.parametrize(("floor", "expected"), [(0, math.inf), (0.02, math.log(100))])
def test_a_floor_keeps_a_wrong_certainty_finite(name, sure, even, floor, expected):
    spec = {"name": name, "floor": floor}
    mixer = mixable.Mixer(spec, "aa")
    mixer.predict({"sure": sure, "even": even}, 0)
    mixer.learn(1, 0)
    assert mixer.regret()["sure"].mean_loss == pytest.approx(expected)
    assert bound(spec, 2).spread == pytest.approx(expected + math.log1p(-floor / 2))


@pytest.mark.parametrize("aggregator", ["aa", "auto"])
@pytest.mark.parametrize(
    ("game", "given", "expected"),
    [
        ({"name": "log", "floor": 0.1}, 1.0, 0.95),
        ({"name": "cover", "floor": 0.1}, [1, 0], [0.95, 0.05]),
        ({"name": "brier", "odds": "plain"}, [1.2, 4.8], [0.8, 0.2]),
        ({"name": "kl", "odds": "power", "floor": 0.1}, [1.25, 5], [0.77, 0.23]),
    ],
    ids=str,
)
def test_odds_and_floors_are_applied_once(game, given, expected, aggregator):
    mixer = mixable.Mixer(game, aggregator)
    assert mixer.predict({"a": given}, 0) == pytest.approx(expected)
    mixer.learn([1, 2] if game["name"] == "cover" else 1, 0)
    assert mixer.predict({"a": given}, 0) == pytest.approx(expected)


def test_a_weight_too_small_for_a_float_still_recovers():
    outcomes = (np.arange(2200) >= 2000) * 1.0
    run = mixable.backtest((outcomes, np.tile([0, 0.5], (2200, 1))), game="log", aggregator="aa")
    assert run.merged[-1, 0] == pytest.approx(0.5)
    assert run.regret().mean_loss * 2200 <= 2201 * math.log(2) + 1e-9


@pytest.mark.parametrize("name", [*CLASS_GAMES, "cover"])
def test_shares_may_be_off_by_rounding_only(name):
    mixer = mixable.Mixer(name, "aa")
    for forecast in ([0.5, 0.3, 0.25], [50, 30, 20], [1.1, -0.1, 0], [0, 0, 0], 1.0):
        with pytest.raises(MixableError, match="sum to 1"):
            mixer.predict({"a": forecast}, 0)
    assert mixer.predict({"a": [0.33, 0.33, 0.33]}, 0) == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("name", ["brier", "kl"])
def test_an_outcome_that_is_off_by_rounding_is_normalised(name):
    assert loss(bound(name, 3), [1 / 3] * 3, [0.33] * 3) == pytest.approx(0)


@pytest.mark.parametrize(
    ("game", "forecast", "outcome", "message"),
    [
        ("log", [0.2, 0.8], 1, '"kl"'),
        ("log", 1.2, 1, "from 0 to 1"),
        ("log", 0.2, 0.5, "`binary`"),
        ({"name": "log", "binary": False}, 0.2, 2, "0 or 1"),
        ("simple", 0.5, 1, "0 or 1"),
        ("simple", 1, -1, "0 or 1"),
        ("brier", [1.5, 2.6], 0, "`odds`"),
        ({"name": "brier", "odds": "plain"}, [0.4, 0.6], 0, "at least 1"),
        ({"name": "brier", "classes": 3}, [0.4, 0.6], 0, "has 3"),
        ("brier", [0.4, 0.6], 2, "from 0 to 1"),
        ("kl", [0.4, 0.6], [1, 1], "sum to 1"),
        ("hellinger", [0.4, 0.6], [0.5, 0.5], "class index"),
        ("spherical", [0.4, 0.6], [1, 1], "class index"),
        ("cover", [0.4, 0.6], [0.02, -0.01], "price ratios"),
        ("long-short", [0.8, -0.8], [0, 0], "`leverage`"),
        ("long-short", [0.5, -0.5], [0, -2], "below -1"),
    ],
    ids=str,
)
def test_values_that_are_not_of_the_game_are_refused(game, forecast, outcome, message):
    mixer = mixable.Mixer(game, "aa")
    with pytest.raises(MixableError, match=message):
        mixer.predict({"a": forecast}, 0)
        mixer.learn(outcome, 0)


def test_a_table_of_class_probabilities_is_pointed_from_log_to_kl():
    table = {"ds": [0], "y": [1], "a:0": [0.2], "a:1": [0.8]}
    with pytest.raises(MixableError, match='"kl"'):
        mixable.backtest(table, game="log", aggregator="aa", components=["0", "1"])


@pytest.mark.parametrize("rule", ["plain", "power"])
def test_the_worked_odds(rule):
    cases = json.loads((ROOT / "tests" / "vectors.json").read_text())["cases"]
    (rounds,) = (case["rounds"] for case in cases if case["id"] == "odds")
    for worked in rounds:
        expected = pytest.approx(worked[rule], abs=1e-11)
        assert odds_to_probabilities(worked["odds"], rule) == expected
        mixer = mixable.Mixer({"name": "kl", "odds": rule}, "aa")
        assert mixer.predict({"bookmaker": worked["odds"]}, 0) == expected


@given(st.lists(st.floats(1 + 1e-12, 1e50), min_size=2, max_size=12))
def test_the_power_rule_finds_one_exponent_for_any_odds(odds):
    probabilities = odds_to_probabilities(odds, "power")
    longest = np.argmax(np.where(probabilities > 1e-200, odds, 0))
    exponent = -np.log(probabilities[longest]) / np.log(odds[longest])
    if probabilities[longest] < 0.999:
        assert probabilities == pytest.approx(np.power(odds, -exponent), abs=1e-9)
    assert probabilities.sum() == pytest.approx(1)


def test_an_odd_of_one_takes_all_under_the_power_rule():
    assert odds_to_probabilities([[1, 9], [1, 1]], "power").tolist() == [[1, 0], [0.5, 0.5]]


def test_missing_odds_give_a_missing_row_and_bad_ones_are_placed():
    odds = np.array([[[2, 2], [np.nan, 3]]])
    np.testing.assert_equal(odds_to_probabilities(odds), [[[0.5, 0.5], [np.nan, np.nan]]])
    assert odds[0, 0, 0] == 2
    for given_odds, rule, message in [
        ([[2, 2], [0, 3]], "plain", r"odds\[1\]"),
        ([2, math.inf], "plain", "at least 1"),
        (["5/2", "evens"], "plain", "decimal odds"),
        ([2, 2], "shin", "power"),
    ]:
        with pytest.raises(MixableError, match=message):
            odds_to_probabilities(given_odds, rule)
