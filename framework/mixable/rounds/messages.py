"""From a record's bytes to a checked message."""

import difflib
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from mixable.errors import BadRecord, ConfigError, InputError
from mixable.learning.targets import Key, Kind, identify, identify_cutoff
from mixable.limits import RECORD_BYTES
from mixable.rounds.records import RECORDS, ForecastRecord, RequestRecord, RoundRecord
from mixable.times import DAY, duration, parse_instant

_DECODERS = {topic: msgspec.json.Decoder(record) for topic, record in RECORDS.items()}
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_FURTHEST_AHEAD = 366 * DAY


class Item(msgspec.Struct, gc=False):
    kind: Kind
    target: Key
    spelling: int | str
    value: Any
    confidence: float
    # Its index in `targets`.
    place: int = 0


class Message(msgspec.Struct, gc=False):
    series: str
    time: int
    written: int
    record: Any
    items: list[Item]
    cutoff: int | None = None
    cutoff_kind: Kind | None = None
    wait: int | None = None


def decode(topic: str, payload: bytes | None, written: int, timezone: ZoneInfo) -> Message:
    record = _parse(topic, payload)
    time = written if record.at is None else _record_time(record.at, written, timezone)
    message = Message(record.series, time, written, record, _items(record, timezone))
    if isinstance(record, RoundRecord):
        if record.cutoff is not None:
            kind = message.items[0].kind
            message.cutoff_kind, message.cutoff = identify_cutoff(record.cutoff, kind, timezone)
        if record.wait is not None:
            try:
                message.wait = duration(record.wait, "wait")
            except ConfigError as error:
                raise BadRecord("bad-field", str(error)) from None
    return message


def _parse(topic: str, payload: bytes | None) -> Any:
    if not payload:
        raise BadRecord("empty", "the record has no value")
    if len(payload) > RECORD_BYTES:
        raise BadRecord("too-large", f"a record can have {RECORD_BYTES} bytes")
    try:
        try:
            return _DECODERS[topic].decode(payload)
        except msgspec.ValidationError as error:
            if "unknown field" not in str(error):
                raise
            return _DECODERS[topic].decode(_without_extras(topic, payload))
    except msgspec.ValidationError as error:
        raise BadRecord("bad-field", str(error)[:300]) from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise BadRecord("bad-json", str(error)[:300]) from None


def _without_extras(topic: str, payload: bytes) -> bytes:
    """Producers may add fields of their own, but a misspelt one of ours would change the result."""
    fields, known = _FIELDS.decode(payload), RECORDS[topic].__struct_fields__
    if "expert" in fields and "expert" not in known:
        raise BadRecord("bad-field", f"a record with an `expert` does not belong in {topic}")
    absent = [name for name in known if name not in fields]
    for name in fields.keys() - known:
        if meant := difflib.get_close_matches(name[:20].lower(), absent, n=1, cutoff=0.85):
            raise BadRecord("bad-field", f"unknown field {name!r}; did you mean {meant[0]!r}?")
    return msgspec.json.encode({name: fields[name] for name in known if name in fields})


def _record_time(text: str, written: int, timezone: ZoneInfo) -> int:
    try:
        time = parse_instant(text, timezone)
    except InputError as error:
        raise BadRecord("bad-time", f"at: {error}") from None
    if time > written + _FURTHEST_AHEAD:
        raise BadRecord("future", f"at: {text} is over a year after the record was written")
    return time


def _items(record: Any, timezone: ZoneInfo) -> list[Item]:
    needs_value = not (isinstance(record, RequestRecord) or getattr(record, "withdrawn", False))
    confidence = record.confidence if isinstance(record, ForecastRecord) else None
    if confidence is None:
        confidence = 1.0
    if record.targets is None:
        value = record.value if needs_value else None
        if record.target is None or value is msgspec.UNSET or isinstance(confidence, list):
            fields = (
                "`target` and `value`, or `targets` and `values`" if needs_value else "`target`"
            )
            raise BadRecord("bad-field", f"the record needs {fields}")
        return [Item(*identify(record.target, timezone), record.target, value, confidence)]
    count = len(record.targets)
    values: Sequence[Any] = record.values or () if needs_value else [None] * count
    confidences = confidence if isinstance(confidence, list) else [confidence] * count
    if record.target is not None or not 0 < count == len(values) == len(confidences):
        problem = "`targets` comes without `target`, and with equally long lists that are not empty"
        raise BadRecord("bad-field", problem)
    return [
        Item(*identify(target, timezone), target, values[place], confidences[place], place)
        for place, target in enumerate(record.targets)
    ]
