"""When forecasts are due and outcomes are known."""

import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixable.times import HOUR, NO_TIME, parse_instant
from tests.analysis.tables.helpers import at, read, refusal, same

PARIS = "Europe/Paris"
HOURS = ["2024-01-05T00:00", "2024-01-05T01:00", "2024-01-05T02:00"]


def columns(ds, **others):
    return {"ds": ds, "y": list(range(len(ds))), "a": [0.5] * len(ds), **others}


def test_a_date_is_its_end_and_a_midnight_is_a_time():
    for day in ("2024-01-05", date(2024, 1, 5)):
        same(read(columns([day]), PARIS).target, at("2024-01-06T00:00+01:00"))
    for midnight in ("2024-01-05 00:00", datetime(2024, 1, 5), pd.Timestamp("2024-01-05")):
        same(read(columns([midnight]), PARIS).target, at("2024-01-05T00:00+01:00"))


def test_spellings_of_one_instant_are_one_target():
    spellings = ["2024-01-06T00:00:00Z", "2024-01-05T19:00-05:00", "2024-01-05 24:00", "2024-01-05"]
    assert len(read({"ds": spellings, "a": [1] * 4}).target) == 1


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2060, 1, 1), timezones=st.just(UTC)),
    st.sampled_from([PARIS, "America/Sao_Paulo", "Australia/Lord_Howe", "UTC"]),
)
def test_a_table_and_a_message_read_a_time_alike(moment, zone):
    local = moment.astimezone(ZoneInfo(zone))
    for text in (local.isoformat(), local.isoformat(" ", "seconds"), local.date().isoformat()):
        assert read(columns([text]), zone).target[0] == parse_instant(text, ZoneInfo(zone))


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_days_of_23_and_25_hours(day, hours):
    times = pd.date_range(day, periods=hours, freq="h", tz=PARIS)
    assert times[-1].hour == 23
    expected = at(*(time.isoformat() for time in times))
    for ds in (times, [time.isoformat() for time in times]):
        same(read(columns(ds), PARIS, one_step=True).target, expected)


@pytest.mark.parametrize(("day", "fate"), [("2024-03-31", "skipped"), ("2024-10-27", "repeated")])
def test_unclear_local_times_are_refused_with_their_row(saved, day, fate):
    path = saved(f"ds,a\n{day} 01:00:00,1\n{day} 02:00:00,2\n")
    message = refusal(path, zone=PARIS, one_step=True)
    assert re.search(f"row 3.*{fate}.*--clock-changes-by-order", message)


def test_row_order_can_place_unclear_local_times():
    ds = ["2024-03-31 02:00", "2024-10-27 02:00", "2024-10-27 02:00", "2024-10-27 03:00"]
    expected = at("2024-10-27T00:00", "2024-10-27T01:00", "2024-10-27T02:00")
    options = {"zone": PARIS, "one_step": True, "clock_changes_by_order": True}
    table = read(columns(ds), **options)
    same(table.target, expected)
    assert "skipped are left out: 1" in table.remarks[0]
    same(read(columns(ds[::-1]), **options).target, expected[::-1])
    same(read(columns(ds * 2, unique_id=list("aaaabbbb")), **options).target, expected * 2)


def test_abbreviations_of_the_zone_place_a_repeated_hour():
    ds = ["11/7/2021 1 a.m. PDT", "11/7/2021 1 a.m. PST"]
    table = read(columns(ds), "America/Los_Angeles", date_order="mdy", one_step=True)
    same(table.target, at("2021-11-07T08:00", "2021-11-07T09:00"))


@pytest.mark.parametrize("others", [{}, {"cutoff": ["2024-01-04", None, None]}])
def test_fine_targets_need_to_say_when_forecasts_are_made(others):
    assert re.search("1h apart.*--gate.*--lead.*--one-step", refusal(columns(HOURS, **others)))


def test_daily_targets_need_not():
    days = [date(2024, 3, 30) + timedelta(days) for days in range(3)]
    table = read(columns(days), PARIS)
    assert table.cutoff is None
    same(table.due, table.target)
    same(table.outcomes.available_at, table.target)
    assert read(columns(HOURS, unique_id=list("abc"))).cutoff is None


