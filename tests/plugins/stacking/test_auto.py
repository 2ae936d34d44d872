"""What `auto` promises on any data."""

import numpy as np
import polars as pl
import pytest

import mixable
from tests.plugins.stacking.panels import coverage, errors, rmse
from tests.plugins.stacking.simulated import assert_within_bounds, grid, merged, scaled, steps

WITH_INTERVALS = {"name": "auto", "intervals": [0.9]}


def with_gaps(frame):
    """One expert starts late, and another sleeps now and then."""
    frame = scaled(frame, "e000", slice(0, 100), np.nan)
    return scaled(frame, "e002", slice(5, None, 7), np.nan)


@pytest.mark.parametrize("delay", ["0h", "14h"])
@pytest.mark.parametrize("row", [0, 23, 24, 300, 700])
@pytest.mark.parametrize("factor", [1.01, 1000])
def test_an_outcome_changes_no_forecast_that_was_due_before_it(factor, row, delay):
    frame = with_gaps(grid(35))
    before, after = (
        mixable.backtest(table, aggregator=WITH_INTERVALS, outcome_delay=delay).frame.drop("y")
        for table in (frame, scaled(frame, "y", row, factor))
    )
    due = pl.col("cutoff") < frame["ds"].dt.offset_by(delay)[row]
    assert before.filter(due).equals(after.filter(due))
    assert not before.equals(after)


@pytest.mark.parametrize("factor", [1e-9, 0.37, 1e9])
@pytest.mark.parametrize("shape", ["hourly", "daily", "one expert", "two experts", "steps"])
def test_rescaling_the_data_rescales_the_result(shape, factor):
    frame = {
        "hourly": with_gaps(grid(40)),
        "daily": with_gaps(grid(300, per_day=1)),
        "one expert": grid(40, experts=1),
        "two experts": grid(40, experts=2),
        "steps": grid(20).drop("cutoff").with_columns(ds=pl.int_range(pl.len())),
    }[shape]
    plain, rescaled = (
        mixable.backtest(table, aggregator=WITH_INTERVALS)
        for table in (frame, frame.with_columns(pl.exclude("ds", "cutoff") * factor))
    )
    np.testing.assert_allclose(rescaled.merged, plain.merged * factor, rtol=1e-9)
    np.testing.assert_allclose(rescaled.extras["hi-90"], plain.extras["hi-90"] * factor, rtol=1e-9)


@pytest.mark.parametrize("size", [1e-300, 1e-150, 1e-70, 1e44])
def test_extreme_sizes_break_nothing(size):
    frame = grid(20).with_columns(pl.exclude("ds", "cutoff") * size)
    result = mixable.backtest(frame, aggregator=WITH_INTERVALS)
    assert abs(result.merged[:, 0] / frame["y"].to_numpy() - 1).max() < 0.08
    assert np.isfinite(result.extras["lo-90"]).all()
    assert result.regret().counts["replaced_forecasts"] == 0
    assert_within_bounds(result.regret())


@pytest.mark.parametrize("constant", [0, 50_000])
@pytest.mark.parametrize("rounds", [500, 40_000])
def test_a_series_that_comes_to_life_after_standing_still(rounds, constant):
    live = grid(60)[:, 2:].to_numpy()
    values = np.vstack([live[:100], np.full((rounds, live.shape[1]), constant), live])
    after, alone = (errors(steps(rows[:, 0], rows[:, 1:]))[-700:] for rows in (values, live))
    assert rmse(after) < 1.2 * rmse(alone)


def test_the_experts_names_do_not_matter():
    frame = with_gaps(grid(40))
    renamed = frame.rename({"e000": "z", "e003": "a"})
    np.testing.assert_allclose(merged(renamed), merged(frame), rtol=1e-9)


@pytest.mark.parametrize("experts", [5, 20])
def test_a_mixer_gives_the_backtests_numbers_across_a_restart(experts, tmp_path):
    frame = with_gaps(grid(15, experts))
    mixer, forecasts = mixable.Mixer(), []
    for day in frame.partition_by("cutoff"):
        for row in day.iter_rows(named=True):
            advice = {name: row[name] for name in frame.columns[3:]}
            forecasts.append(mixer.predict(advice, row["ds"], cutoff=row["cutoff"]))
        mixer.save(tmp_path / "state")
        mixer = mixable.Mixer.load(tmp_path / "state")
        for target, y in day.select("ds", "y").iter_rows():
            mixer.learn(y, target)
    np.testing.assert_array_equal(forecasts, merged(frame))


def test_days_of_23_and_25_hours_keep_their_local_slots():
    frame = grid(330).with_columns(pl.col("ds", "cutoff").dt.replace_time_zone("UTC"))
    at_seven = frame["ds"].dt.convert_time_zone("Europe/Paris").dt.hour().to_numpy() == 7
    frame = frame.with_columns(y=pl.col("y") + 2000 * at_seven)
    misses = errors(frame, timezone="Europe/Paris")
    # The first two mornings after each change of the clocks.
    assert abs(misses[at_seven][[86, 87, 303, 304]].mean()) < 700


