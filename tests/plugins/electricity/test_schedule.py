from datetime import date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixable.times import DAY, HOUR, MINUTE, as_datetime, instant, instant_text
from mixable_electricity.schedule import Schedule

PARIS = ZoneInfo("Europe/Paris")


def packs_on(day, schedule, step=HOUR):
    start, end = (instant(day - timedelta(back), schedule.timezone) for back in (1, 0))
    return {instant_text(cutoff): starts for cutoff, starts in schedule.packs(start, end, step)}


@pytest.mark.parametrize("minutes", [15, 30, 60])
@pytest.mark.parametrize(
    ("eve", "cutoff", "hours"),
    [
        (date(2025, 3, 29), "2025-03-29T09:00:00Z", 23),
        (date(2025, 3, 30), "2025-03-30T08:00:00Z", 24),
        (date(2025, 10, 25), "2025-10-25T08:00:00Z", 25),
        (date(2025, 10, 26), "2025-10-26T09:00:00Z", 24),
    ],
)
def test_the_gate_follows_the_local_clock_and_a_day_has_its_real_length(
    eve, cutoff, hours, minutes
):
    packs = packs_on(eve, Schedule(PARIS, timedelta(hours=10)), minutes * MINUTE)
    assert {gate: len(starts) for gate, starts in packs.items()} == {cutoff: hours * 60 // minutes}


def test_an_intraday_gate_in_a_skipped_or_repeated_hour_closes_once():
    schedule = Schedule(PARIS, None, [timedelta(hours=2), timedelta(hours=3)])
    spring, autumn = (packs_on(date(2025, *day), schedule) for day in ((3, 30), (10, 26)))
    assert {gate: len(starts) for gate, starts in spring.items()} == {"2025-03-30T01:00:00Z": 21}
    assert {gate: len(starts) for gate, starts in autumn.items()} == {
        "2025-10-26T00:00:00Z": 23,
        "2025-10-26T02:00:00Z": 21,
    }


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from(["Europe/London", "America/Santiago", "America/Havana", "Asia/Kathmandu"]),
    st.integers(0, 24 * 60),
    st.sampled_from([15, 30, 60]),
    st.integers(0, 365 * DAY),
)
def test_a_year_of_day_ahead_packs_has_each_interval_once_however_it_is_split(
    zone, gate, minutes, split
):
    schedule, step = Schedule(ZoneInfo(zone), timedelta(minutes=gate)), minutes * MINUTE
    start = instant(datetime.combine(date(2024, 1, 1), time()), PARIS)
    packs = list(schedule.packs(start, start + 365 * DAY, step))
    halves = (start, start + split), (start + split, start + 365 * DAY)
    assert packs == [pack for half in halves for pack in schedule.packs(*half, step)]
    starts = [target for _, targets in packs for target in targets]
    assert {second - first for first, second in pairwise(starts)} == {step}
    for cutoff, targets in packs:
        assert targets[0] - 25 * HOUR <= cutoff <= targets[0] + HOUR
        ends = targets[0], targets[-1]
        assert len({as_datetime(end).astimezone(schedule.timezone).date() for end in ends}) == 1
