"""However the inputs are polled, probed and restarted, each series comes out in one order."""

import collections
import heapq
import itertools
import random

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from mixable.service.merge import Merge
from mixable.service.positions import Cursor, Pending, Probe

REQUESTS, FORECASTS, OUTCOMES = range(3)
SIZE = 10
Raw = collections.namedtuple("Raw", "offset")


class Simulation:
    """Three logs, and an owner that reads them a step at a time."""

    def __init__(self, limit=10**9):
        self.logs = [[], [], []]
        self.limit = limit
        self.clock = itertools.count(1)
        self.applied = []
        self.most_held = 0
        self.restart([Cursor(0)] * 3)

    def restart(self, cursors=None):
        cursors = cursors or self.merge.cursors()
        self.merge = Merge(cursors, self.limit)
        self.positions = [cursor.resume for cursor in cursors]

    def write(self, records):
        """One transaction of (input, series, time). Its markers take up offsets, as in Kafka."""
        written = next(self.clock)
        for index, series, time in records:
            log = self.logs[index]
            log.append(Pending(series, time, index, written, 0, SIZE, None, Raw(len(log))))
        for index in {index for index, _, _ in records}:
            self.logs[index].append(None)

    def probe(self):
        now = next(self.clock)
        self.merge.probed(Probe(now, now, [len(log) for log in self.logs]))

    def fetch(self, index, count):
        if index in self.merge.wanted():
            batch = self.logs[index][self.positions[index] :][:count]
            self.positions[index] += len(batch)
            now = next(self.clock)
            records = [msgspec.structs.replace(each, fetched=now) for each in batch if each]
            self.merge.add(index, records, self.positions[index])
            self.most_held = max(self.most_held, self.merge.size)

    def release(self, most=10**9):
        self.applied += self.merge.release(most)
        if (drained := self.merge.drained()) is not None:
            done = {(record.input, record.offset) for record in self.applied}
            due = {(r.input, r.offset) for r in self.records() if r.written < drained}
            assert due <= done, "a clock would move on past a record that is not yet applied"

    def step(self, chance):
        action = chance.random()
        if action < 0.5:
            self.fetch(chance.randrange(3), chance.randint(1, 4))
        elif action < 0.7:
            self.probe()
        elif action < 0.95:
            self.release(chance.randint(1, 6))
        else:
            self.restart()

    def release_all(self):
        while released := self.merge.release(5):
            self.applied += released

    def drain(self, count=4):
        for _ in range(2 * sum(map(len, self.logs)) + 2):
            self.probe()
            for index in range(3):
                self.fetch(index, count)
                self.release_all()
        assert self.merge.size == self.merge.lag == 0
        assert self.merge.cursors() == [Cursor(len(log)) for log in self.logs]
        assert self.merge.drained() > max((r.written for r in self.records()), default=0)

    def records(self):
        return [record for log in self.logs for record in log if record]

    def assert_in_order(self):
        assert len(self.applied) == len(self.records())
        for series in {record.series for record in self.records()}:
            queues = [[r for r in log if r and r.series == series] for log in self.logs]
            expected = heapq.merge(*queues, key=lambda record: (record.time, record.input))
            assert [(r.input, r.offset) for r in self.applied if r.series == series] == [
                (r.input, r.offset) for r in expected
            ]


records = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from("abc"), st.integers(0, 12)),
    min_size=1,
    max_size=60,
)
seeds = st.integers(0, 2**32).map(random.Random)


def instants(records):
    """Whole instants in order of time, with one series years behind the others."""
    ordered = sorted(records, key=lambda record: record[2])
    for _, group in itertools.groupby(ordered, key=lambda record: record[2]):
        yield [(index, name, time - 1000 * (name == "a")) for index, name, time in group]


@settings(max_examples=300)
@given(records, seeds)
def test_a_backlog_in_any_order_is_merged_the_same_however_it_is_read(records, chance):
    simulation = Simulation()
    for record in records:
        simulation.write([record])
    for _ in range(150):
        simulation.step(chance)
    simulation.drain()
    simulation.assert_in_order()