def test_a_shorter_lead_gains_from_newer_outcomes():
    frame = grid(60)
    leads = [frame.with_columns(cutoff=pl.col("ds") - pl.duration(hours=n)) for n in (1, 30)]
    near, far = errors(pl.concat(leads)).reshape(2, -1)[:, 500:]
    assert rmse(near) < 0.65 * rmse(far)


def plain_cases():
    random = np.random.default_rng(0)
    signal = 100 + 10 * np.sin(np.arange(400) / 5)
    y, zero = signal + random.normal(size=400), np.zeros(400)

    def around(centre, *sizes):
        return centre[:, None] + random.normal(size=(400, len(sizes))) * sizes

    spikes = (random.random(400) < 0.1) * random.gamma(2, 5, 400)
    # The outcomes, the forecasts, and the most that the RMSE may be over the best expert's.
    return {
        "one expert": (y, around(signal, 0), 1.03),
        "one biased expert": (y, around(signal + 3, 0), 0.45),
        "a few experts": (y, around(signal, 0.5, 1, 1, 2, 4), 1.01),
        "hundreds of experts": (y, around(signal, *random.uniform(0.5, 10, 300)), 1.0),
        "about zero": (y - 100, around(signal - 100, 0.5, 1, 2), 1.02),
        "negative": (-y, around(-signal, 0.5, 1, 2), 1.02),
        "mostly zeros": (spikes, np.column_stack([zero, zero + 1, np.roll(spikes, 1)]), 1.03),
        "all zeros": (zero, around(zero, 0, 0, 0), 1.0),
    }


@pytest.mark.parametrize("case", plain_cases())
def test_plain_cases_with_integer_targets(case):
    y, forecasts, limit = plain_cases()[case]
    result = mixable.backtest(steps(y, forecasts))
    assert rmse(result.merged[:, 0] - y) <= limit * min(map(rmse, forecasts.T - y))
    assert_within_bounds(result.regret())


def test_it_settles_on_an_expert_who_is_always_right():
    frame = grid(60).with_columns(oracle=pl.col("y"))
    assert rmse(errors(frame)[-240:]) < 5


def test_experts_who_are_all_right_keep_equal_weights():
    y = 100 + 10 * np.sin(np.arange(100))
    result = mixable.backtest(steps(y, np.column_stack([y, y, y])))
    np.testing.assert_allclose(result.merged[:, 0], y)
    np.testing.assert_allclose(result.weights, 1 / 3)


def test_no_correction_takes_a_quantity_below_zero():
    random = np.random.default_rng(0)
    sun = np.sin(np.arange(1000) / 4).clip(0) * 100
    noisy = sun[:, None] * random.uniform(0.8, 1.2, (1000, 4))
    assert merged(steps(noisy[:, 0], noisy[:, 1:])).min() >= 0


def test_convex_keeps_to_a_weighted_mean():
    frame = with_gaps(grid(30)).with_columns(pl.col("y") + 1000)
    result = mixable.backtest(frame, aggregator={"name": "auto", "convex": True})
    assert result.weights.min() >= 0
    mix = np.nansum(result.weights * frame[:, 3:].to_numpy(), axis=1)
    np.testing.assert_allclose(mix, result.merged[:, 0])


def test_priors_set_the_first_weights():
    mixer = mixable.Mixer(aggregator={"name": "auto", "priors": {"a": 3}})
    assert mixer.predict({"a": 100.0, "b": 104.0}, 0) == pytest.approx(101)


def test_an_excluded_expert_is_scored_and_changes_nothing():
    frame = grid(20)
    result = mixable.backtest(frame, aggregator={"name": "auto", "exclude": ["e000"]})
    np.testing.assert_array_equal(result.merged[:, 0], merged(frame.drop("e000")))
    assert result.regret()["e000"].rounds == len(frame)
    assert result.regret()["e000"].bound == np.inf


def test_revisions_are_learnt():
    """First reports are always too high, and are put right two days later."""
    frame = grid(60).with_columns(available_at=pl.col("ds"))
    first = frame.with_columns(pl.col("y") + 1500)
    final = frame.with_columns(pl.col("available_at") + pl.duration(days=2))
    y = frame["y"].to_numpy()
    bias = [(merged(table) - y)[-480:].mean() for table in (first, pl.concat([first, final]))]
    assert bias[0] > 1300
    assert abs(bias[1]) < 300


@pytest.mark.parametrize("level", [0.5, 0.9, 0.98])
def test_intervals_fit_skewed_errors_of_changing_size(level):
    random = np.random.default_rng(0)
    y = random.lognormal(size=4000) * np.repeat([1, 5, 0.2, 1], 1000)
    frame = steps(y, random.normal(size=(4000, 3)))
    assert coverage(frame, level) == pytest.approx(level, abs=0.015)


def test_intervals_are_nested():
    result = mixable.backtest(grid(20), aggregator={"name": "auto", "intervals": [0.9, 0.89]})
    names = ["mixable-lo-90", "mixable-lo-89", "mixable", "mixable-hi-89", "mixable-hi-90"]
    assert (np.diff(result.frame[names].to_numpy()) >= 0).all()
