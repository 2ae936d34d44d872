"""The backtest, the service's state machine and `Mixer` give the same numbers."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mixable
from mixable.analysis.replay import Replay
from mixable.learning.regret import regret_report
from mixable.learning.snapshot import decode_snapshot, encode_snapshot
from mixable.times import DAY, instant_text
from tests.needs import public_data
from tests.rounds.harness import NOON, Service

GAME = {"name": "square", "low": -5, "high": 5}
RULES = [
    "auto",
    "ml-poly",
    "aa",
    {"name": "aa", "packs": "incremental", "share": 0.05},
    {"name": "aa", "packs": "current", "half_life": "2d"},
    {"name": "aa", "packs": "max", "max_pack": 2, "discount": 0.9},
    {"name": "aa", "delays": "damped", "max_delay": 4},
    {"name": "ml-poly", "delays": "eager", "revisions": "ignore"},
]
SHORT_MEMORY = {"expire": "3d", "expire_rounds": 16, "retire": "4d", "retire_rounds": 5}


def messy_table(seed, kind, cutoffs, revisions=True):
    """Two series with sleepers, gaps, packs, several lead times, delays and revisions."""
    random = np.random.default_rng(seed)
    rows = []
    for series in ("north", "south"):
        for step in range(10, 50):
            known = step + int(random.choice([0, 0, 0, 1, 3, 19]))
            outcome = None if random.random() < 0.15 else random.uniform(-4, 4)
            packed = step - 1 - step % 3
            for cutoff in {packed, step - int(random.integers(-1, 5))} if cutoffs else [None]:
                row = {"unique_id": series, "ds": step, "cutoff": cutoff, "y": outcome}
                row["available_at"] = known
                for expert, presence in zip(
                    "dcba", (0.9, 0.6, 0.2, 0.8 * (step > 25)), strict=True
                ):
                    row[expert] = random.uniform(-4, 4) if random.random() < presence else None
                row["c:confidence"] = float(random.choice([0, 0.3, 1, 1]))
                rows.append(row)
            if revisions and outcome is not None and random.random() < 0.3:
                later = known + int(random.integers(1, 16))
                rows.append(row | {"y": random.uniform(-4, 4), "available_at": later})
    floats = dict.fromkeys(["y", *"abcd"], pl.Float64)
    table = pl.DataFrame(rows, schema_overrides=floats, infer_schema_length=None)
    clocks = ["available_at", "cutoff"] if cutoffs else ["available_at"]
    table = table if cutoffs else table.drop("cutoff")
    if kind == "time":
        moment = (pl.col("ds", *clocks) * (DAY // 4) + NOON - 30 * DAY).cast(
            pl.Datetime("us", "UTC")
        )
        table = table.with_columns(moment)
    elif kind == "text":
        table = table.with_columns(ds="match " + pl.col("ds").cast(pl.String))
    return table


def published(result):
    """What the service should publish for a backtest's table."""
    table, found = result.table, {}
    for round_ in np.flatnonzero(~np.isnan(result.merged[:, 0])).tolist():
        target = int(table.target[round_])
        cutoff = None if table.cutoff is None else int(table.cutoff[round_])
        if table.target_kind == "time":
            target, cutoff = instant_text(target), cutoff and instant_text(cutoff)
        elif table.target_kind == "text":
            target = table.target_names[target]
        found[table.series_names[table.series[round_]], target, cutoff] = result.merged[round_, 0]
    return found


def scores(report):
    return report.experts, report.scored, report.mean_loss, report.guaranteed


