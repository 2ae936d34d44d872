import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixable.errors import BadRecord, StateError
from mixable.limits import RECORD_BYTES
from mixable.service import checkpoint
from mixable.service.checkpoint import CHECKPOINT, Checkpoint, Chunker, take_checkpoint
from mixable.service.positions import Cursor
from mixable.service.rejects import Rejected, dead_letter
from mixable.transports.contract import Stored
from mixable.transports.sqlite.records import Row


@pytest.fixture(autouse=True, scope="module")
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint, "CHUNK_BYTES", 4)
        yield


def compact(log, entries):
    for key, value in entries:
        log[key] = value
    return {key: value for key, value in log.items() if value is not None}


changes = st.dictionaries(st.sampled_from([b"a", b"1:a", b""]), st.none() | st.binary(max_size=50))


@given(st.lists(st.tuples(changes, st.booleans())))
def test_values_that_grow_and_shrink_across_restarts_leave_no_stale_chunk(commits):
    chunker, log, expected = Chunker(), {}, {}
    for changed, restart in commits:
        log = compact(log, chunker.split(changed.items()))
        expected = compact(expected, changed.items())
        assert log == compact({}, Chunker().split(expected.items()))
        restored, successor = dict(log), Chunker()
        successor.join(restored)
        assert restored == expected
        chunker = successor if restart else chunker


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ((b"!chunk:1:k", None), "is missing"),
        ((b"!chunk:1:k", b"XXXX"), "checksum"),
        ((b"!manifest:k", b"\xc1"), "is missing"),
        ((b"!manifest:k", None), "belongs to no entry"),
    ],
)
def test_damaged_chunks_are_refused(damage, message):
    log = compact({}, [*Chunker().split([(b"k", b"0123456789")]), damage])
    with pytest.raises(StateError, match=message):
        Chunker().join(log)


def saved(**fields):
    usual = {"partitions": 2, "fingerprint": "aa", "cursors": [Cursor(9, {"s": 5})] * 3}
    return {CHECKPOINT: msgspec.msgpack.encode(Checkpoint(**usual | fields))}


@pytest.mark.parametrize(
    ("state", "start", "end", "message"),
    [
        (saved(version=2), 0, 9, "version 2"),
        (saved(partitions=1), 0, 9, "saved with 1 partitions"),
        (saved(fingerprint="boa"), 0, 9, "another game or aggregator"),
        (saved(), 6, 9, "from offset 5 to 6 were deleted"),
        (saved(), 0, 8, "now ends at 8"),
        ({CHECKPOINT: b"\xc1"}, 0, 9, "damaged"),
        ({}, 0, 9, "checkpoint is gone"),
    ],
)
def test_a_checkpoint_that_cannot_be_carried_on_from_is_refused(state, start, end, message):
    with pytest.raises(StateError, match=message):
        take_checkpoint(Stored(state, True, [start] * 3, [end] * 3), 2, "aa")


def test_a_first_start_begins_at_the_oldest_record_kept():
    fresh = take_checkpoint(Stored({}, False, [0, 7, 3], [0, 9, 9]), 2, "aa")
    assert [cursor.resume for cursor in fresh.cursors] == [0, 7, 3]


@pytest.mark.parametrize(
    ("payload", "kept"),
    [
        (None, {}),
        ("é{".encode(), {"payload": "é{"}),
        (b"\xff\xfe", {"payload_base64": "//4="}),
        (b"\0" * 900_000, {"payload": "\0" * 100_000, "truncated": True}),
    ],
    ids=["null", "text", "binary", "huge"],
)
def test_a_dead_letter_keeps_what_it_can_and_always_fits(payload, kept):
    error = BadRecord("malformed", "half a pair: \ud800" + "x" * 10**6)
    _, letter = dead_letter("d.forecasts", 1, Row(7, 8, b"\xff" * 10**6, payload), error)
    assert len(letter) <= RECORD_BYTES
    assert msgspec.json.decode(letter, type=Rejected).offset == 7
    assert {k: v for k, v in json.loads(letter).items() if k.startswith(("pay", "trunc"))} == kept
