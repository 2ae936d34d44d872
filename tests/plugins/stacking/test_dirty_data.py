"""Wild values do little harm and are counted, and a true change is followed."""

import numpy as np
import polars as pl
import pytest

import mixable
from tests.plugins.stacking.panels import GRIDS, errors, panel, rmse
from tests.plugins.stacking.simulated import assert_within_bounds, grid, merged, scaled, steps

SOURCES = ("simulated", *GRIDS)


def source(name):
    """A table, and its rows a day."""
    return grid(300) if name == "simulated" else panel(name), 48 if "victoria" in name else 24


@pytest.mark.parametrize("column", [2, 6], ids=["outcome", "expert"])
@pytest.mark.parametrize("name", SOURCES)
def test_one_value_a_thousand_times_too_large(name, column):
    frame, day = source(name)
    clean = errors(frame)
    for row in (0, day - 1, 10 * day - 1, 100 * day + 7, 200 * day - 1):
        after = slice(row + 1, row + 1 + 60 * day)
        dirty = errors(scaled(frame[: after.stop], frame.columns[column], row, 1000))
        assert rmse(dirty[after]) < 1.02 * rmse(clean[after])


@pytest.mark.parametrize("factor", [1.2, 0.8])
@pytest.mark.parametrize("name", SOURCES)
def test_a_lasting_shift_that_the_experts_miss(name, factor):
    frame, day = source(name)
    clean = errors(frame)
    for start in (90 * day, 230 * day + 5):
        shifted = errors(scaled(frame[: start + 37 * day], "y", slice(start, None), factor))
        for week in (slice(start + n * day, start + (n + 7) * day) for n in (23, 30)):
            assert rmse(shifted[week]) < 2 * rmse(clean[week])


@pytest.mark.parametrize("rows", [0, 30, 500, slice(0, None), slice(500, None)], ids=str)
@pytest.mark.parametrize("factor", [1000, 0.001, 0, -1])
def test_one_wild_expert_makes_no_wild_forecast(factor, rows):
    frame = scaled(grid(40, experts=3), "e000", rows, factor)
    result = mixable.backtest(frame)
    assert abs(result.merged[:, 0] / frame["y"].to_numpy() - 1).max() < 0.08
    assert result.regret().counts["wild_forecasts"] == np.size(np.arange(len(frame))[rows])
    assert_within_bounds(result.regret())


@pytest.mark.parametrize(("experts", "wild"), [(2, 1), (4, 2), (4, 3)])
def test_the_past_shows_who_is_sane_when_most_are_not(experts, wild):
    frame = grid(30, experts)
    for name in frame.columns[-wild:]:
        frame = scaled(frame, name, 500, 1000)
    assert abs(errors(frame)).max() < 4000


def test_a_round_in_which_everything_is_wild_teaches_nothing():
    dirty = frame = grid(80)
    for name in frame.columns[2:]:
        dirty = scaled(dirty, name, 500, 1000)
    assert rmse(errors(dirty)[501:]) < 1.02 * rmse(errors(frame)[501:])


@pytest.mark.parametrize(("factor", "hours"), [(0, 24), (40_000, 120)])
def test_a_meter_that_is_stuck_for_a_while(factor, hours):
    frame, after = grid(80), slice(500 + hours + 24, None)
    dirty = errors(scaled(frame, "y", slice(500, 500 + hours), factor))
    assert rmse(dirty[after]) < 1.02 * rmse(errors(frame)[after])


def test_a_change_of_units_by_everyone_is_followed():
    changed = frame = grid(80)
    for name in frame.columns[2:]:
        changed = scaled(changed, name, slice(500, None), 1000)
    assert rmse(errors(changed)[1000:]) < 1.2 * 1000 * rmse(errors(frame)[1000:])


def test_clean_data_is_left_alone():
    counts = mixable.backtest(grid()).regret().counts
    assert counts["wild_forecasts"] == counts["wild_outcomes"] == counts["clipped_outcomes"] == 0


@pytest.mark.parametrize(
    ("factor", "count"), [(0, "wild_outcomes"), (1e5, "wild_outcomes"), (1.15, "clipped_outcomes")]
)
def test_odd_outcomes_are_counted_and_the_bound_covers_them(factor, count):
    report = mixable.backtest(scaled(grid(40), "y", [300, 700], factor)).regret()
    assert report.counts[count] == 2
    assert_within_bounds(report)


def test_an_expert_who_foresees_rare_spikes_comes_to_be_believed():
    y = 100.0 * (np.arange(2000) % 50 == 49)
    frame = steps(y, np.column_stack([0 * y, 0 * y + 0.01, 0 * y + 0.02, y + 0.01]))
    assert abs(errors(frame)[500:]).max() < 5


def test_a_wild_report_that_is_put_right_is_learnt_after_all():
    frame = grid(20).with_columns(available_at=pl.col("ds"))
    first = scaled(frame, "y", 100, 1000)
    restated = frame[100].with_columns(pl.col("available_at") + pl.duration(minutes=1))
    result = mixable.backtest(pl.concat([first, restated]))
    assert result.regret().counts["wild_outcomes"] == 0
    np.testing.assert_allclose(result.merged[:, 0], merged(frame), rtol=1e-4)
