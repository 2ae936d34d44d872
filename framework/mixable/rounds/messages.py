"""From a record's bytes to a checked message."""

import difflib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec import UNSET

from mixable.errors import BadRecord, ConfigError, InputError
from mixable.learning.targets import Key, Kind, identify, identify_cutoff
from mixable.limits import RECORD_BYTES
from mixable.rounds.records import RECORDS, RequestRecord
from mixable.times import DAY, duration, parse_instant

_DECODERS = {topic: msgspec.json.Decoder(record).decode for topic, record in RECORDS.items()}
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_FURTHEST_AHEAD = 366 * DAY


class Message(msgspec.Struct, gc=False):
    """What a record says of one target, or else of several, each in one of its `parts`."""

    series: str
    time: int
    written: int
    record: Any
    kind: Kind
    target: Key
    spelling: int | str
    value: Any
    confidence: float
    cutoff: int | None = None
    cutoff_kind: Kind | None = None
    wait: int | None = None
    # Its index in `targets`.
    place: int = 0
    parts: Sequence[Message] = ()

    @property
    def items(self) -> Sequence[Message]:
        return self.parts or (self,)


def joined(parts: Sequence[Message]) -> Message:
    return parts[0] if len(parts) == 1 else msgspec.structs.replace(parts[0], parts=parts)


def decode(topic: str, payload: bytes | None, written: int, timezone: ZoneInfo) -> Message:
    record = _parse(topic, payload)
    try:
        time = written if record.at is None else parse_instant(record.at, timezone)
    except InputError as error:
        raise BadRecord("bad-time", f"at: {error}") from None
    if time > written and time - written > _FURTHEST_AHEAD:
        raise BadRecord("future", f"at: {record.at} is over a year after the record was written")
    confidence = 1.0 if record.confidence is None else record.confidence
    wait = None if record.wait is None else _wait(record.wait)
    if record.targets is not None:
        return joined(_parts(record, time, written, confidence, wait, timezone))
    value = None if record.withdrawn else record.value
    if record.target is None or value is UNSET or type(confidence) is list:
        both = "`target` and `value`, or `targets` and `values`"
        fields = both if _needs_values(record) else "`target`"
        raise BadRecord("bad-field", f"the record needs {fields}")
    kind, target, spelling, cutoff_kind, cutoff = _round(record.target, record.cutoff, timezone)
    return Message(
        record.series, time, written, record, kind, target, spelling, value, confidence,
        cutoff, cutoff_kind, wait,
    )  # fmt: skip


@lru_cache(maxsize=16384)
def _round(
    target: int | str, cutoff: int | str | None, timezone: ZoneInfo
) -> tuple[Kind, Key, int | str, Kind | None, int | None]:
    """Every expert names the same rounds, often of many series, which then share these objects."""
    kind, key = identify(target, timezone)
    if cutoff is None:
        return kind, key, target, None, None
    return kind, key, target, *identify_cutoff(cutoff, kind, timezone)


def _wait(wait: float | str) -> int:
    try:
        return duration(wait, "wait")
    except ConfigError as error:
        raise BadRecord("bad-field", str(error)) from None


def _parse(topic: str, payload: bytes | None) -> Any:
    if not payload:
        raise BadRecord("empty", "the record has no value")
    if len(payload) > RECORD_BYTES:
        raise BadRecord("too-large", f"a record can have {RECORD_BYTES} bytes")
    try:
        try:
            return _DECODERS[topic](payload)
        except msgspec.ValidationError as error:
            if "unknown field" not in str(error):
                raise
            return _DECODERS[topic](_without_extras(topic, payload))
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


def _needs_values(record: Any) -> bool:
    return not (record.withdrawn or isinstance(record, RequestRecord))


def _parts(
    record: Any, time: int, written: int, confidence: Any, wait: int | None, timezone: ZoneInfo
) -> list[Message]:
    count = len(record.targets)
    values: Sequence[Any] = record.values or () if _needs_values(record) else [None] * count
    confidences = confidence if isinstance(confidence, list) else [confidence] * count
    if record.target is not None or not 0 < count == len(values) == len(confidences):
        problem = "`targets` comes without `target`, and with equally long lists that are not empty"
        raise BadRecord("bad-field", problem)
    *_, cutoff_kind, cutoff = _round(record.targets[0], record.cutoff, timezone)
    parts = []
    for place, spelling in enumerate(record.targets):
        kind, target = identify(spelling, timezone)
        part = Message(
            record.series, time, written, record, kind, target, spelling, values[place],
            confidences[place], cutoff, cutoff_kind, wait, place,
        )  # fmt: skip
        parts.append(part)
    return parts
