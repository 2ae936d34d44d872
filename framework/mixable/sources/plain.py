"""A source's saved state as MessagePack: plain data and numeric arrays, never code."""

from typing import Any

import msgspec
import numpy as np

from mixable.errors import StateError

LARGEST_STATE = 64 * 2**20
_ARRAY = 1


def pack_state(state: Any, limit: int = LARGEST_STATE) -> bytes:
    packed = msgspec.msgpack.encode(_plain(state))
    if len(packed) > limit:
        raise StateError(f"what it saves takes {len(packed):,} bytes, and may take {limit:,}")
    return packed


def unpack_state(packed: bytes) -> Any:
    return msgspec.msgpack.decode(packed, ext_hook=_array)


def _plain(value: Any) -> Any:
    """Refuses what the encoder would take but give back as something else, such as a set."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        parts = value.dtype.str, value.shape, value.tobytes()
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode(parts))
    if type(value) in (list, tuple):
        return tuple(map(_plain, value))
    if type(value) is dict:
        return {_plain(key): _plain(item) for key, item in value.items()}
    raise StateError(
        f"what it saves holds a {type(value).__name__}; "
        "use numbers, text, lists, dicts and numeric arrays"
    )


def _array(_: int, data: memoryview) -> Any:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, list[int], bytes])
    return np.frombuffer(content, dtype).reshape(shape).copy()
