import asyncio
import time

from hypothesis import given
from hypothesis import strategies as st

from mixable.service.turns import LARGEST_SLICE, Turns, next_slice


async def passes_of_the_loop_before_each(work, partitions):
    turns, passes, seen = Turns(), [0], []

    async def network():
        while True:
            passes[0] += 1
            await asyncio.sleep(0)

    def compute():
        seen.append(passes[0])
        work()

    waiting = asyncio.create_task(network())
    await asyncio.gather(*(turns.take(compute) for _ in range(partitions)))
    waiting.cancel()
    return seen


async def test_no_two_partitions_compute_in_one_pass_of_the_loop():
    assert len(set(await passes_of_the_loop_before_each(lambda: None, 32))) == 32


async def test_the_network_gets_the_loop_to_itself_after_slow_work(monkeypatch):
    rests, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: rests.append(seconds) or sleep(seconds))
    await passes_of_the_loop_before_each(lambda: time.sleep(0.05), 2)
    assert sum(seconds >= 0.01 for seconds in rests) == 2


@given(st.floats(1e-8, 10), st.integers(1, LARGEST_SLICE))
def test_slices_settle_at_what_fits_in_a_turn(cost, records):
    for _ in range(12):
        records = next_slice(records, records * cost)
    assert abs(records - max(1, min(LARGEST_SLICE, 0.01 / cost))) <= 1
