"""Frames and arrays, their columns' roles, and repeated rows."""

import re
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.tables.helpers import NAN, at, meaning, read, refusal, same

COLUMNS = {
    "unique_id": ["b", "06", "b"],
    "ds": [date(2024, 1, 5), date(2024, 1, 5), date(2024, 1, 6)],
    "y": [1.0, None, 3.0],
    "gam": [1, 2, None],
    "arima": [1.5, NAN, 3.5],
}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pa.table,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype(object),
        lambda columns: pd.DataFrame(columns).astype({"unique_id": "category"}),
        lambda columns: pd.DataFrame(columns).set_index(["unique_id", "ds"]),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_every_kind_of_frame(make):
    table = read(make(COLUMNS))
    assert (table.experts, table.series_names) == (("arima", "gam"), ("06", "b"))
    same(table.series, [1, 0, 1])
    same(table.target, at("2024-01-06", "2024-01-06", "2024-01-07"))
    same(table.forecasts[:, :, 0], [[1.5, 1], [NAN, 2], [3.5, NAN]])
    same(table.outcomes.round, [0, 2])
    same(table.outcomes.value, [[1], [3]])


def test_pandas_needs_no_pyarrow():
    script = """
import sys, zoneinfo
sys.modules["pyarrow"] = None
import pandas as pd
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
frame = pd.DataFrame({"unique_id": ["06"], "ds": [pd.Timestamp("2024-01-05", tz="UTC")], "a": [2]})
table = read_table(frame.convert_dtypes(), TableOptions(), zoneinfo.ZoneInfo("UTC"))
print(table.series_names, table.forecasts.tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "('06',) [[[2.0]]]\n", done.stderr


def test_an_index_of_times_is_the_target_and_no_index_is_an_expert():
    frame = pd.DataFrame({"y": [1, 2], "a": [3, 4]}, pd.date_range("2024-01-05", periods=2))
    same(read(frame).target, at("2024-01-05", "2024-01-06"))
    assert read(frame.assign(t=[1, 2]), target="t").experts == ("a",)
    assert read(frame.reset_index(names="ds").rename_axis("row")).experts == ("a",)


def test_arrays():
    forecasts = np.arange(22.0).reshape(2, 11)
    table = read((np.array([5.0, NAN]), forecasts))
    assert table.experts[1::9] == ("expert_01", "expert_10")
    same(table.forecasts[:, :, 0], forecasts)
    same(table.target, [0, 1])
    same(table.outcomes.value, [[5]])
    vectors = np.arange(12.0).reshape(2, 2, 3)
    same(read(([0, 2], vectors), vector=True).forecasts, vectors)
    same(read(np.array([(7, 2.0)], [("ds", int), ("a", float)])).forecasts, [[[2]]])
    masked = np.ma.masked_equal([1.0, -999.0], -999.0)
    same(read({"ds": [0, 1], "a": masked}).forecasts[:, 0, 0], [1, NAN])


def test_the_arrays_suit_compiled_code():
    table = read(pl.DataFrame({"ds": [1, 2], "cutoff": [0, 1], "y": [1.0, 2.0], "feature:t": 1.0}))
    arrays = [*vars(table).values(), *vars(table.outcomes).values(), *table.features.values()]
    assert all(array.flags.writeable for array in arrays if isinstance(array, np.ndarray))


def test_special_columns_are_not_experts():
    columns = {"ds": [1, 2], "y": [1, 2], "a": [3, 4], "b": [5, 6], "b:confidence": [0.25, None]}
    earlier = {"mixable": [0, 0], "mixable-lo-90": [0, 0], "mixable:H": [0, 0]}
    table = read(columns | earlier | {"feature:temperature": [7, None]})
    assert table.experts == ("a", "b")
    same(table.confidence, [[1, 0.25], [1, 1]])
    same(table.features["temperature"], [7, NAN])


def test_options_name_the_columns_and_choose_rows_and_experts():
    columns = {
        "zone": [6.0, 6.0, 7.0, 8.0],
        "kind": ["load"] * 4,
        "day": [datetime(2024, 1, 5)] * 4,
        "hour": [23, 24, 1, 1],
        "load": [1, 2, 3, 4],
        "nn_1": [5, 6, 7, 8],
        "nn_2": [0, 0, 0, 0],
        "note": ["", "", "", ""],
    }
    options = {"target": "day,hour", "series": "zone,kind", "outcome": "load", "one_step": True}
    where = ("zone=6,7", "hour>1")
    table = read(columns, experts=("nn*",), ignore=("nn_2",), where=where, **options)
    assert (table.experts, table.series_names) == (("nn_1",), ("6/load",))
    same(table.target, at("2024-01-05 23:00", "2024-01-06 00:00"))
    same(read(COLUMNS, where=("ds>2024-01-05",)).row_numbers, [2])
    assert read({"ds": [1], "a": [1]}, series_name="fr").series_names == ("fr",)


def test_a_copy_of_the_outcome_is_pointed_out():
    outcomes = np.arange(100.0)
    nearly = np.where(outcomes == 1, -1, outcomes)
    table = read({"ds": outcomes, "y": outcomes, "actual": outcomes, "nearly": nearly})
    assert table.remarks == ("'actual' merely copies the outcome; --ignore 'actual' leaves it out",)


def test_several_cutoffs_share_one_report():
    table = read({"ds": [5, 5, 6], "cutoff": [3, 4, 4], "y": [1, 1, 2], "a": [7, 8, 9]})
    same(table.forecasts[:, 0, 0], [7, 8, 9])
    same(table.target[table.outcomes.round], [5, 6])
    same(table.outcomes.available_at, [5, 6])


def test_a_later_row_revises_and_a_repeat_changes_nothing():
    rows = [(5, 9, 2, None), (5, 6, 1, 7), (5, 6, 1, 7), (5, 8, 1, 7), (5, 12, 1, None)]
    table = read(pl.DataFrame(rows, ["ds", "available_at", "y", "a"], orient="row"))
    assert meaning(table)[2:] == (
        [("default", 5, 5, "[[7.0]]")],
        [("default", 5, 6, [1]), ("default", 5, 9, [2]), ("default", 5, 12, [1])],
    )


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ({"ds": [5, 6, 5], "cutoff": [1, 2, 3], "y": [1, 1, 2]}, {}, "row 0 and row 2.*'y'"),
        ({"ds": [5, 5], "a": [1, 2]}, {}, "row 0 and row 1.*'a'.*--keep"),
        ({"ds": [1, 2], "a": [1, np.inf]}, {}, "row 1, column 'a'"),
        ({"ds": [1, 2], "a": [1, 2], "a:confidence": [1, 80]}, {}, "row 1.*from 0 to 1"),
        ({"ds": [1], "a": [1], "b:confidence": [1]}, {}, "confidence of no expert"),
        ({"ds": [1], "made": [date(2024, 1, 5)]}, {}, "--ignore 'made'"),
        ({"ds": [1, None], "a": [1, 2]}, {}, "row 1, column 'ds'"),
        ({"ds": [2**53 + 1], "a": [1]}, {}, "row 0.*2\\^53"),
        ({"ds": [1], "unique_id": [" "], "a": [1]}, {}, "row 0, column 'unique_id'"),
        ({"ds": [1], "x" * 257: [1]}, {}, "256 characters"),
        ({"ds": [1], "a": [[1, 2]]}, {}, "holds lists"),
        ({"ds": [1, 2], "a": [1]}, {}, "'a' has 1 values"),
        ({"ds": [1]}, {}, "neither forecasts nor outcomes"),
        ({}, {}, "no rows"),
        (pl.LazyFrame({"ds": [1]}), {}, "collect"),
        (np.zeros((3, 2)), {}, "the arrays \\(outcomes, forecasts\\)"),
        (pd.DataFrame([[1, 2, 3]], columns=["ds", "a", "a"]), {}, "two columns"),
        (COLUMNS, {"experts": ("gma",)}, "no expert 'gma'"),
        (COLUMNS, {"outcome": "load"}, "no column 'load'.*--outcome"),
        (COLUMNS, {"where": ("unique_id=c",)}, "no rows left"),
        (COLUMNS, {"where": ("ds",)}, "--where"),
        (COLUMNS, {"keep": "both"}, "--keep: 'both'"),
    ],
)
def test_refusals(source, options, words):
    assert re.search(words, refusal(source, **options))


ROUNDS = st.dictionaries(
    st.tuples(st.sampled_from("ab"), st.integers(3, 5), st.integers(0, 2)),
    st.tuples(st.none() | st.integers(0, 9), st.integers(0, 9)),
    min_size=1,
)


@given(ROUNDS, st.randoms(use_true_random=False))
def test_order_repeats_and_long_form_change_nothing(rounds, random):
    rows = [(*key, key[1] * 10, *values) for key, values in sorted(rounds.items())]
    keys = ["unique_id", "ds", "cutoff", "y"]
    schema = {"unique_id": str} | dict.fromkeys([*keys[1:], "p", "q"], int)
    tidy = read(pl.DataFrame(rows, schema, orient="row"))
    assert len(tidy.target) == len(rounds)
    assert len(tidy.outcomes.round) == len({key[:2] for key in rounds})

    rows += random.choices(rows, k=3)
    random.shuffle(rows)
    frame = pl.DataFrame(rows, schema, orient="row").select(random.sample(list(schema), 6))
    shuffled = read(frame)
    assert meaning(shuffled) == meaning(tidy)
    assert shuffled.rows.to_native().equals(frame.unique(maintain_order=True))
    assert meaning(read(frame.unpivot(index=keys, variable_name="expert"))) == meaning(tidy)


def test_series_whose_names_look_alike_stay_apart_and_are_pointed_out():
    table = read({"unique_id": ["north", "NORTH", "south"], "ds": [1] * 3, "y": [1] * 3})
    assert table.series_names == ("NORTH", "north", "south")
    assert table.remarks == ("'NORTH', 'north' look alike, but are read as different series",)


@pytest.mark.parametrize("column", ["y", "b"])
@pytest.mark.parametrize("wild", [-1e51, np.inf])
def test_a_value_beyond_the_limit_is_refused_with_its_place(column, wild):
    given = {"ds": np.arange(7000)} | {name: np.full(7000, np.nan) for name in "yab"}
    given[column][6500] = wild
    assert f"row 6500, column '{column}': '{wild}' is beyond the limit" in refusal(given)
