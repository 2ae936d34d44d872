"""One process's Prometheus metrics, read off its memory at each scrape."""

import asyncio
import heapq
import time
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice

from prometheus_client import Metric, ProcessCollector, generate_latest

from mixable.config import Config
from mixable.learning.merged import read_merged
from mixable.learning.regret import ExpertRegret, regret_report
from mixable.rounds.series import Series
from mixable.service.monitoring.series import latest_ticket, silent_experts
from mixable.service.monitoring.tally import MISSED_GATES, Tally
from mixable.service.rejects import REASONS
lazy from mixable.service.runtime import Service
lazy from mixable.service.task import PartitionTask

# Producers choose the names of series and experts, so only so many become labels.
MOST_SERIES = 50
MOST_EXPERTS = 20

HELP = {
    "info": "The release of mixable.",
    "ready": "1 if /readyz would say so.",
    "partitions": "Partitions of the whole deployment.",
    "partition_up": "1 once the partition is restored.",
    "partition_failed": "1 if a bug has stopped the partition.",
    "lag_records": "Input offsets not yet read.",
    "buffered_bytes": "Records read and waiting for their turn.",
    "deadline_delay_seconds": "Since the inputs were last known to be drained.",
    "checkpoint_age_seconds": "Since the log last held all that had been applied.",
    "series": "Series in memory.",
    "open_rounds": "Rounds that have yet to close.",
    "records_applied_total": "Input records that have had their turn.",
    "records_rejected_total": "Records sent to the rejected topic.",
    "rounds_closed_total": "Published rounds. Fallback and no-forecast are missed gates.",
    "last_missed_gate_timestamp_seconds": "When a gate was last missed, or 0.",
    "late_records_total": "Forecasts and requests that came after their round closed.",
    "repeated_records_total": "Exact repeats of forecasts and outcomes.",
    "revised_outcomes_total": "Outcomes that were changed or withdrawn.",
    "recoveries_total": "Times that a partition dropped its memory and was restored.",
    "source_up": "0 if the latest call to a model or feed failed.",
    "source_faults_total": "Failed calls to models and feeds.",
    "series_scored_rounds": "Rounds with an outcome.",
    "series_loss": "The total loss of those rounds.",
    "series_mean_loss": "The mean loss of those rounds.",
    "series_regret": "To the expert nearest its bound; with no guarantee, the largest.",
    "series_regret_bound": "The bound on that regret. Absent if there is no guarantee.",
    "series_silent_experts": "Experts who gave no forecast for the latest round.",
    "expert_weight": "In the latest round.",
}
_SOURCE_FAULTS = ("config", "import", "raised", "rubbish", "timeout", "died")


class Scrape:
    """A collector for one answer."""

    def __init__(self, deployment: str) -> None:
        self._own = {"deployment": deployment}
        self._families: dict[str, Metric] = {}

    def add(self, name: str, value: float, **labels: str) -> None:
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            family = f"mixable_{name}".removesuffix("_total")
            self._families[name] = Metric(family, HELP[name], kind)
        self._families[name].add_sample(f"mixable_{name}", labels | self._own, value)

    def adopt(self, family: Metric) -> None:
        family.samples = [
            sample._replace(labels=sample.labels | self._own)
            for sample in family.samples
            if not sample.name.endswith("_created")
        ]
        self._families[family.name] = family

    def collect(self) -> Iterator[Metric]:
        return iter(self._families.values())


async def render_metrics(config: Config, service: Service | None) -> bytes:
    scrape = Scrape(config.name)
    scrape.add("info", 1, version=version("mixable"))
    scrape.add("ready", service is not None and not service.unready())
    for family in ProcessCollector(registry=None).collect():
        scrape.adopt(family)
    _add_tally(scrape, service.tally if service else Tally())
    if service:
        scrape.add("partitions", service.partitions)
        owners = service.owners
        for owner in owners:
            _add_partition(scrape, owner)
        _add_sources(scrape, service)
        for series in _watched(config, owners):
            _add_series(scrape, series)
            await asyncio.sleep(0)
    return generate_latest(scrape)


def _add_tally(scrape: Scrape, tally: Tally) -> None:
    """Every label is there from the start, or Prometheus would miss its first increase."""
    total = tally.total
    scrape.add("records_applied_total", total.applied)
    for reason in sorted({*REASONS, *total.rejections}):
        scrape.add("records_rejected_total", total.rejections[reason], reason=reason)
    for status in ("merged", *MISSED_GATES):
        scrape.add("rounds_closed_total", total.events[status], status=status)
    scrape.add("last_missed_gate_timestamp_seconds", tally.last_missed_gate)
    scrape.add("late_records_total", total.events["late"])
    scrape.add("repeated_records_total", total.events["repeated"])
    scrape.add("revised_outcomes_total", total.events["revised"])
    for cause, count in tally.recoveries.items():
        scrape.add("recoveries_total", count, cause=cause)
    for family in tally.commit_seconds.collect():
        scrape.adopt(family)


def _add_partition(scrape: Scrape, owner: PartitionTask) -> None:
    processor, now = owner.processor, time.time()
    values: dict[str, float] = {
        "partition_up": processor is not None,
        "partition_failed": owner.failure is not None,
        "deadline_delay_seconds": max(0.0, now - owner.drained_at),
        "checkpoint_age_seconds": max(0.0, now - owner.saved_at),
    }
    if processor:
        series = processor.rounds.series
        values["lag_records"] = processor.merge.lag
        values["buffered_bytes"] = processor.merge.size
        values["series"] = len(series)
        values["open_rounds"] = sum(len(each.agenda) for each in series.values())
    for name, value in values.items():
        scrape.add(name, value, partition=str(owner.number))


def _add_sources(scrape: Scrape, service: Service) -> None:
    for health in service.source_health():
        labels = {"kind": health.kind, "source": health.label}
        scrape.add("source_up", health.current is None, **labels)
        for reason in _SOURCE_FAULTS:
            scrape.add("source_faults_total", health.counts[reason], reason=reason, **labels)


def _watched(config: Config, owners: list[PartitionTask]) -> list[Series]:
    held = [owner.processor.rounds.series for owner in owners if owner.processor]
    if names := dict.fromkeys(config.http.series):
        return [series[name] for series in held for name in names if name in series]
    return list(islice((each for series in held for each in series.values()), MOST_SERIES))


def _add_series(scrape: Scrape, series: Series) -> None:
    book, name = series.book, series.name
    scores = regret_report(book.learner)
    scrape.add("series_scored_rounds", scores.scored, series=name)
    scrape.add("series_silent_experts", len(silent_experts(book, scores)), series=name)
    if scores.mean_loss is not None:
        scrape.add("series_loss", scores.mean_loss * scores.scored, series=name)
        scrape.add("series_mean_loss", scores.mean_loss, series=name)
    weighed = (entry for entry in scores.values() if not entry.shadow)
    if nearest := max(weighed, key=_excess, default=None):
        scrape.add("series_regret", nearest.regret, series=name)
        if nearest.bound is not None:
            scrape.add("series_regret_bound", nearest.bound, series=name)
    if book.learner and (ticket := latest_ticket(book)):
        weights = read_merged(book.learner, ticket.slot).weights
        for expert in heapq.nlargest(MOST_EXPERTS, weights, weights.__getitem__):
            scrape.add("expert_weight", weights[expert], series=name, expert=expert)


def _excess(entry: ExpertRegret) -> float:
    return entry.regret - (entry.bound or 0.0)
