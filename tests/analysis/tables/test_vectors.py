"""Vector values, long tables, hubs, and outcomes that are apart."""

import re
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from tests.analysis.tables.helpers import NAN, at, meaning, read, refusal, same

NIXTLA = {"ds": [1], "y": [4], "m": [5], "m-hi-95": [9], "m-lo-95": [1], "m-lo-80": [2]}
HUB_HEADER = (
    "reference_date,target,horizon,location,target_end_date,output_type,output_type_id,value\n"
)
HUB_ROWS = """\
2024-01-06,hosp,0,06,2024-01-06,quantile,0.50,{0}5
2024-01-06,hosp,0,06,2024-01-06,quantile,0.1,{0}1
2024-01-06,change,0,06,NA,pmf,up,1
"""
TRUTH = """\
as_of,target,date,location,observation
2024-01-06,hosp,2024-01-06,06,20
2024-01-13,hosp,2024-01-06,06,20
2024-01-20,hosp,2024-01-06,06,22
2024-01-20,hosp,2024-01-06,US,900
2024-01-20,visits,2024-01-06,06,0.5
"""


def test_nixtla_intervals_are_quantiles_or_are_set_aside():
    table = read(NIXTLA, vector=True)
    assert (table.experts, table.components) == (("m",), ("0.025", "0.1", "0.975"))
    same(table.forecasts, [[[1, 2, 9]]])
    same(read(NIXTLA | {"m-median": [6]}, vector=True).forecasts, [[[1, 2, 6, 9]]])
    same(read(NIXTLA).forecasts, [[[5]]])


def test_every_form_of_vectors_means_the_same(saved):
    keys = {"ds": [1, 2], "y": ["up", "down"]}
    options = {"components": ("up", "down")}
    colons = read(keys | {"a:down": [0.25, None], "a:up": [0.75, None]}, **options)
    same(colons.forecasts, [[[0.75, 0.25]], [[NAN, NAN]]])
    same(colons.outcomes.value, [[0], [1]])
    long = "ds,y,expert,component,value\n1,up,a,down,0.25\n1,up,a,up,0.75\n2,down,a,up,\n"
    for source in (
        keys | {"a_up": [0.75, None], "a_down": [0.25, None], "referee": ["x", "z"]},
        {"ds": [1, 2], "y": [0, 1], "a": [[0.75, 0.25], None]},
        keys | {"expert": ["a", "a"], "value": [[0.75, 0.25], None]},
        saved('ds,y,a\n1,up,"[0.75, 0.25]"\n2,down,\n', "lists.csv"),
        saved(long, "long.csv"),
    ):
        assert meaning(read(source, **options)) == meaning(colons)


def test_vector_outcomes_are_matched_by_label():
    table = read({"ds": [1], "y:q": [2], "y:p": [1], "a:q": [4], "a:p": [3]}, vector=True)
    assert table.components == ("p", "q")
    same(table.outcomes.value, [[1, 2]])
    same(table.forecasts, [[[3, 4]]])


def test_labels_that_count_from_one_are_not_indices():
    table = read({"ds": [1, 2], "y": [1, 2], "a:1": [0, 0], "a:2": [1, 1]}, vector=True)
    same(table.outcomes.value, [[0], [1]])


def test_an_incomplete_vector_sleeps():
    table = read({"ds": [1, 2], "y": [0, 0], "a:0.1": [1, 1], "a:0.9": [None, 2]}, vector=True)
    same(table.forecasts[:, 0], [[NAN, NAN], [1, 2]])
    assert table.remarks == ("forecasts that lack some components count as missing: 1",)


def test_a_long_table_with_other_names():
    given = {"ds": [1, 1, 2], "who": ["b", "a", "b"], "mw": [1, 2, 3], "confidence": [1, 0.5, 0]}
    table = read(given, long="who,mw")
    same(table.forecasts[:, :, 0], [[2, 1], [NAN, 3]])
    same(table.confidence, [[0.5, 1], [1, 0]])
    assert table.rows.columns == ["ds"]


@pytest.fixture
def hub(saved, tmp_path):
    saved(HUB_HEADER + HUB_ROWS.format(1), "hub/model-output/t-one/2024-01-06-t-one.csv")
    other = saved(b"", "hub/model-output/t-two/2024-01-06-t-two.parquet")
    rows = (HUB_HEADER + HUB_ROWS.format(2)).encode()
    texts = {"location": str, "output_type_id": str}
    frame = pl.read_csv(rows, try_parse_dates=True, null_values="NA", schema_overrides=texts)
    frame.write_parquet(other)
    saved("About this folder", "hub/model-output/README.md")
    saved(TRUTH, "hub/target-data/time-series.csv")
    return tmp_path / "hub"


