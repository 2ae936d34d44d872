"""Targets and cutoffs: a time, an integer, or for targets a text id."""

import re
from datetime import date, datetime
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from mixable.errors import BadRecord, InputError
from mixable.limits import LARGEST_INTEGER_ID, NAME_LENGTH
from mixable.times import SECOND, as_datetime, instant, instant_text, parse_instant

Kind = Literal["time", "integer", "text"]
Key = int | str

_TIME_LIKE = re.compile(r"\s*\d{4}-\d\d-\d\d([T ]\d\d[\d:.,]* ?(Z|[+-][\d:]+)?)?\s*", re.IGNORECASE)


def identify(value: object, timezone: ZoneInfo, role: str = "target") -> tuple[Kind, Key]:
    """Two spellings of one instant get one key."""
    try:
        if isinstance(value, str):
            return _identify_text(value, timezone)
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            if abs(int(value)) > LARGEST_INTEGER_ID:
                raise InputError("an integer beyond 2**53 must be given as text")
            return "integer", int(value)
        if isinstance(value, np.datetime64):
            unit = "D" if np.datetime_data(value.dtype)[0] == "D" else "us"
            value = value.astype(f"datetime64[{unit}]").item()
        if isinstance(value, date | datetime) and value == value:
            return "time", instant(value, timezone)
        raise InputError(f"{value!r} is not a time, an integer or a text id")
    except InputError as error:
        raise BadRecord(f"bad-{role}", f"{role}: {error}") from None


@lru_cache(maxsize=16384)
def _identify_text(text: str, timezone: ZoneInfo) -> tuple[Kind, Key]:
    if not 0 < len(text) <= NAME_LENGTH:
        raise InputError(f"an id has 1 to {NAME_LENGTH} characters")
    if _TIME_LIKE.fullmatch(text):
        return "time", parse_instant(text, timezone)
    return "text", text


def identify_cutoff(value: object, target_kind: Kind, timezone: ZoneInfo) -> tuple[Kind, int]:
    kind, key = identify(value, timezone, "cutoff")
    if isinstance(key, str) or (target_kind == "time" and kind != "time"):
        expected = "a time" if target_kind == "time" else "a time or an integer"
        raise BadRecord("bad-cutoff", f"cutoff: {value!r} is not {expected}")
    return kind, key


def spelling(kind: str | None, key: Key) -> Key:
    return instant_text(key) if kind == "time" and isinstance(key, int) else key


@lru_cache(maxsize=16384)
def local_time(moment: int, timezone: ZoneInfo) -> int:
    try:
        offset = as_datetime(moment).astimezone(timezone).utcoffset()
    except OverflowError:
        return moment
    return moment + (round(offset.total_seconds()) * SECOND if offset else 0)