def test_gates():
    def cutoffs(ds, **options):
        return read(columns(ds), PARIS, gate="10:00", **options).cutoff

    same(cutoffs(HOURS[:2]), at("2024-01-04T09:00", "2024-01-04T09:00"))
    same(cutoffs(HOURS[:2], time_marks="end"), at("2024-01-03T09:00", "2024-01-04T09:00"))
    same(cutoffs(["2024-04-01"], gate_days=2), at("2024-03-30T10:00+01:00"))
    same(cutoffs(["2024-04-01"]), at("2024-03-31T10:00+02:00"))


def test_a_gate_in_utc_on_local_targets_is_pointed_out():
    times = pd.date_range("2024-01-05", periods=3, freq="h", tz=PARIS)
    for ds in (times, [time.isoformat() for time in times]):
        assert "give --timezone" in read(columns(ds), gate="10:00").remarks[0]
        assert read(columns(ds), PARIS, gate="10:00").remarks == ()
    assert read(columns(times.tz_convert("UTC")), gate="10:00").remarks == ()


def test_an_index_of_periods_is_the_target():
    frame = pd.DataFrame({"a": [1, 2]}, pd.period_range("2024-01-05", periods=2, freq="D"))
    same(read(frame).target, at("2024-01-06", "2024-01-07"))


def test_a_lead_time_fills_only_the_cutoffs_that_are_empty():
    table = read(columns(HOURS[:2], cutoff=["2024-01-01T12:00", None]), lead="24h")
    same(table.cutoff, at("2024-01-01T12:00", "2024-01-04T01:00"))
    same(table.due, table.cutoff)


def test_dates_move_by_calendar_days():
    table = read(columns(["2024-03-30", "2024-03-31"]), PARIS, lead="1d", outcome_delay="1d")
    assert table.cutoff[1] == table.target[0]
    assert table.outcomes.available_at[0] == table.target[1]


def test_a_delay_is_added_to_available_at_or_else_to_the_target():
    given = columns(HOURS[:2], available_at=["2024-01-07T00:00", None])
    table = read(given, one_step=True, outcome_delay="14h")
    same(table.outcomes.available_at, at("2024-01-07T14:00", "2024-01-05T15:00"))


def test_an_interval_that_starts_at_its_time_is_known_at_its_end():
    table = read(columns([*HOURS, "2024-01-06T00:00"][::-1]), one_step=True, time_marks="start")
    same(table.outcomes.available_at[1:], table.target[1:] + HOUR)
    months = read(columns(["2024-01-01", "2024-02-01", "2024-03-01"]), time_marks="start")
    same(months.outcomes.available_at[:2], at("2024-02-01", "2024-03-01"))


def test_an_interval_in_one_cell():
    ds = ["01.03.2015 00:00 - 01.03.2015 01:00", "01.03.2015 01:00 - 01.03.2015 02:00"]
    assert "--time-marks start" in refusal(columns(ds), one_step=True)
    table = read(columns(ds), one_step=True, time_marks="start")
    same(table.target, at("2015-03-01T00:00", "2015-03-01T01:00"))


def test_an_interval_with_no_spaces_is_not_a_time_with_an_offset():
    ds = [f"2024-01-05 0{hour}:00-0{hour + 1}:00" for hour in range(3)]
    assert "is an interval" in refusal(columns(ds), one_step=True)
    same(read(columns(ds), one_step=True, time_marks="start").target, at(*HOURS))
    offsets = [f"2024-01-05 0{hour}:00-05:00" for hour in range(3)]
    same(read(columns(offsets), one_step=True).target - 5 * HOUR, at(*HOURS))


def test_hour_24_shares_the_gate_of_its_day():
    given = {"day": ["2024-01-05"] * 2, "hour": [1, 24], "a": [1, 2]}
    same(read(given, target="day,hour", gate="10:00").cutoff, at("2024-01-04T10:00") * 2)


