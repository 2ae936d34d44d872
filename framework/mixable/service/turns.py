"""Shares the event loop between partitions that compute and calls that wait on the network.

A commit needs dozens of passes of the loop. If every partition computed in every pass, or one
computed for long, commits and heartbeats would time out and no work would ever be saved.
"""

import asyncio
import time
from collections.abc import Callable

_TURN_SECONDS = 0.01
_LONGEST_REST_SECONDS = 0.1
LARGEST_SLICE = 1000


class Turns:
    """One piece of computing at a time, with a rest after any that overran."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def take[T](self, work: Callable[[], T]) -> tuple[T, float]:
        """The result of `work`, and the seconds it took."""
        async with self._lock:
            began = time.monotonic()
            result = work()
            took = time.monotonic() - began
            overran = took > 3 * _TURN_SECONDS
            await asyncio.sleep(min(took / 5, _LONGEST_REST_SECONDS) if overran else 0)
        return result, took


def next_slice(records: int, seconds: float) -> int:
    """How many records should fit in a turn, given how long the last slice took."""
    fitting = int(records * _TURN_SECONDS / max(seconds, 1e-9))
    return max(1, min(fitting, 2 * records, LARGEST_SLICE))