FORMS = st.sampled_from(
    [("time", True), ("time", False), ("integer", True), ("integer", False), ("text", True)]
)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    form=FORMS,
    rule=st.sampled_from(RULES),
    restarts=st.sets(st.integers(0, 100), max_size=3),
)
def test_the_service_publishes_exactly_the_backtests_forecasts(seed, form, rule, restarts):
    table = messy_table(seed, *form)
    setup = {"game": GAME, "aggregator": rule, "timezone": "Europe/Paris", **SHORT_MEMORY}
    result = mixable.backtest(table, one_step=True, **setup)
    service = Service(**setup)
    service.replay(table, restarts, one_step=True)
    live = {(r["series"], r["target"], r.get("cutoff")): r["value"] for r in service.merged}
    assert len(live) == len(service.merged) > 20
    assert live == published(result)
    assert set(service.reasons) <= {"expired"}
    for name, series in service.partition.series.items():
        assert scores(regret_report(series.book.learner)) == scores(result.regret(name))


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), form=FORMS)
def test_the_order_of_rows_and_columns_changes_no_forecast(seed, form):
    table = messy_table(seed, *form)
    shuffled = table.sample(fraction=1, shuffle=True, seed=seed).select(table.columns[::-1])
    first, second = (mixable.backtest(t, one_step=True) for t in (table, shuffled))
    assert published(first) == published(second)


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), rule=st.sampled_from(RULES), moment=st.integers(12, 48))
def test_no_forecast_sees_an_outcome_from_after_its_cutoff_or_its_own(seed, rule, moment):
    table = messy_table(seed, "integer", True)
    unknown = (pl.col("available_at") > moment) | (pl.col("ds") == moment)
    changed = table.with_columns(y=pl.when(unknown).then(-pl.col("y")).otherwise("y"))
    before, after = (
        published(mixable.backtest(t, game=GAME, aggregator=rule)) for t in (table, changed)
    )
    blind = [key for key in before if key[2] < moment or key[1:] == (moment, moment)]
    assert [before[key] for key in blind] == [after[key] for key in blind]


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["time", "integer", "text"]),
    rule=st.sampled_from(RULES),
    whole_file=st.booleans(),
    fraction=st.floats(0.2, 0.8),
)
def test_going_on_from_saved_state_equals_one_unbroken_run(seed, kind, rule, whole_file, fraction):
    table = messy_table(seed, kind, True, revisions=False)
    split = table["cutoff"].sort()[int(fraction * len(table))]
    setup = {"game": GAME, "aggregator": rule, **SHORT_MEMORY}
    known = (pl.col("available_at") <= split) & pl.col("y").is_not_null()
    past = table.filter((pl.col("cutoff") <= split) | known).with_columns(
        y=pl.when(known).then("y")
    )
    future = table if whole_file else table.filter(~known)
    whole, first = mixable.backtest(table, **setup), mixable.backtest(past, **setup).replay
    saved = Replay(first.table, first.recipe, first.timezone, keep=True).snapshot()

    second = mixable.backtest(future, **setup)
    start = decode_snapshot(encode_snapshot(saved))
    resumed = Replay(second.table, first.recipe, first.timezone, start=start)
    second.merged[:] = resumed.marks.merged
    expected, found = published(whole), published(second)
    assert found.items() <= expected.items()
    assert expected.keys() - found.keys() <= published(mixable.backtest(past, **setup)).keys()
    for index, name in enumerate(whole.series):
        assert scores(regret_report(resumed.learner(index))) == scores(whole.regret(name))


@pytest.mark.parametrize("rule", ["auto", "ml-poly", "aa"])
def test_mixer_gives_the_backtests_forecasts_and_goes_on_from_its_state(rule, tmp_path):
    table = messy_table(7, "time", False, revisions=False).filter(unique_id="north")
    table = table.drop("available_at", "c:confidence")
    setup = {"game": GAME, "aggregator": rule, "expire": "3d"}
    expected = mixable.backtest(table, one_step=True, **setup).frame["mixable"].to_list()
    mixable.backtest(table[:25], one_step=True, **setup).save(tmp_path / "state")
    for mixer, first in ((mixable.Mixer(**setup), 0), (mixable.Mixer.load(tmp_path / "state"), 25)):
        found = []
        for row in table[first:].iter_rows(named=True):
            found.append(mixer.predict({name: row[name] for name in "abcd"}, row["ds"]))
            mixer.learn(row["y"], row["ds"])
        assert found == expected[first:]


def test_ml_poly_matches_r_operas_error_on_its_own_example():
    result = mixable.backtest(public_data("panels/france_65.csv.gz"), aggregator="ml-poly")
    assert round(result.summary()["rmse"], 1) == 1056.9


def test_series_shared_among_threads_get_the_forecasts_they_get_alone():
    random, names = np.random.default_rng(0), ["a", "b", "c"]
    columns = {name: random.normal(size=60_000) for name in ("y", "e1", "e2", "e3")}
    table = pl.DataFrame({"unique_id": names * 20_000, "ds": np.arange(60_000) // 3, **columns})
    together = mixable.backtest(table, aggregator="ml-poly")
    for name in names:
        alone = mixable.backtest(table.filter(unique_id=name), aggregator="ml-poly")
        assert together.frame.filter(unique_id=name).equals(alone.frame)
        assert together.regret(name) == alone.regret()


def test_short_series_walked_in_batches_get_the_results_they_get_alone():
    random, count = np.random.default_rng(1), 120_000
    values = random.normal(size=(4, count))
    values[random.random(values.shape) < 0.3] = np.nan
    series, steps = np.divmod(np.arange(count), 40)
    values[1:, series % 100 == 7] = np.nan
    table = pl.DataFrame(dict(zip(("y", "a", "b", "c"), values, strict=True))).with_columns(
        unique_id=series.astype(str),
        ds=steps,
        available_at=steps + random.integers(0, 1 + series % 60),
    )
    together = mixable.backtest(table, aggregator="ml-poly")
    for name in ("0", "6", "8", "59", "108", "1559", "2999"):
        alone = mixable.backtest(table.filter(unique_id=name), aggregator="ml-poly")
        assert together.frame.filter(unique_id=name).equals(alone.frame)
        assert together.regret(name) == alone.regret()
    assert together.regret("107").scored == 0
