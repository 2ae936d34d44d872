"""Feeds' entries as a table: the rounds and outcomes that they would have made live."""

from collections import Counter
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import polars as pl

from mixable.analysis.tables.table import Floats, Integers, Outcomes, Table
from mixable.errors import InputError
from mixable.learning.book import Value
from mixable.sources.entries import Entry
from mixable.sources.journal import Features
from mixable.sources.past_models import Story, Told
from mixable.times import NO_TIME
from mixable.transports.contract import INPUTS

_Subject = tuple[str, int]


@dataclass
class _Round:
    series: str
    target: int
    cutoff: int | None
    due: int
    forecasts: dict[str, tuple[Value, float]] = field(default_factory=dict)
    features: Features = field(default_factory=dict)


def _known_at(entry: Entry) -> int:
    return next(int(time) for time in (entry.at, entry.cutoff, entry.target) if time is not None)


class Gathering:
    """Takes entries in order of time, by the service's rules for what is late or repeated."""

    def __init__(self, entries: list[Entry]) -> None:
        if odd := next((entry for entry in entries if entry.kind != "time"), None):
            raise InputError(f"a backtest of feeds needs times as targets, unlike {odd.target!r}")
        self._rounds: dict[_Subject, list[_Round]] = {}
        self._reports: dict[_Subject, list[Told]] = {}
        self._left_out: Counter[str] = Counter()
        for entry in sorted(entries, key=lambda e: (_known_at(e), INPUTS.index(e.topic))):
            take = self._outcome if entry.topic == "outcomes" else self._advice
            take(entry, (entry.series, int(entry.target)), _known_at(entry))

    def __bool__(self) -> bool:
        return bool(self._rounds)

    def _advice(self, entry: Entry, subject: _Subject, at: int) -> None:
        rounds = self._rounds.get(subject, [])
        alike = [round_ for round_ in rounds if entry.cutoff in (None, round_.cutoff)]
        round_ = min((r for r in alike if r.due >= at), key=lambda r: r.due, default=None)
        if subject in self._reports or (alike and round_ is None):
            self._left_out["came after their rounds had closed"] += 1
            return
        if round_ is None:
            if entry.topic == "forecasts" and entry.value is None:
                return
            due = at if entry.cutoff is None else max(at, entry.cutoff)
            round_ = _Round(*subject, entry.cutoff, due)
            self._rounds.setdefault(subject, []).append(round_)
        round_.features |= entry.features
        round_.forecasts.pop(entry.expert, None)
        if entry.value is not None:
            round_.forecasts[entry.expert] = entry.value, entry.confidence

    def _outcome(self, entry: Entry, subject: _Subject, at: int) -> None:
        earlier = self._reports.get(subject)
        if entry.value == (earlier[-1].value if earlier else None):
            return
        for round_ in self._rounds.get(subject, ()):
            round_.due = min(round_.due, at)
        told = Told(at, entry.target, entry.value, entry.features)
        self._reports.setdefault(subject, []).append(told)

    def table(self, timezone: ZoneInfo, remarks: list[str]) -> tuple[Table, Story]:
        rounds = [round_ for subject in sorted(self._rounds) for round_ in self._rounds[subject]]
        names = tuple(sorted({round_.series for round_ in rounds}))
        index = {name: number for number, name in enumerate(names)}
        experts = tuple(sorted({name for round_ in rounds for name in round_.forecasts}))
        forecasts, confidence = _forecasts(rounds, experts)
        outcomes, latest = self._outcomes(rounds)
        targets = _integers([round_.target for round_ in rounds])
        cutoffs = _integers([NO_TIME if r.cutoff is None else r.cutoff for r in rounds])
        columns = {
            "unique_id": pl.Series([round_.series for round_ in rounds]),
            "ds": _times(targets, timezone),
            "cutoff": _times(cutoffs, timezone),
            "y": pl.Series(latest, strict=False),
        }
        if forecasts.shape[2] == 1:
            for column, name in enumerate(experts):
                columns.setdefault(name, pl.Series(forecasts[:, column, 0], nan_to_null=True))
        remarks += (f"{n:,} of the feeds' records {why}" for why, n in self._left_out.items())
        table = Table(
            experts=experts,
            series_names=names,
            series=_integers([index[round_.series] for round_ in rounds]),
            target_kind="time",
            target=targets,
            target_names=(),
            clock="time",
            cutoff=None if (cutoffs == NO_TIME).all() else cutoffs,
            due=_integers([round_.due for round_ in rounds]),
            forecasts=forecasts,
            confidence=None if (confidence == 1).all() else confidence,
            outcomes=outcomes,
            rows=nw.from_native(pl.DataFrame(columns), eager_only=True),
            row_numbers=np.arange(1, len(rounds) + 1),
            remarks=tuple(remarks),
        )
        reports: dict[str, list[Told]] = {}
        for (series, _), told in self._reports.items():
            reports.setdefault(series, []).extend(told)
        for told in reports.values():
            told.sort(key=lambda report: (report.at, report.target))
        return table, Story(reports, [round_.features for round_ in rounds])

    def _outcomes(self, rounds: list[_Round]) -> tuple[Outcomes, list[Value | None]]:
        """The reports that are scored, and each round's last. A table cannot withdraw one."""
        rows = {(round_.series, round_.target): row for row, round_ in enumerate(rounds)}
        last = {subject: reports[-1].value for subject, reports in self._reports.items()}
        kept = [
            (row, report)
            for subject, row in rows.items()
            if last.get(subject) is not None
            for report in self._reports[subject]
            if report.value is not None
        ]
        values = _stacked([report.value for _, report in kept], "outcomes")
        at = _integers([report.at for _, report in kept])
        outcomes = Outcomes(_integers([row for row, _ in kept]), values, at)
        return outcomes, [last.get((round_.series, round_.target)) for round_ in rounds]


def _forecasts(rounds: list[_Round], experts: tuple[str, ...]) -> tuple[Floats, Floats]:
    place = {name: column for column, name in enumerate(experts)}
    rows = [row for row, round_ in enumerate(rounds) for _ in round_.forecasts]
    columns = [place[name] for round_ in rounds for name in round_.forecasts]
    given = [pair for round_ in rounds for pair in round_.forecasts.values()]
    values = _stacked([value for value, _ in given], "forecasts")
    forecasts = np.full((len(rounds), len(experts), values.shape[1]), np.nan)
    confidence = np.ones(forecasts.shape[:2])
    forecasts[rows, columns], confidence[rows, columns] = values, [trust for _, trust in given]
    return forecasts, confidence


def _stacked(values: list[Value | None], what: str) -> Floats:
    try:
        return np.array(values, np.float64).reshape(len(values), -1 if values else 1)
    except ValueError:
        raise InputError(f"the feeds' {what} are not all of one length") from None


def _integers(numbers: list[int]) -> Integers:
    return np.array(numbers, np.int64)


def _times(instants: Integers, timezone: ZoneInfo) -> pl.Series:
    naive = pl.Series(instants.astype("datetime64[us]"))
    return naive.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone.key)
