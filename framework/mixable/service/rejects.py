"""What goes to `.rejected`: where a record came from, why it was refused, and its bytes."""

import base64

import msgspec

from mixable.errors import BadRecord
from mixable.limits import RECORD_BYTES
from mixable.transports.contract import Entry, Record

REASONS = (
    *("empty", "bad-json", "too-large", "bad-field", "bad-value", "bad-confidence"),
    *("bad-target", "bad-cutoff", "bad-time", "future", "expired"),
    *("too-many-series", "too-many-experts", "too-many-rounds"),
    *("key", "partition", "timestamp", "not-accepted"),
)
_KEY_BYTES = 1_024
_DETAIL_LENGTH = 1_000
# JSON can spend six bytes on one.
_TRUNCATED_BYTES = 100_000


class Rejected(msgspec.Struct, omit_defaults=True, kw_only=True):
    topic: str
    partition: int
    offset: int
    # Milliseconds since 1970, as Kafka has it.
    timestamp: int
    reason: str
    detail: str
    key: str | None
    # The original: as text if it is UTF-8, or else in base64.
    payload: str | None = None
    payload_base64: str | None = None
    truncated: bool = False


def dead_letter(topic: str, partition: int, record: Record, error: BadRecord) -> Entry:
    key = record.key and record.key[:_KEY_BYTES]

    def encode(payload: bytes | None) -> bytes:
        letter = Rejected(
            topic=topic,
            partition=partition,
            offset=record.offset,
            timestamp=record.timestamp,
            reason=error.reason,
            detail=str(error)[:_DETAIL_LENGTH].encode(errors="replace").decode(),
            key=None if key is None else key.decode(errors="replace"),
            truncated=payload != record.value,
        )
        if payload is not None:
            try:
                letter.payload = payload.decode()
            except UnicodeDecodeError:
                letter.payload_base64 = base64.b64encode(payload).decode()
        return msgspec.json.encode(letter)

    letter = encode(record.value)
    if len(letter) > RECORD_BYTES and record.value:
        letter = encode(record.value[:_TRUNCATED_BYTES])
    return key, letter
