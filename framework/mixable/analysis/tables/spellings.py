"""The ways in which people write a day and a time of day."""

import re
from collections import Counter
from datetime import date, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import polars as pl
lazy from dateutil.parser import parse

from mixable.times import DAY, HOUR, MINUTE, SECOND

ORDERS = ("dmy", "mdy", "ymd")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)(?:day|sday|nesday|rsday|urday)?\.?,? +)?"
NUMERIC_DATE = (
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{2}){1,2})"
)
# Parts a cell into its day and its time of day. Of an interval "from - to" it takes the start.
DAY_AND_CLOCK = (
    r"(?i)^(?<day>.*?)(?:(?:[T\s_,]+|\sat\s)"
    r"(?<clock>[0-9]{1,2}(?::[0-9]|h[0-9]|\s*[ap]\.?m\b).*?)|T(?<compact>[0-9]{2}.*?))?"
    r"(?<end>\s[-–]\s[0-9].*:[0-9]{2}.*)?$"
)
# Digits in the shape of a date, or a day, a word and a year, or a month and a year.
DATE_LIKE = (
    rf"(?i)^{_WEEKDAY}(?:{NUMERIC_DATE}"
    r"|[0-9]{1,2}(?:st|nd|rd|th)?\W*\p{L}{3,}\W*[0-9]{4}"
    r"|(?:[0-9]{1,2}\W*)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\W*[0-9][0-9\W]*(?:(?:st|nd|rd|th)\W*[0-9]+)?"
    r")$|^[0-9]{4}\s*[年년]"
)

_TWO_CLOCKS = r"(?<start>[0-9]{1,2}:[0-9]{2})[-–](?<end>[0-9]{1,2}:[0-9]{2})$"
_NUMERIC_DAY = re.compile(
    _WEEKDAY + r"(\d{1,4})[-/.年년] ?(\d\d?)[-/.月월] ?(\d{1,4})[日일]?", re.IGNORECASE
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:h]?(?P<minute>[0-5]\d)(?::?(?P<second>[0-5]\d)(?:[.,](?P<part>\d+))?)?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,5})?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?(?:\[[\w/+-]+\])?",
    re.IGNORECASE,
)
_EPOCH = date(1970, 1, 1)


def spaced_intervals(text: pl.Series) -> pl.Series:
    """10:00-11:00 could be a time and its UTC offset, but offsets do not keep pace with times."""
    lengths = _minutes_between(text)
    # A clock change makes an odd interval or two.
    if max(lengths.values(), default=0) > max(lengths.total() / 2, 2):
        return text.str.replace(_TWO_CLOCKS, "${start} - ${end}")
    return text


def maybe_intervals(text: pl.Series) -> pl.Series | None:
    """The cells like 10:00-11:00, if they all could be intervals of up to an hour."""
    lengths = _minutes_between(text)
    short = lengths and all(0 < length <= 60 for length in lengths)
    return text.str.contains(_TWO_CLOCKS) if short else None


def _minutes_between(text: pl.Series) -> Counter[int]:
    pairs = text.str.extract(_TWO_CLOCKS, 0).drop_nulls().unique()
    return Counter(
        (60 * (end_hour - hour) + end_minute - minute) % (24 * 60)
        for hour, minute, end_hour, end_minute in (map(int, re.split(r"\D", p)) for p in pairs)
    )


def day_number(text: str, order: str) -> int | None:
    """Days since 1970. `order` is for dates in digits that do not open with a full year."""
    try:
        match = _NUMERIC_DAY.fullmatch(text)
        day = _numeric_day(match.groups(), order) if match else _worded_day(text)
    except ValueError, OverflowError:
        return None
    return (day - _EPOCH).days


def _numeric_day(parts: tuple[str, ...], order: str) -> date:
    fields = dict(zip("ymd" if len(parts[0]) == 4 else order, parts, strict=True))
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 1900 if year >= 69 else 2000
    elif len(fields["y"]) != 4:
        raise ValueError(parts)
    return date(year, int(fields["m"]), int(fields["d"]))


@lru_cache(maxsize=4096)
def _worded_day(text: str) -> date:
    if re.fullmatch(r"\d{8}", text):
        return date.fromisoformat(text)
    if len(text) > 40 or not re.search(r"[^\W\d]{3}", text):
        raise ValueError(text)
    # A part that the text leaves out differs between the two. A month alone is its last day.
    one, other = (parse(text, default=datetime(*start, 31)) for start in ((2000, 1), (2004, 3)))
    if one != other:
        raise ValueError(text)
    return one.date()


def clock_time(text: str, timezone: ZoneInfo) -> tuple[int, int | None] | None:
    """The time since midnight, and the offset from UTC if one is given."""
    if not (match := _CLOCK.fullmatch(text)):
        return None
    hour = int(match["hour"])
    if match["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    since = hour * HOUR + int(match["minute"] or 0) * MINUTE + int(match["second"] or 0) * SECOND
    since += int((match["part"] or "")[:6].ljust(6, "0"))
    names = _zone_names(timezone)
    zone = (match["zone"] or "").upper()
    if since > DAY or (zone and zone not in names):
        return None
    if match["sign"]:
        offset = int(match["hours"]) * HOUR + int(match["minutes"] or 0) * MINUTE
        return since, offset if match["sign"] == "+" else -offset
    return since, names.get(zone)


@lru_cache(maxsize=64)
def _zone_names(timezone: ZoneInfo) -> dict[str, int]:
    """Offsets by abbreviation. "CST" alone could be any of three, so only this zone's are known."""
    seasons = [datetime(2025, month, 1, tzinfo=timezone) for month in (1, 7)]
    local = {
        moment.tzname() or "Z": int(offset.total_seconds()) * SECOND
        for moment in seasons
        if (offset := moment.utcoffset()) is not None
    }
    return local | {"Z": 0, "UTC": 0, "GMT": 0}
