"""The rules that `auto` is stacked from, each by itself."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mixable
from mixable.errors import ConfigError
from mixable_aggregators.stacking.arithmetic import select, solve
from mixable_aggregators.stacking.seats import MOST_SEATS
from tests.plugins.stacking.panels import errors, rmse
from tests.plugins.stacking.simulated import grid, merged, scaled, steps


@given(st.lists(st.integers(-3, 3) | st.floats(-1e9, 1e9), min_size=1), st.data())
def test_select_finds_any_rank(values, data):
    rank = data.draw(st.integers(0, len(values) - 1))
    assert select(np.array(values, float), rank) == sorted(values)[rank]


def test_solve_agrees_with_numpy_and_refuses_an_indefinite_system():
    random = np.random.default_rng(0)
    rows, vector = random.normal(size=(20, 8)), random.normal(size=8)
    expected = np.linalg.solve(rows.T @ rows, vector)
    assert solve(np.triu(rows.T @ rows), vector)
    np.testing.assert_allclose(vector, expected)
    assert not solve(np.array([[1.0, 2.0], [0.0, 1.0]]), np.ones(2))


@pytest.mark.parametrize(("name", "expected"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_the_averages(name, expected):
    frame = scaled(grid(3), "e001", slice(0, None, 2), np.nan).with_columns(e004=pl.col("e003"))
    forecasts, result = frame[:, 3:].to_numpy(), mixable.backtest(frame, aggregator=name)
    np.testing.assert_allclose(result.merged[:, 0], expected(forecasts, axis=1))
    np.testing.assert_allclose(np.nansum(result.weights * forecasts, axis=1), result.merged[:, 0])


def test_a_stack_is_its_top_rule_run_on_its_members_forecasts():
    frame, members = grid(10), ["median", "per", "recalibrate"]
    inner = frame[:, :3].with_columns(**{name: merged(frame, name) for name in members})
    stacked = merged(frame, {"name": "stack", "members": members})
    np.testing.assert_allclose(stacked, merged(inner, {"name": "ml-poly", "delays": "eager"}))


@pytest.mark.parametrize(
    ("slot", "key"),
    [
        ("hour", pl.col("ds").dt.hour()),
        ("weekday", pl.col("ds").dt.weekday()),
        ("lead", (pl.col("ds") - pl.col("cutoff")).dt.total_hours().add(1).log(2).floor()),
    ],
)
def test_per_is_a_separate_learner_for_each_slot(slot, key):
    frame = grid(30)
    apart = frame.with_columns(unique_id=key.cast(pl.String))
    expected = merged(apart, {"name": "ml-poly", "delays": "eager"})
    np.testing.assert_allclose(merged(frame, {"name": "per", "slot": slot}), expected)


def test_forget_is_a_discount_for_each_step():
    random = np.random.default_rng(0)
    frame = steps(random.normal(size=200), random.normal(size=(200, 3)))
    expected = merged(frame, {"name": "ml-poly", "discount": np.exp(-1 / 10)})
    np.testing.assert_allclose(merged(frame, {"name": "forget", "memory": 10}), expected)


def test_relative_makes_small_rounds_count_as_much_as_large_ones():
    random = np.random.default_rng(0)
    values, sizes = random.normal(size=(200, 4)), random.lognormal(0, 3, 200)
    plain, sized = (
        merged(steps(table[:, 0], table[:, 1:]), "relative")
        for table in (values, values * sizes[:, None])
    )
    np.testing.assert_allclose(sized, plain * sizes)


def test_recalibrate_undoes_a_wrong_scale_and_offset():
    frame = grid(20, experts=1).with_columns(e000=0.9 * pl.col("y") - 700)
    assert rmse(errors(frame, "recalibrate")[48:]) < 20


def test_correct_finds_weights_that_no_average_has():
    random = np.random.default_rng(0)
    y, shared = 100 + 10 * random.normal(size=2000), random.normal(size=2000)
    result = mixable.backtest(steps(y, np.c_[y + shared, y + 2 * shared]), aggregator="correct")
    assert rmse((result.merged[:, 0] - y)[-500:]) < 0.2
    assert result.weights[-1, 1] < 0


@pytest.mark.parametrize("experts", [4, MOST_SEATS + 3])
def test_correct_recovers_when_experts_leave_with_rounds_open(experts):
    frame = grid(60, experts)
    gone = frame
    for name in frame.columns[4:6]:
        gone = scaled(gone, name, slice(300, None), np.nan)
    gone = gone.with_columns(late=pl.when(pl.int_range(pl.len()) > 600).then("e000") + 300)
    left, asleep = (errors(gone, retire=after, outcome_delay="3d") for after in ("1d", "999d"))
    assert not np.array_equal(left, asleep)
    assert rmse(left[-500:]) < 1.03 * rmse(asleep[-500:])


def test_a_member_that_learns_by_packs_is_told_when_they_close():
    game, rule = {"name": "square", "low": 0, "high": 1}, {"name": "aa", "share": 0.1}
    values = np.random.default_rng(0).random((50, 4))
    frame = steps(values[:, 0], values[:, 1:])
    stacked = merged(frame, {"name": "stack", "members": [rule]}, game=game)
    np.testing.assert_allclose(stacked, merged(frame, rule, game=game))


def nested(name, depth):
    return {"name": name, "rule": nested(name, depth - 1)} if depth else "mean"


@pytest.mark.parametrize(
    ("game", "aggregator", "message"),
    [
        ("square", nested("guard", 30), "16 deep"),
        ("square", nested("per", 8), "more than 2,000"),
        ("square", {"name": "stack", "members": ["ml-ploy"]}, "did you mean 'ml-poly'"),
        ("square", {"name": "stack", "members": []}, "length >= 1"),
        ("square", {"name": "per", "rule": {"name": "ml-poly", "discount": 0.9}}, "outermost"),
        ("square", {"name": "forget", "rule": "mean"}, "cannot discount"),
        ("square", {"name": "screen", "priors": {"a": 2}}, "takes no priors"),
        ("square", {"name": "auto", "intervals": [90]}, "intervals"),
        ("brier", {"name": "auto", "intervals": [0.9]}, "one number"),
        ("brier", "screen", "judges numbers"),
        ("brier", "median", "do not add up"),
        ("simple", "guard", "convex"),
        ({"name": "square", "low": 0, "high": 1}, "relative", "no range"),
    ],
)
def test_a_stack_that_cannot_work_is_refused(game, aggregator, message):
    with pytest.raises(ConfigError, match=message):
        mixable.Mixer(game, aggregator)
