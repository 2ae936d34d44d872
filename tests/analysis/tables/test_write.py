"""Results come back in the form that the forecasts came in."""

import csv
from datetime import UTC, datetime

import narwhals as nw
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mixable.analysis.tables.write import with_forecast, write_frame
from mixable.errors import MixableError
from tests.analysis.tables.helpers import NAN, meaning, read, same

KINDS = [pl.DataFrame, pd.DataFrame, pa.table]
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)"]


def cells(frame):
    return nw.from_native(frame).to_polars().to_dict(as_series=False)


@pytest.mark.parametrize("make", KINDS)
def test_one_row_a_round_in_the_kind_that_came_in(make):
    frame = make({"ds": [2, 2, 1], "a": [5, 5, 6], "mixable-lo-90": [0, 0, 0]})
    result = with_forecast(read(frame), np.array([[5.5], [NAN]]), {"loss": np.array([1.0, 2.0])})
    assert type(result) is type(frame)
    assert cells(result) == {"ds": [2, 1], "a": [5, 6], "mixable": [5.5, None], "loss": [1, 2]}


def test_a_pandas_index_is_kept_and_the_input_is_left_alone():
    frame = pd.DataFrame({"ds": [1, 1, 2, 3], 7: [5, 5, 6, 7]}, index=list("zyxx"))
    result = with_forecast(read(frame), np.array([[1.0], [2.0], [3.0]]))
    assert list(result["mixable"].items()) == [("z", 1), ("x", 2), ("x", 3)]
    assert list(frame.columns) == ["ds", 7]


def test_a_file_keeps_its_keys_as_given_and_its_numbers_as_numbers(saved):
    table = read(saved("unique_id;DS;y;a\n06;13/01/2024;-1,5;n/a\n"))
    result = with_forecast(table, np.array([[2.0]]))
    assert result.rows() == [("06", "13/01/2024", -1.5, None, 2.0)]


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"m-hi-90": [9], "m-lo-90": [1]}, {"mixable-lo-90": [3], "mixable-hi-90": [4]}),
        ({"m:p": [9], "m:q": [1]}, {"mixable:p": [3], "mixable:q": [4]}),
        ({"m": [[9, 1]]}, {"mixable": [[3, 4]]}),
    ],
)
def test_vectors_follow_the_convention_of_the_input(make, given, expected):
    table = read(make({"ds": [1]} | given), vector=True)
    assert cells(with_forecast(table, np.array([[3.0, 4.0]]))) == {"ds": [1]} | given | expected


@pytest.mark.parametrize("make", KINDS)
def test_a_round_with_no_forecast_has_no_list_and_the_rest_can_be_saved(make, tmp_path):
    table = read(make({"ds": [1, 2], "m": [[9.0, 1.0]] * 2}), vector=True)
    result = with_forecast(table, np.array([[NAN, NAN], [3.0, 4.0]]))
    write_frame(result, tmp_path / "r.parquet")
    assert cells(result)["mixable"] == [None, [3, 4]]
    assert pl.read_parquet(tmp_path / "r.parquet")["mixable"].to_list() == [None, [3, 4]]


@pytest.mark.parametrize("make", KINDS)
def test_a_hub_gets_hub_rows(make):
    given = {
        "model_id": ["m"] * 4,
        "location": ["06", "06", "US", "US"],
        "target_end_date": ["2024-01-06"] * 4,
        "output_type": ["quantile"] * 4,
        "output_type_id": [0.9, 0.1, 0.9, 0.1],
        "value": [2.0, 1.0, 20.0, 10.0],
    }
    result = with_forecast(read(make(given), vector=True), np.array([[NAN, NAN], [11.0, 19.0]]))
    changed = {"model_id": ["mixable"] * 2, "output_type_id": [0.1, 0.9], "value": [11, 19]}
    assert list(cells(result)) == list(given)
    assert cells(result) == {name: column[2:] for name, column in given.items()} | changed
    same(cells(with_forecast(read(make(given), vector=True), np.full((2, 2), NAN)))["value"], [])


@pytest.mark.parametrize("name", ["r.csv", "r.CSV.gz", "r.tsv", "r.parquet", "r.xlsx"])
@pytest.mark.parametrize("values", [[-0.1, None], [[0.1, 0.9], None]])
def test_a_saved_result_reads_back_as_its_input(tmp_path, name, values):
    times = [datetime(2024, 1, day, tzinfo=UTC) for day in (5, 6)]
    table = read({"unique_id": ["06", "é, b"], "ds": times, "y": [1, 0], "a": values}, vector=True)
    write_frame(with_forecast(table, table.forecasts[:, 0]), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert meaning(read(tmp_path / name, vector=True)) == meaning(table)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = pl.DataFrame({"=name": [*FORMULAS, "-5"], "x": -1.0}).cast({"=name": pl.Categorical})
    write_frame(frame, tmp_path / "r.csv")
    rows = list(csv.reader((tmp_path / "r.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'" + text for text in ("=name", *FORMULAS)] + ["-5"]
    assert rows[1][1] == "-1.0"
    write_frame(frame, tmp_path / "r.xlsx")
    column = openpyxl.load_workbook(tmp_path / "r.xlsx").active["A"]
    assert [cell.value for cell in column] == ["=name", *FORMULAS, "-5"]
    assert {cell.data_type for cell in column} == {"s"}


@pytest.mark.parametrize("name", ["r.txt", "r.xlsx.gz", "absent/r.csv", "absent/r.xlsx"])
def test_a_bad_path_is_named(tmp_path, name):
    with pytest.raises(MixableError, match=name):
        write_frame(pl.DataFrame({"a": [1]}), tmp_path / name)
