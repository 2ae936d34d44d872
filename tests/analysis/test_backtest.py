import json
import subprocess
import sys
from datetime import time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest

import mixable
from tests.analysis.histories import day_ahead, waves

# See make_cross_validation.py beside it.
CROSS_VALIDATION = Path(__file__).parent / "data" / "statsforecast_cross_validation.parquet"


def run(table, **options):
    return mixable.backtest(table, **{"aggregator": "ml-poly", **options})


def rmse(errors):
    return pytest.approx(np.sqrt((errors**2).mean()))


@pytest.mark.parametrize("read", [pd.read_parquet, pl.read_parquet, pyarrow.parquet.read_table])
def test_statsforecasts_cross_validation_comes_back_with_one_more_column(read):
    folds = read(CROSS_VALIDATION)
    result = mixable.backtest(folds)
    assert type(result.frame) is type(folds)
    assert result.experts == ("HistoricAverage", "Naive", "SeasonalNaive")
    before, after = pl.DataFrame(folds), pl.DataFrame(result.frame)
    assert after.columns == [*before.columns, "mixable"] and after.drop("mixable").equals(before)
    summary = result.summary()
    assert (summary["scored"], summary["lead_time"]) == (72, "1d to 3d")
    assert summary["rmse"] < summary["plain_mean"]["rmse"]


def test_its_intervals_merge_as_quantiles_and_their_coverage_is_stated():
    result = run(pd.read_parquet(CROSS_VALIDATION), game="pinball")
    frame = result.frame
    held = frame.y.between(frame["mixable-lo-80"], frame["mixable-hi-80"]).mean()
    assert result.summary()["intervals"]["80"]["coverage"] == pytest.approx(held)
    assert f"The 80% interval held {held:.1%}" in str(result)


def test_each_rival_is_compared_on_the_rounds_that_both_forecast():
    result = run(day_ahead())
    frame, summary = result.frame, result.summary()
    errors, night = frame.mixable - frame.y, summary["expert_errors"]["night"]
    assert (summary["rmse"], summary["mae"]) == (rmse(errors), pytest.approx(errors.abs().mean()))
    assert summary["mape"] == pytest.approx(100 * (errors / frame.y).abs().mean())
    assert (night["scored"], night["coverage"]) == (120, 0.25)
    assert night["rmse"] == rmse(frame.night - frame.y)
    assert night["mixable_rmse"] == rmse(errors[frame.night.notna()])
    mean = frame[["good", "high", "night"]].mean(axis=1)
    assert summary["plain_mean"]["rmse"] == rmse(mean - frame.y)
    assert summary["best_expert"] == "good"
    assert summary["expert_errors"]["high"]["p_value"] < 1e-6


def test_an_outcome_of_zero_is_left_out_of_mape_and_pointed_out():
    table = waves()
    table.loc[12, "y"] = 0
    summary = run(table).summary()
    others = table.drop(index=12)
    assert summary["expert_errors"]["c"]["mape"] == pytest.approx((500 / others.y).mean())
    assert "MAPE leaves out 1 round(s) whose outcome is 0" in summary["remarks"]


@pytest.mark.parametrize(
    "options",
    [{"expire_rounds": 5}, {"aggregator": {"name": "aa", "delays": "damped", "max_delay": 5}}],
)
def test_outcomes_that_come_too_late_are_scored_nowhere(options):
    table = waves().assign(available_at=lambda table: table.ds.replace({3: 25}))
    result = run(table, game={"name": "square", "low": 80, "high": 120}, **options)
    summary, ledger = result.summary(), result.regret()
    assert summary["scored"] == ledger.scored == summary["expert_errors"]["a"]["scored"] == 29
    assert summary["rmse"] ** 2 == pytest.approx(ledger.mean_loss)
    assert summary["unscored"] == summary["counts"]["expired"] == 1


def test_a_revision_counts_only_until_its_round_expires():
    table = waves().assign(available_at=lambda table: table.ds)
    revisions = table.loc[[3, 20]].assign(y=0.0, available_at=22)
    result = run(pd.concat([table, revisions]), expire_rounds=5)
    errors = result.merged[:, 0] - table.y.mask(table.ds == 20, 0)
    assert result.summary()["rmse"] == rmse(errors)
    assert result.regret().mean_loss == pytest.approx((errors**2).mean())


def test_several_series_show_regret_beside_its_bound_in_sum_and_one_by_one():
    result = run(day_ahead(series=("north", "south")))
    lines = {line.split()[0]: line.split() for line in str(result).splitlines() if line}

    def figures(cells):
        return pytest.approx([float(cell.replace(",", "")) for cell in cells], rel=5e-3)

    north, south = (result.regret(name)["good"] for name in result.series)
    assert figures(lines["good"][-2:]) == [north.regret + south.regret, north.bound + south.bound]
    worst = result.regret("south")[lines["south"][-1]]
    assert figures(lines["south"][-3:-1]) == [worst.regret, worst.bound]
    assert worst.regret == max(entry.regret for entry in result.regret("south").values())
    with pytest.raises(mixable.InputError, match="choose `series` from 'north', 'south'"):
        result.regret()


def test_an_expert_in_shadow_is_scored_and_marked():
    result = run(waves(), shadow=["a"])
    assert result.summary()["expert_errors"]["a"]["loss"] == pytest.approx(1.611, abs=5e-4)
    (row,) = (line for line in str(result).splitlines() if line.startswith("a "))
    assert row.endswith("shadow")