def test_a_hub_folder(hub):
    table = read(hub, vector=True, cutoff_earlier="3d", outcome_delay="4d")
    assert meaning(table) == (
        ("t-one", "t-two"),
        ("0.1", "0.5"),
        [("06", *at("2024-01-07", "2024-01-04"), "[[11.0, 15.0], [21.0, 25.0]]")],
        [
            ("06", *at("2024-01-07", "2024-01-11"), [20]),
            ("06", *at("2024-01-07", "2024-01-25"), [22]),
        ],
    )
    same(read(hub, ignore=("*one",)).forecasts, [[[25]]])


def test_a_bad_cell_in_a_hub_names_its_own_file(hub, saved):
    path = saved(HUB_HEADER + HUB_ROWS.format("x"), "hub/model-output/t-x/2024-01-06-t-x.csv")
    assert refusal(hub).startswith(f"{path}, row 2, column 'value'")


def test_outcomes_from_another_file_or_frame(saved):
    forecasts = {"unique_id": ["n", "s", "s"], "ds": ["r1", "r1", "r2"], "a": [1, 2, 3]}
    path = saved("id,unique_id,load\nr2,s,30\nr0,s,5\nr1,n,10\nr1,east,7\n")
    table = read(forecasts, outcomes=str(path), outcomes_target="id", outcome="load")
    assert meaning(table)[3] == [("n", "r1", 0, [10]), ("s", "r2", 1, [30])]
    frame = {"unique_id": ["n", "s"], "ds": ["r1", "r2"], "y": [10, 30]}
    assert meaning(
        read_table(forecasts, TableOptions(), ZoneInfo("UTC"), outcomes=frame)
    ) == meaning(table)


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ("ds,y\n1,1\n", "no column 'unique_id'"),
        ("unique_id,ds,y\n6,1,1\n", "no row of.*'6'.*'06'"),
        ("unique_id,ds,y\n06,2024-01-05,1\n", "--outcomes-target"),
        ("unique_id,ds,load\n06,1,1\n", "--outcome "),
        ("unique_id,ds,y\n06,1,1\n06,1,2\n", "row 2 and row 3"),
    ],
)
def test_outcomes_that_do_not_fit(saved, outcomes, words):
    forecasts = {"unique_id": ["06", "07"], "ds": [1, 1], "a": [1, 2]}
    assert re.search(words, refusal(forecasts, outcomes=str(saved(outcomes))))


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"y": [0], "a:H": [1], "a:A": [2]}, {}, "order of 'A', 'H' matters.*--components"),
        ({"a:p": [1], "a:q": [2], "b:p": [1]}, {}, "'b' has no column for 'q'"),
        ({"a:0.5": [1], "a:.50": [2]}, {}, "repeats a component"),
        ({"y:p": [1], "y:r": [1], "a:p": [1], "a:q": [2]}, {}, "the outcome has the components"),
        (
            {"ds": [1, 2], "y": ["p", "r"], "a:p": [1, 1], "a:q": [2, 2]},
            {},
            "row 1.*'r' is not one",
        ),
        ({"ds": [1, 2], "a": [[1, 2], [1]]}, {}, "row 1, column 'a'"),
        ({"a": [[1, 2]], "b": [[1, 2, 3]]}, {}, "column 'b'.*list of 2"),
        ({"a": ["[1, x]"]}, {}, "not a list of numbers"),
        ({"a": [1]}, {"components": ("H", "A")}, "no columns that end in"),
        ({"ds": [1, 1], "expert": ["a", "a"], "value": [1, 2]}, {}, "row 0 and row 1"),
        ({"expert": ["y"], "value": [1]}, {}, "outcome 'y' is among the experts"),
    ],
)
def test_refusals(columns, options, words):
    assert re.search(words, refusal({"ds": [1]} | columns, vector=True, **options))


@pytest.mark.parametrize(("other", "suspect"), [("a:down", True), ("b:up", False), ("b", False)])
def test_components_in_a_game_of_single_numbers_are_pointed_out(other, suspect):
    table = read({"ds": [1], "y": [1], "a:up": [0.2], other: [0.8]})
    assert any("parts of vectors" in remark for remark in table.remarks) == suspect


def test_parts_of_vectors_under_a_game_of_single_numbers_are_pointed_out():
    columns = {"ds": [1], "y": [0], "plain": [1], "team:a": [1]}
    assert not read(columns).remarks
    (remark,) = read(columns | {"m:up": [0.2], "m:down": [0.8]}).remarks
    assert remark.startswith("'m:down', 'm:up' were each read as an expert") and "--game" in remark
