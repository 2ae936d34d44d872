"""A summary in tables and sentences, the same in a terminal, a notebook and the report."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mixable.analysis.measure import Measure, Row, Summary, p_text
from mixable.text import aligned, counted, figure, printable

_SIGNIFICANT = 0.05
_MOST_EXPERTS, _MOST_SERIES = 100, 20
ORACLES = {
    "expert": "best expert",
    "convex": "best convex",
    "linear": "best linear",
    "shifting": "best shifting",
}


@dataclass(frozen=True)
class Scoreboard:
    # What was run, on what.
    heading: list[str]
    header: Row
    # Under the titles "Merged", "Experts" and "In hindsight".
    groups: dict[str, list[Row]]
    # With several series, a header and then a row for each.
    series: list[Row]
    findings: list[str]
    notes: list[str]

    def __str__(self) -> str:
        rows = [row for group in self.groups.values() for row in (*group, ())]
        series = [*aligned(self.series), ""] if self.series else []
        lines = [*self.heading, "", *aligned([self.header, *rows]), *series, *self.findings]
        return "\n".join(map(printable, [*lines, "", *self.notes])).rstrip()


def scoreboard(summary: Summary) -> Scoreboard:
    measure = Measure(summary)
    regrets = total_regrets(summary["regret"].values())
    experts = sorted(summary["expert_errors"].items(), key=lambda item: measure.rank(item[1]))
    merged = [("mixable", summary | {"coverage": 1.0 if summary["scored"] else None})]
    merged += summary["rivals"].items()
    merged += [("plain mean", summary["plain_mean"])] if summary["plain_mean"] else []
    hindsight = [(oracle_label(*item), item[1]) for item in summary["oracles"].items()]

    def rows(scores: list[tuple[str, Summary]], *, regret: bool = False) -> list[Row]:
        return [
            (name, *measure.cells(score), *_beside(regrets.get(name) if regret else None))
            for name, score in scores
        ]

    groups = {
        "Merged": rows(merged),
        "Experts": rows(experts[:_MOST_EXPERTS], regret=True),
        "In hindsight": rows(hindsight),
    }
    return Scoreboard(
        heading=list(_heading(summary)),
        header=("", *measure.header, "regret", "bound"),
        groups={title: group for title, group in groups.items() if group},
        series=list(_series_rows(summary["regret"])) if summary["series"] > 1 else [],
        findings=list(_findings(summary, measure)),
        notes=list(dict.fromkeys(_notes(summary, measure))),
    )


def oracle_label(name: str, score: Summary) -> str:
    return ORACLES[name] + ("" if score["exact"] else " ~")


def total_regrets(reports: Iterable[Summary]) -> dict[str, Summary]:
    """Each expert's regret and bound, summed over the series."""
    totals: dict[str, Summary] = {}
    for report in reports:
        for name, entry in report["experts"].items():
            total = totals.setdefault(
                name, {"regret": 0.0, "bound": 0.0, "shadow": entry["shadow"]}
            )
            # As in the ledger, an expert who was ever ruined is infinitely far behind.
            parts = total["regret"], float(entry["regret"])
            total["regret"] = -math.inf if -math.inf in parts else sum(parts)
            bounded = total["bound"] is not None and entry["bound"] is not None
            total["bound"] = total["bound"] + float(entry["bound"]) if bounded else None
    return totals


def _beside(entry: Summary | None) -> Row:
    if entry is None:
        return "", ""
    unbounded = "shadow" if entry["shadow"] else "none"
    return figure(entry["regret"]), figure(unbounded if entry["bound"] is None else entry["bound"])


def _largest(regrets: dict[str, Summary]) -> tuple[str, Summary]:
    return max(regrets.items(), key=lambda item: (not item[1]["shadow"], float(item[1]["regret"])))


