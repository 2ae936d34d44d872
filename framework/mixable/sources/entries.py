"""What a feed yields, checked, and turned into records for the input topics."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import groupby
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.api import Forecast, Outcome, Position, Request
from mixable.errors import InputError
from mixable.learning.book import Value
from mixable.learning.targets import Key, Kind, identify, identify_cutoff, spelling
from mixable.learning.values import check_confidence, check_name, numbers
from mixable.rounds.records import RECORDS
from mixable.sending.writing import Outgoing
from mixable.sources.journal import Features
from mixable.sources.plain import pack_state
from mixable.times import instant, instant_text

LARGEST_POSITION = 2**20
_LARGEST_FEATURES = 2**16
_NUMBERS_PER_RECORD = 2000
_TOPICS = {Forecast: "forecasts", Outcome: "outcomes", Request: "requests"}


class Entry(NamedTuple):
    topic: str
    series: str
    at: int | None
    kind: Kind
    target: Key
    cutoff_kind: Kind | None
    cutoff: int | None
    expert: str
    # None for a request, a withdrawn outcome, and an expert who sleeps.
    value: Value | None
    confidence: float
    features: Features
    # Dates and text keep their spelling.
    target_text: Key
    cutoff_text: Key | None


def checked(item: object, timezone: ZoneInfo) -> Entry | bytes | None:
    """An entry, a packed position, or None for an outcome that is missing."""
    if isinstance(item, Position):
        return pack_state(item.value, LARGEST_POSITION)
    if not isinstance(item, Forecast | Outcome | Request):
        raise InputError(f"{item!r:.60} is not a Forecast, an Outcome, a Request or a Position")
    check_name(item.series, "series")
    kind, target = identify(item.target, timezone)
    if not isinstance(item.at, datetime | None):
        raise InputError(f"at: {item.at!r:.60} is not a datetime")
    expert, confidence, value, features = "", 1.0, None, {}
    cutoff_kind = cutoff = cutoff_text = None
    if isinstance(item, Forecast):
        check_name(expert := item.expert, "expert")
        confidence = check_confidence(item.confidence, expert)
        value = _value(item.value) if confidence else None
    else:
        features = _features(item.features)
    if isinstance(item, Outcome):
        if not item.withdrawn and (value := _value(item.value)) is None:
            return None
    elif item.cutoff is not None:
        cutoff_kind, cutoff = identify_cutoff(item.cutoff, kind, timezone)
        cutoff_text = _spelt(item.cutoff, cutoff_kind, cutoff)
    topic = next(name for record, name in _TOPICS.items() if isinstance(item, record))
    at = None if item.at is None else instant(item.at, timezone)
    round_ = kind, target, cutoff_kind, cutoff
    texts = _spelt(item.target, kind, target), cutoff_text
    return Entry(
        topic, str(item.series), at, *round_, str(expert), value, confidence, features, *texts
    )


def _value(given: Any) -> Value | None:
    if (value := numbers(given, "value")) is None:
        return None
    return tuple(value.tolist()) if np.ndim(given) else value.item()


def _features(given: Any) -> Features:
    """As they would come out of a JSON record."""
    if not given:
        return {}
    try:
        text = msgspec.json.encode(dict(given), enc_hook=lambda value: value.tolist())
    except TypeError, ValueError, AttributeError, RecursionError:
        raise InputError(f"features: {given!r:.60} is not a mapping of plain data") from None
    if len(text) > _LARGEST_FEATURES:
        raise InputError(f"features: they can take {_LARGEST_FEATURES} bytes as JSON")
    return {name: cell for name, cell in msgspec.json.decode(text).items() if cell is not None}


def _spelt(given: object, kind: Kind, key: Key) -> Key:
    if type(given) is date:
        return given.isoformat()
    return str(given) if isinstance(given, str) else spelling(kind, key)


def records(entries: Iterable[Entry]) -> Iterator[Outgoing]:
    """Neighbours that differ only in target and value share a record."""

    def shared(entry: Entry) -> tuple[Any, ...]:
        alone = entry.target if entry.features else None
        round_ = entry.kind, entry.cutoff_text, entry.expert, entry.value is None
        return entry.topic, entry.series, entry.at, *round_, entry.features, alone

    for _, group in groupby(entries, shared):
        alike = list(group)
        size = max(_NUMBERS_PER_RECORD // np.size(alike[0].value or 0), 1)
        for start in range(0, len(alike), size):
            yield _record(alike[start : start + size])


def _record(entries: list[Entry]) -> Outgoing:
    first = entries[0]
    fields: dict[str, Any] = {"targets": [entry.target_text for entry in entries]}
    if first.at is not None:
        fields["at"] = instant_text(first.at)
    if first.cutoff_text is not None:
        fields["cutoff"] = first.cutoff_text
    if first.features:
        fields["features"] = first.features
    if first.topic == "outcomes" and first.value is None:
        fields["withdrawn"] = True
    elif first.topic != "requests":
        fields["values"] = [entry.value for entry in entries]
    if first.topic == "forecasts":
        fields["expert"] = first.expert
        if any(entry.confidence < 1 for entry in entries):
            fields["confidence"] = [entry.confidence for entry in entries]
    record = RECORDS[first.topic](series=first.series, **fields)
    return first.topic, first.series, msgspec.json.encode(record)
