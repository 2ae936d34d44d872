"""The rounds state machine, driven by hand or by a table, with no transport."""

import json

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.errors import BadRecord
from mixable.rounds.partition import Partition
from mixable.rounds.settings import RoundSettings
from mixable.sending.table_records import TableRecords
from mixable.times import parse_instant, zone

NOON = parse_instant("2024-03-01T12:00:00Z", zone("UTC"))


class Service:
    """`now` is the wall clock, in microseconds."""

    def __init__(self, game="square", aggregator="ml-poly", timezone="UTC", **rounds):
        self.settings = game, aggregator, RoundSettings(**rounds), timezone
        self.partition = Partition(*self.settings)
        self.now, self.merged, self.rejected, self.state = NOON, [], [], {}

    def write(self, topic, payload):
        try:
            self.partition.apply(self.partition.decode(topic, payload, self.now))
        except BadRecord as problem:
            self.rejected.append(problem)
        self.merged += [json.loads(record) for _, record in self.partition.take_merged()]

    def send(self, topic, **fields):
        self.write(topic, json.dumps({"series": "grid"} | fields).encode())

    def forecast(self, expert, target, value, **fields):
        self.send("forecasts", expert=expert, target=target, value=value, **fields)

    def outcome(self, target, value, **fields):
        self.send("outcomes", target=target, value=value, **fields)

    def idle(self, length):
        self.now += length
        self.partition.advance(self.now)
        self.merged += [json.loads(record) for _, record in self.partition.take_merged()]

    def commit(self):
        for key, value in self.partition.take_changes():
            if value is None:
                self.state.pop(key, None)
            else:
                self.state[key] = value

    def restart(self):
        self.commit()
        self.partition = Partition(*self.settings)
        self.partition.restore(self.state)

    def replay(self, columns, restart_at=(), **options):
        timezone = zone(self.settings[3])
        table = read_table(columns, TableOptions(**options), timezone)
        for number, records in enumerate(TableRecords(table, timezone, self.now)):
            for topic, _, payload in records:
                self.write(topic, payload)
            if number in restart_at:
                self.restart()
        self.idle(1)

    @property
    def book(self):
        return self.partition.series["grid"].book

    @property
    def reasons(self):
        return [problem.reason for problem in self.rejected]