@pytest.mark.parametrize(("day", "last"), [("2024-03-31", 46), ("2024-10-27", 50)])
def test_periods_count_from_local_midnight(day, last):
    midnight = pd.Timestamp(day, tz=PARIS)
    start, end = at(midnight.isoformat(), (midnight + pd.DateOffset(days=1)).isoformat())
    options = {"zone": PARIS, "target": "day,n", "period": "30m", "gate": "10:00"}
    for days in ([day] * 2, [datetime.fromisoformat(day)] * 2):
        given = {"day": days, "n": [1, last], "a": [1, 2]}
        table = read(given, **options)
        same(table.target, [start + HOUR // 2, end])
        assert table.cutoff[0] == table.cutoff[1] < start
    same(read(given, time_marks="start", **options).target, [start, end - HOUR // 2])
    for wrong in (0, last + 1):
        assert "row 1, column 'n'" in refusal(given | {"n": [1, wrong]}, **options)


def test_integer_targets_count_in_steps():
    table = read(columns([10, 11], cutoff=[7, None]), outcome_delay="2")
    assert (table.target_kind, table.clock) == ("integer", "integer")
    same(table.cutoff, [7, NO_TIME])
    same(table.due, [7, 11])
    same(table.outcomes.available_at, [12, 13])
    same(read(columns([10, 11]), lead="3").cutoff, [7, 8])


@pytest.mark.parametrize("ds", [[1, 1, 2], ["x", "x", "z"]])
def test_an_id_with_time_cutoffs_is_known_just_after_the_latest(ds):
    table = read({"ds": ds, "cutoff": HOURS, "y": [1, 1, 2]})
    assert table.clock == "time"
    same(table.outcomes.available_at - 1, at(*HOURS[1:]))


def test_text_targets_alone_are_taken_in_natural_order():
    table = read(columns(["r10", "r2", "r1"]))
    assert (table.target_kind, table.clock) == ("text", "integer")
    assert [table.target_names[index] for index in table.target] == ["r10", "r2", "r1"]
    same(table.due, [2, 1, 0])
    assert "'r1', 'r2', 'r10'" in table.remarks[0]


@pytest.mark.parametrize("target", ["day,team", "team,day"])
def test_a_date_joined_to_a_name_is_an_id(target):
    given = {"day": ["13/08/2005"] * 2, "team": ["Luton", "Crewe"], "a": [1, 2]}
    assert "--cutoff" in refusal(given, target=target)
    assert read(given, target=target, cutoff="day").target_kind == "text"


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (columns(HOURS, cutoff=[1, 2, 3]), {}, "cutoffs must be too"),
        (columns([1], available_at=HOURS[:1]), {}, "available_at holds times"),
        (columns([1, 2], cutoff=[HOURS[0], None]), {}, "row 1 has no cutoff"),
        (columns([1], cutoff=["soon"]), {}, "column 'cutoff': 'soon' is not a time"),
        (columns([1]), {"outcome_delay": "2h"}, "--outcome-delay.*steps"),
        (columns(HOURS), {"lead": "2"}, "--lead.*duration"),
        (columns(HOURS), {"gate": "25:00"}, "--gate"),
        (columns([1]), {"gate": "10:00"}, "--gate needs targets that are times"),
        (columns(HOURS), {"gate": "10:00", "one_step": True}, "only one of"),
        (columns(HOURS), {"cutoff_earlier": "1d"}, "no cutoffs"),
        (columns(["9999-12-31"]), {}, "row 0.*outside the years"),
        (columns(["10:00"]), {}, "has no date"),
        (columns(["Q4 2023", "Q1 2024"]), {}, "do not sort by their dates"),
        (columns(["12/2023", "01/2024"]), {}, "do not sort by their dates"),
        (columns(["2024-01-05"], n=[25]), {"target": "ds,n"}, "--period"),
        (columns([1], n=[1]), {"target": "ds,n", "period": "1h"}, "--period needs dates"),
        (columns(HOURS), {"period": "1h"}, "--period needs the columns"),
        (columns(HOURS), {"lead": "1d", "gate_days": 2}, "--gate-days needs --gate"),
    ],
)
def test_refusals(source, options, words):
    assert re.search(words, refusal(source, **options))


def test_too_few_rows_to_tell_an_interval_from_an_offset_are_refused():
    options = {"time_marks": "start", "lead": "1d"}

    def given(clock):
        return {"ds": [f"2024-01-{day} {clock}" for day in (10, 11)], "a": [1, 2]}

    assert "may be an interval" in refusal(given("10:00-11:00"), **options)
    for clock, meant in [("10:00 - 11:00", "10:00"), ("10:00:00-11:00", "21:00")]:
        same(read(given(clock), **options).target[:1], at(f"2024-01-10T{meant}"))
