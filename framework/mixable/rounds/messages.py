"""From a record's bytes to a checked message."""

import difflib
from collections.abc import Sequence
from functools import lru_cache
from sys import intern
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


class Heading(msgspec.Struct, frozen=True, gc=False):
    """When a record is from and which round it means. Many records share one."""

    time: int
    written: int
    kind: Kind
    target: Key
    spelling: int | str
    cutoff: int | None = None
    cutoff_kind: Kind | None = None
    cutoff_spelling: int | str | None = None
    wait: int | None = None


class Message(msgspec.Struct, gc=False):
    """What a record says of one target, or else of several, each in one of its `parts`."""

    series: str
    heading: Heading
    value: Any
    confidence: float
    # Nothing more is kept of a forecast, since many wait at once. The others keep their record.
    expert: str | None
    record: Any = None
    # Its index in `targets`.
    place: int = 0
    parts: Sequence[Message] = ()

    @property
    def items(self) -> Sequence[Message]:
        return self.parts or (self,)


def joined(parts: Sequence[Message]) -> Message:
    return parts[0] if len(parts) == 1 else msgspec.structs.replace(parts[0], parts=parts)


def decode(timezone: ZoneInfo, topic: str, payload: bytes | None, written: int) -> Message:
    record = _parse(topic, payload)
    # However many rounds hold a name, there is then one copy of it.
    expert = intern(record.expert) if topic == "forecasts" else None
    if record.target is None or record.targets is not None:
        return joined(_parts(record, expert, written, timezone))
    value, confidence = record.value, record.confidence
    if confidence is None:
        confidence = 1.0
    elif type(confidence) is list:
        raise _incomplete(record)
    if not expert and record.withdrawn:
        value = None
    elif value is UNSET:
        raise _incomplete(record)
    heading = _heading(record.target, record.cutoff, record.wait, record.at, written, timezone)
    return Message(record.series, heading, value, confidence, expert, None if expert else record)


@lru_cache(maxsize=4096)
def _heading(
    target: int | str,
    cutoff: int | str | None,
    wait: float | str | None,
    at: str | None,
    written: int,
    timezone: ZoneInfo,
) -> Heading:
    try:
        time = written if at is None else parse_instant(at, timezone)
    except InputError as error:
        raise BadRecord("bad-time", f"at: {error}") from None
    if time - written > _FURTHEST_AHEAD:
        raise BadRecord("future", f"at: {at} is over a year after the record was written")
    return Heading(time, written, *_round(target, cutoff, wait, timezone))


@lru_cache(maxsize=16384)
def _round(
    target: int | str, cutoff: int | str | None, wait: float | str | None, timezone: ZoneInfo
) -> tuple[Kind, Key, int | str, int | None, Kind | None, int | str | None, int | None]:
    """Every expert names the same rounds, often of many series, which then share these objects."""
    kind, key = identify(target, timezone)
    cutoff_kind, due = (None, None) if cutoff is None else identify_cutoff(cutoff, kind, timezone)
    return kind, key, target, due, cutoff_kind, cutoff, None if wait is None else _wait(wait)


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


def _incomplete(record: Any) -> BadRecord:
    both = "`target` and `value`, or `targets` and `values`"
    return BadRecord(
        "bad-field", f"the record needs {both if _needs_values(record) else '`target`'}"
    )


def _parts(record: Any, expert: str | None, written: int, timezone: ZoneInfo) -> list[Message]:
    if record.targets is None:
        raise _incomplete(record)
    confidence = 1.0 if record.confidence is None else record.confidence
    count = len(record.targets)
    values: Sequence[Any] = record.values or () if _needs_values(record) else [None] * count
    confidences = confidence if isinstance(confidence, list) else [confidence] * count
    if record.target is not None or not 0 < count == len(values) == len(confidences):
        problem = "`targets` comes without `target`, and with equally long lists that are not empty"
        raise BadRecord("bad-field", problem)
    terms = record.cutoff, record.wait, record.at, written, timezone
    rest = expert, None if expert else record
    return [
        Message(record.series, _heading(target, *terms), values[i], confidences[i], *rest, i)
        for i, target in enumerate(record.targets)
    ]
