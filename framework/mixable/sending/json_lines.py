"""Records from a JSON Lines file. Each goes as it is; the service judges its content."""

import json
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from mixable.errors import InputError
from mixable.limits import NAME_LENGTH, RECORD_BYTES
from mixable.sending.writing import Outgoing
from mixable.times import parse_instant


def line_instants(data: bytes, origin: str, timezone: ZoneInfo) -> list[list[Outgoing]]:
    """In order of `at` where records have one. A line that cannot be routed stops the file."""
    timed: list[tuple[int, Outgoing]] = []
    untimed: list[list[Outgoing]] = []
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = _parsed(line)
        except InputError as error:
            raise InputError(f"{origin}, line {number}: {error}. Nothing was sent") from None
        outgoing = _topic(record), record["series"], line.strip()
        try:
            timed.append((parse_instant(str(record["at"]), timezone), outgoing))
        except KeyError, InputError:
            untimed.append([outgoing])
    timed.sort(key=lambda pair: pair[0])
    instants = groupby(timed, lambda pair: pair[0])
    return [[outgoing for _, outgoing in instant] for _, instant in instants] + untimed


def _parsed(line: bytes) -> dict[str, Any]:
    if len(line) > RECORD_BYTES:
        raise InputError(f"a record can have {RECORD_BYTES} bytes")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON ({getattr(error, 'msg', type(error).__name__)})") from None
    series = record.get("series") if isinstance(record, dict) else None
    if not (isinstance(series, str) and 0 < len(series) <= NAME_LENGTH and series.isprintable()):
        raise InputError(f'a record is an object whose "series" has 1 to {NAME_LENGTH} characters')
    return dict(record)


def _topic(record: dict[str, Any]) -> str:
    if "expert" in record:
        return "forecasts"
    return "requests" if record.keys().isdisjoint(("value", "values", "withdrawn")) else "outcomes"