@settings(max_examples=300)
@given(records, seeds)
def test_instants_written_while_reading_goes_on_are_merged_the_same(records, chance):
    simulation = Simulation()
    for transaction in instants(records):
        simulation.write(transaction)
        for _ in range(chance.randrange(20)):
            simulation.step(chance)
    simulation.drain()
    simulation.assert_in_order()


@settings(max_examples=300)
@given(records, seeds, st.integers(1, 10))
def test_short_of_memory_each_record_is_still_applied_once_in_its_topics_order(
    records, chance, room
):
    simulation = Simulation(limit=room * SIZE)
    for start in range(0, len(records), 20):
        simulation.write(records[start : start + 20])
        for _ in range(50):
            simulation.step(chance)
    simulation.drain()

    def lanes(records):
        return [(r.series, r.input, r.offset) for r in sorted(records, key=lane)]

    def lane(record):
        return record.series, record.input

    assert lanes(simulation.applied) == lanes(simulation.records())


def test_memory_is_bounded_and_order_kept_when_series_use_different_inputs():
    """Forecasts of `a` have no outcome to be compared with, nor have outcomes of `b` a forecast."""
    simulation = Simulation(limit=40 * SIZE)
    for time in range(300):
        both = [(FORECASTS, "c", time), (OUTCOMES, "c", time)]
        simulation.write([(FORECASTS, "a", time)] * 3 + [(OUTCOMES, "b", time), *both])
    simulation.drain()
    simulation.assert_in_order()
    assert 40 * SIZE < simulation.most_held <= 50 * SIZE


def test_memory_is_bounded_even_if_everything_was_written_at_once():
    simulation = Simulation(limit=40 * SIZE)
    simulation.write([(FORECASTS, "a", 0), (OUTCOMES, "b", 0)] * 300)
    simulation.drain()
    assert simulation.most_held <= 84 * SIZE


def test_all_forecasts_and_then_all_outcomes_are_merged_in_little_memory():
    simulation = Simulation(limit=40 * SIZE)
    for index, copies in [(FORECASTS, 5), (OUTCOMES, 1)]:
        for time in range(200):
            simulation.write([(index, "a", time)] * copies)
    simulation.drain()
    simulation.assert_in_order()
    assert simulation.most_held <= 40 * SIZE


def test_forecasts_do_not_pile_up_while_the_outcomes_that_they_wait_for_are_read():
    simulation = Simulation(limit=640 * SIZE)
    for index, copies in [(OUTCOMES, 1), (FORECASTS, 10)]:
        simulation.write([(index, str(n), -index) for n in range(100) for _ in range(copies)])
    simulation.drain()
    simulation.assert_in_order()
    assert simulation.most_held <= 125 * SIZE


def test_while_no_probe_is_answered_reading_stops_short_of_the_limit():
    simulation = Simulation(limit=40 * SIZE)
    for index in (OUTCOMES, FORECASTS):
        simulation.write([(index, "a", time) for time in range(200)])
    simulation.probe()
    for _, index in itertools.product(range(50), range(3)):
        simulation.fetch(index, 4)
        simulation.release_all()
    simulation.drain()
    simulation.assert_in_order()


def test_a_probe_begun_before_a_record_was_fetched_does_not_release_it():
    merge = Merge([Cursor(0)] * 3, 1000)
    outcome = Pending("a", 5, OUTCOMES, 5, fetched=10, size=1, message=None, record=Raw(0))
    merge.add(OUTCOMES, [outcome], 1)
    merge.probed(Probe(begun=9, wall=9, ends=[0, 0, 1]))
    assert merge.release(10) == []
    merge.probed(Probe(begun=11, wall=11, ends=[0, 0, 1]))
    assert merge.release(10) == [outcome]


def test_an_input_that_never_stops_growing_holds_back_neither_records_nor_clocks():
    simulation = Simulation()
    simulation.write([(OUTCOMES, "quiet", 0)])
    for time in range(20):
        simulation.write([(FORECASTS, "busy", time)])
        simulation.probe()
        simulation.fetch(OUTCOMES, 2)
        simulation.fetch(FORECASTS, 1)
        simulation.release()
    assert simulation.merge.lag > 0
    assert "quiet" in {record.series for record in simulation.applied}
    assert simulation.merge.drained() is not None