def _series_rows(reports: dict[str, Summary]) -> Iterator[Row]:
    yield "series", "scored", "mean loss", "largest regret", "bound", "to expert"
    for name, report in list(reports.items())[:_MOST_SERIES]:
        expert, entry = _largest(report["experts"]) if report["experts"] else ("", None)
        yield name, figure(report["scored"]), figure(report["mean_loss"]), *_beside(entry), expert


def _heading(summary: Summary) -> Iterator[str]:
    yield (
        f"{summary['aggregator']['name']} on the game {summary['game']['name']}: "
        f"{counted(len(summary['experts']), 'expert')}, {counted(summary['series'], 'series')}, "
        f"{counted(summary['rounds'], 'round')}, {summary['scored']:,} scored"
    )
    spans = {"lead time": summary["lead_time"], "outcome delay": summary["outcome_delay"]}
    if stated := [f"{name} {span}" for name, span in spans.items() if span]:
        yield ", ".join(stated)


def _findings(summary: Summary, measure: Measure) -> Iterator[str]:
    rivals = {"the plain mean": summary["plain_mean"], **summary["rivals"]}
    if best := summary["best_expert"]:
        rivals = {f"the best expert, {best}": summary["expert_errors"][best], **rivals}
    for name, score in rivals.items():
        if score and (gain := measure.gain(score)) is not None:
            size = f"{measure.gain_text(abs(gain), '-')} {'lower' if gain > 0 else 'higher'}"
            if (p := score["p_value"]) is None:
                verdict = "which cannot be tested on these rounds"
            else:
                verdict = "significant" if p < _SIGNIFICANT else "which could be chance"
                verdict += f" ({p_text(p)})"
            lead = f"{size}, {verdict}" if gain else "the same"
            yield f"Against {name}: {measure.name} is {lead}."
    for label, rival in summary["rivals"].items():
        if regrets := total_regrets(rival["regret"].values()):
            expert, entry = _largest(regrets)
            regret, bound = _beside(entry)
            yield f"{label}'s largest regret is {regret}, to {expert}; its bound is {bound}."
    intervals = summary["intervals"]
    for level in [level for level in intervals if level in ("90", "50")] or list(intervals)[:2]:
        yield f"The {level}% interval held {intervals[level]['coverage']:.1%} of the outcomes."


def _notes(summary: Summary, measure: Measure) -> Iterator[str]:
    yield f"gain: how much lower mixable's {measure.name} is on those rounds. p: Diebold-Mariano."
    scores, best = summary["expert_errors"], summary["best_expert"]
    if best and min(map(measure.rank, scores.values())) < measure.rank(scores[best]):
        yield "The best expert is chosen from those who forecast nearly every round."
    oracles = summary["oracles"]
    if "shifting" in oracles:
        switches = counted(summary["switches"], "time")
        yield f"best shifting: follows one expert at a time, and may switch {switches}."
    if not all(oracle["exact"] for oracle in oracles.values()):
        yield "~: approximate, as when experts sleep."
    if summary["series"] > 1:
        yield "An expert's regret and bound are summed over the series."
    if summary["series"] > _MOST_SERIES or len(summary["experts"]) > _MOST_EXPERTS:
        yield f"Only {_MOST_SERIES} series and {_MOST_EXPERTS} experts are listed; --json has all."
    left = {
        "with no outcome in time": summary["unscored"],
        "with nobody awake": summary["nobody_awake"],
        "known before their cutoff": summary["known_before_cutoff"],
    }
    if reasons := [f"{count:,} {reason}" for reason, count in left.items() if count]:
        yield f"Rounds not scored: {', '.join(reasons)}."
    if counts := [f"{n:,} {name.replace('_', ' ')}" for name, n in summary["counts"].items() if n]:
        yield f"Counted: {', '.join(counts)}."
    for report in summary["regret"].values():
        if report["factor"] != 1:
            yield f"Regret is mixable's loss less {report['factor']:.5g} times the expert's."
    for remark in [*summary["remarks"], *(r["remark"] for r in summary["regret"].values())]:
        if remark:
            yield remark
