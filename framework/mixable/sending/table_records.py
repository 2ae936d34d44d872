"""A table as records, in the order in which its cells became known."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from mixable.analysis.schedule import awake, cutoff_of, order_by
from mixable.analysis.tables.table import Table
from mixable.rounds.records import ForecastRecord, OutcomeRecord, RequestRecord
from mixable.sending.writing import Outgoing
from mixable.times import NO_TIME, as_datetime, instant_text

_encode = msgspec.json.Encoder().encode


class TableRecords:
    """Iterates over instants: all that one series learns at one time.

    The records carry that time as `at`, so the service closes each round exactly when the
    backtest does. `now` anchors a table with no times, and stands in for times yet to come.
    With `requests`, every row also opens its round and gives it its features, for models.
    """

    def __init__(
        self, table: Table, timezone: ZoneInfo, now: int, *, requests: bool = False
    ) -> None:
        self._table, self._timezone = table, timezone
        self._requests = requests
        self._awake = awake(table)
        count, outcomes = len(table.due), table.outcomes
        # Events are the rounds, and then the reports.
        self._rounds = np.concatenate([np.arange(count), outcomes.round])
        times = np.concatenate([table.due, outcomes.available_at])
        if table.clock == "integer":
            times = now + np.unique(times, return_inverse=True)[1]
        elif not (outcomes.available_at > now).any():
            # Outcomes from the future would mean a simulation, which keeps its own time.
            times = np.minimum(times, now)
        series = table.series[self._rounds]
        cutoffs = np.full(len(times), np.iinfo(np.int64).max)
        cutoffs[:count] = NO_TIME if table.cutoff is None else table.cutoff
        self._order = order_by(times, series, cutoffs, table.target[self._rounds])
        self._times = times[self._order]
        changes = (np.diff(self._times) != 0) | (np.diff(series[self._order]) != 0)
        self._starts = np.flatnonzero(np.append(True, changes))
        self._per_record = max(min(500, 20_000 // table.forecasts.shape[2]), 1)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[list[Outgoing]]:
        table, count = self._table, len(self._table.due)
        ends = np.append(self._starts[1:], len(self._order))
        for start, end in zip(self._starts.tolist(), ends.tolist(), strict=True):
            events = self._order[start:end].tolist()
            series = table.series_names[table.series[self._rounds[events[0]]]]
            common = {"series": series, "at": instant_text(int(self._times[start]))}
            records: list[Outgoing] = []
            rounds = (event for event in events if event < count)
            for cutoff, pack in groupby(rounds, lambda round_: cutoff_of(table, round_)):
                for part in self._parts(list(pack)):
                    records += self._openings(part, cutoff, common)
            for part in self._parts([event - count for event in events if event >= count]):
                targets = [self._target(round_) for round_ in table.outcomes.round[part].tolist()]
                body = _body(targets, table.outcomes.value[part])
                records.append(("outcomes", series, _encode(OutcomeRecord(**common, **body))))
            yield records

    def _parts(self, items: list[int]) -> Iterator[list[int]]:
        size = self._per_record
        return (items[start : start + size] for start in range(0, len(items), size))

    def _openings(self, rounds: list[int], cutoff: int | None, common: Any) -> Iterator[Outgoing]:
        table = self._table
        terms = dict(common)
        if cutoff is not None:
            is_time = table.clock == "time"
            terms["cutoff"] = self._moment(cutoff, table.cutoffs_are_dates) if is_time else cutoff
        if cutoff is None or table.clock == "integer":
            # With no time to close at, the round closes as soon as this instant is over.
            terms["wait"] = 0
        targets = [self._target(round_) for round_ in rounds]
        if self._requests:
            features = {name: column[rounds].tolist() for name, column in table.features.items()}
            request = RequestRecord(**terms, targets=targets, features=features)
            yield "requests", request.series, _encode(request)
        forecasts, present = table.forecasts[rounds], self._awake[rounds]
        for column in np.flatnonzero(present.any(axis=0)).tolist():
            kept = np.flatnonzero(present[:, column])
            body = _body([targets[place] for place in kept.tolist()], forecasts[kept, column])
            if table.confidence is not None:
                confidence = table.confidence[rounds, column][kept].tolist()
                if min(confidence) < 1:
                    body["confidence"] = confidence if len(kept) > 1 else confidence[0]
            forecast = ForecastRecord(expert=table.experts[column], **terms, **body)
            yield "forecasts", forecast.series, _encode(forecast)

    def _target(self, round_: int) -> int | str:
        table, target = self._table, int(self._table.target[round_])
        if table.target_kind == "time":
            return self._moment(target, table.targets_are_dates)
        return table.target_names[target] if table.target_kind == "text" else target

    def _moment(self, moment: int, is_date: bool) -> str:
        if is_date:
            # A date stands for the instant at which it ends.
            return as_datetime(moment - 1).astimezone(self._timezone).date().isoformat()
        return instant_text(moment)


def _body(targets: list[int | str], values: np.ndarray) -> dict[str, Any]:
    numbers = (values[:, 0] if values.shape[1] == 1 else values).tolist()
    if len(targets) == 1:
        return {"target": targets[0], "value": numbers[0]}
    return {"targets": targets, "values": numbers}
