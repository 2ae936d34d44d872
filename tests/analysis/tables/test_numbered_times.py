"""Times written as numbers are read as times, or at least never flatter a result as ids."""

import pytest

from tests.analysis.tables.helpers import at, read, refusal, same

PARIS = "Europe/Paris"
TIMES = at("2024-01-10T01:00+01:00", "2024-01-10T19:05+01:00")
FORMS = [
    ("spreadsheet", {"day": [45301] * 2, "time": ["1:00", "19:05"]}),
    ("unix", {"ds": [1704844800, 1704909900]}),
    ("unix", {"ds": [1704844800_000, 1704909900_000]}),
    ("digits", {"ds": [202401100100, 202401101905]}),
    ("digits", {"ds": ["20240110010000", "20240110190500"]}),
    ("digits", {"day": ["2024-01-10"] * 2, "time": [100, 1905]}),
    ("digits", {"yr": [2024] * 2, "mo": [1] * 2, "d": [10] * 2, "h": [1, 19], "mi": [0, 5]}),
]


@pytest.mark.parametrize(("time_format", "keys"), FORMS)
def test_hours_are_read_once_the_format_is_named(time_format, keys):
    given, options = keys | {"a": [1, 2]}, {"zone": PARIS, "target": ",".join(keys)}
    for timing in ({}, {"gate": "10:00"}, {"lead": "24"}):
        assert f"--time-format {time_format}" in refusal(given, **options, **timing)
    assert "look like times" in read(given, one_step=True, **options).remarks[0]
    assert read(given, time_format="none", **options).target_kind != "time"
    table = read(given, time_format=time_format, gate="10:00", **options)
    same(table.target, TIMES)
    assert table.rows.to_dict(as_series=False) == given


@pytest.mark.parametrize("cells", [("45301.04167", "45301.79514"), ("45301,0417", "45301,7951")])
def test_a_spreadsheet_s_rounded_fractions_give_the_minute(saved, cells):
    path = saved("ds;cutoff;a\n" + "".join(f"{cell};45299;1\n" for cell in cells))
    table = read(path, PARIS, time_format="spreadsheet")
    same(table.target, TIMES)
    same(table.cutoff, at("2024-01-09T00:00+01:00") * 2)


@pytest.mark.parametrize(
    ("time_format", "ds"), [("spreadsheet", [45322, 45323]), ("digits", [20240131, 20240201])]
)
def test_days_stay_ids_with_a_remark(time_format, ds):
    given = {"ds": ds, "y": [1, 2], "a": [1, 2]}
    same(read(given).target, ds)
    assert f"--time-format {time_format}" in read(given).remarks[0]
    assert "--time-format" in refusal(given, lead="2d")
    table = read(given, time_format=time_format)
    same(table.target, at("2024-02-01", "2024-02-02"))
    assert table.targets_are_dates


def test_a_lead_in_steps_is_refused_only_where_it_would_miscount():
    same(read({"ds": [45322, 45323], "a": [1, 2]}, lead="2").cutoff, [45320, 45321])
    assert "--time-format digits" in refusal({"ds": [20240131, 20240201], "a": [1, 2]}, lead="2")


@pytest.mark.parametrize("ds", [[1, 45301], [45301, 90000], [1704844800, 1704844801]])
def test_other_ids_pass_unremarked(ds):
    assert read({"ds": ds, "y": [1, 2], "a": [1, 2]}).remarks == ()


def test_the_format_leaves_other_columns_of_keys_alone():
    given = {"ds": [1, 2], "cutoff": [1704844800] * 2, "available_at": ["2024-01-11"] * 2}
    table = read(given | {"y": [1, 2], "a": [1, 2]}, time_format="unix")
    same(table.target, [1, 2])
    same(table.cutoff, TIMES[:1] * 2)
    same(table.outcomes.available_at, at("2024-01-12") * 2)


def test_each_unix_time_has_its_own_unit():
    given = {"ds": [1704844800, 1704909900_000], "a": [1, 2]}
    same(read(given, time_format="unix", lead="1d").target, TIMES)


def test_hours_as_ids_pass_only_if_the_table_says_when_all_was_known():
    given = {"ds": [2024011018, 2024011019], "cutoff": ["2024-01-09T10:00Z"] * 2, "a": [1, 2]}
    assert "--time-format digits" in refusal(given)
    given |= {"y": [1, 2], "available_at": ["2024-01-10T20:00Z"] * 2}
    assert "look like times" in read(given, gate="10:00").remarks[0]
