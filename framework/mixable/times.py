"""Instants and durations. Inside mixable both are whole microseconds; instants are UTC."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from mixable.errors import ConfigError, InputError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# Stands for "none" in arrays of instants. It is numpy's NaT.
NO_TIME = -(2**63)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"ms": 1000, "s": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_UNITS)})")
_LONGEST_DURATION = 36_525 * DAY

Duration = str | float


def duration(value: Duration, setting: str) -> int:
    """Read "30s", "14h", "7d" and the like, or a number of seconds."""
    length = -1.0
    if not isinstance(value, str):
        length = value * SECOND
    elif match := _DURATION.fullmatch(value.strip().lower()):
        length = float(match[1]) * _UNITS[match[2]]
    if not 0 <= length <= _LONGEST_DURATION:
        raise ConfigError(
            f'{setting}: {value!r} is not a duration such as "30s", "14h" or "7d", up to 100 years'
        )
    return round(length)


def duration_text(length: int) -> str:
    """Write a duration the way `duration` reads it."""
    for unit in ("d", "h", "m"):
        if length and length % _UNITS[unit] == 0:
            return f"{length // _UNITS[unit]}{unit}"
    return f"{length / SECOND:g}s"


def zone(name: str | tzinfo) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ConfigError(f'timezone: {name!r} is not a name such as "Europe/Paris"') from None


def instant(moment: datetime | date, timezone: ZoneInfo) -> int:
    """The instant of a time. With no offset it is local, and a date alone means its end."""
    try:
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment + timedelta(days=1), time(), timezone)
        elif moment.tzinfo is None:
            moment = _localised(moment, timezone)
        return (moment.astimezone(UTC) - _EPOCH) // _MICROSECOND
    except OverflowError:
        raise InputError(f"{moment.isoformat()} is outside the years 1 to 9999") from None


def _localised(moment: datetime, timezone: ZoneInfo) -> datetime:
    first, second = (moment.replace(tzinfo=timezone, fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        raise InputError(
            f"{moment.isoformat()} is skipped or repeated by a clock change in {timezone.key}; "
            "give its UTC offset"
        )
    return first


@lru_cache(maxsize=16384)
def parse_instant(text: str, timezone: ZoneInfo) -> int:
    """The instant of an ISO 8601 time or date."""
    spelling = text.strip().upper()
    try:
        moment = (date if len(spelling) <= 10 else datetime).fromisoformat(spelling)
    except ValueError:
        raise InputError(f"{text[:60]!r} is not a time such as 2027-01-05T18:00:00Z") from None
    return instant(moment, timezone)


def as_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MICROSECOND


@lru_cache(maxsize=16384)
def instant_text(moment: int) -> str:
    return as_datetime(moment).isoformat().replace("+00:00", "Z")