def test_several_aggregators_give_what_each_gives_alone():
    forgetful = {"name": "ml-poly", "discount": 0.9}
    result = run(waves(), aggregator=["boa", "ml-poly", forgetful])
    assert list(result.rivals) == ["ml-poly", "ml-poly(discount=0.9)"]
    assert result.frame["mixable"].equals(run(waves(), aggregator="boa").frame["mixable"])
    for label, spec in zip(result.rivals, ["ml-poly", forgetful], strict=True):
        alone = run(waves(), aggregator=spec)
        assert result.frame[f"mixable-{label}"].tolist() == alone.frame["mixable"].tolist()
        assert result.summary()["rivals"][label]["rmse"] == alone.summary()["rmse"]
        assert f"Against {label}: RMSE is" in str(result)


def test_outcomes_may_be_a_frame_or_a_path_of_their_own(tmp_path):
    table, path = waves(), tmp_path / "outcomes.parquet"
    table[["ds", "y"]].to_parquet(path)
    for outcomes in (table[["ds", "y"]], path, str(path)):
        apart = run(table.drop(columns="y"), outcomes=outcomes)
        assert apart.merged.tolist() == run(table).merged.tolist()


def test_options_take_one_name_and_a_plain_number_of_steps():
    result = run(waves(), ignore="c", outcome_delay=2)
    assert (result.experts, result.summary()["outcome_delay"]) == (("a", "b"), "2 steps")


def test_a_table_with_no_outcome_yet_is_forecast_and_says_so():
    result = run(waves().assign(y=np.nan))
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert (summary["forecasts"], summary["scored"], summary["rmse"]) == (30, 0, None)
    assert "the table has no outcomes" in str(result)


def test_infinite_losses_are_written_as_text():
    result = run((np.array([1.0, 0, 1]), np.array([[0, 0.5]] * 3)), game="log")
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["expert_errors"]["expert_0"]["loss"] == "inf"
    assert "-inf" in str(result)


def test_a_large_tables_oracles_wait_to_be_asked_for():
    result = run(pd.concat(waves(3).assign(unique_id=str(k)) for k in range(101)))
    assert not result.summary()["oracles"] and "--oracles" in str(result)
    assert result.summary(oracles=True)["oracles"]["convex"]["scored"] == 303


def test_a_state_file_brings_its_settings_and_refuses_others(tmp_path):
    state = tmp_path / "state"
    run(waves()[:20], game="absolute", timezone="Asia/Tokyo", expire_rounds=7).save(state)
    result = mixable.backtest(waves()[20:], start=state)
    summary, replay = result.summary(), result.replay
    assert (summary["game"]["name"], summary["aggregator"]["name"]) == ("absolute", "ml-poly")
    assert (replay.timezone.key, replay.recipe.retention.expire_rounds) == ("Asia/Tokyo", 7)
    assert (summary["scored"], result.regret().scored) == (10, 30)
    with pytest.raises(mixable.StateError):
        mixable.backtest(waves()[20:], start=state, aggregator="boa")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (waves()[["ds", "y"]], {}, "nothing to merge"),
        (waves(), {"aggregator": []}, "the list is empty"),
        (waves(), {"colour": "red"}, "unknown field `colour`"),
        (None, {}, "either a table or feeds"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(mixable.MixableError, match=message):
        run(table, **options)


def test_a_plain_backtest_loads_nothing_for_plots_or_oracles():
    script = """
import sys, numpy, mixable
mixable.backtest((numpy.ones(9), numpy.ones((9, 2))), aggregator="ml-poly").frame
assert not {"matplotlib", "jinja2", "scipy.optimize", "scipy.stats"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_column_that_can_hardly_be_a_forecast_is_pointed_out():
    assert not run(waves()).summary(oracles=False)["remarks"]
    (remark,) = run(waves().assign(year=2024)).summary(oracles=False)["remarks"]
    assert "'year'" in remark and "--ignore" in remark


def test_options_may_be_pythons_own_times_spans_and_lists():
    table = day_ahead(4).drop(columns="cutoff").assign(country="fr")
    as_text = {"timezone": "Europe/Paris", "outcome_delay": "5h", "expire": "2d"}
    objects = {
        "timezone": ZoneInfo("Europe/Paris"),
        "outcome_delay": timedelta(hours=5),
        "expire": timedelta(days=2),
    }
    expected = run(table, gate="10:00", series="country,unique_id", **as_text)
    found = run(table, gate=time(10), series=["country", "unique_id"], **objects)
    assert found.frame.equals(expected.frame)
    assert found.series == expected.series


@pytest.mark.parametrize(("known_at", "helped"), [("ds", 0), ("cutoff", 24)])
def test_rounds_that_saved_state_saw_beyond_are_counted(known_at, helped, tmp_path):
    table = day_ahead(6)
    split = table["cutoff"].iloc[72] - timedelta(hours=1)
    past = table[table["cutoff"] <= split]
    run(past.assign(y=past["y"].where(past[known_at] <= split))).save(tmp_path / "state")
    text = str(run(table, start=tmp_path / "state"))
    assert ("flatters" in text) == bool(helped)
    assert not helped or f"{helped} rounds had a cutoff before" in text


def test_a_sleeper_who_beats_the_best_expert_is_explained():
    note = "chosen from those who forecast nearly every round"
    assert note in str(run(day_ahead()))
    assert note not in str(run(day_ahead().drop(columns="night")))
