"""The pages of the live dashboard, as pure functions of what the log says."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from markupsafe import Markup

from mixable.analysis.intervals import centre_and_intervals
from mixable.api import make_game
from mixable.report.canvas import FAINT, colours
from mixable.report.pages import Card, card, render
from mixable.report.timeline import Timeline, draw_forecast, draw_weights, heaviest
from mixable.text import NOTHING, figure
from mixable.times import as_datetime, zone
lazy from mixable.config import Config
lazy from mixable.service.monitoring.status import History, PastRound, SeriesStatus, Status

_CHARTED_TARGETS, _LISTED_ROUNDS, _LISTED_EXPERTS = 240, 48, 200
_INSTANT = re.compile(r"^(\d{4}-\d\d-\d\d)T(\d\d:\d\d(?::\d\d)??)(?::00)?(?:\.\d+)?Z$")


def overview_page(status: Status, query: str = "") -> str:
    counts = status.counts
    missed = counts.get("fallback", 0) + counts.get("no-forecast", 0)
    tiles = [
        ("Series", figure(status.series_count), f"{status.open_rounds:,} rounds open"),
        ("Merged forecasts", figure(counts.get("merged", 0)), f"{missed:,} with nobody awake"),
        ("Lag", figure(status.lag), "records not yet applied"),
        ("Rejected records", figure(sum(status.rejected.values())), _tally(status.rejected)),
        ("Late forecasts", figure(counts.get("late", 0)), "came after the cutoff"),
    ]
    helpers = {"leaders": _leaders, "when": _when}
    return _page("overview.html", status=status, query=query, tiles=tiles, **helpers)


@np.errstate(all="ignore")
def series_page(history: History, config: Config) -> str:
    if (series := history.series) is None:
        return _page("series.html", name=config.name, series=None)
    timezone = zone(config.timezone) if history.kind == "time" else None
    rounds = history.rounds
    experts = sorted({name for past in rounds for name in past.weights})
    weights = np.array([[past.weights.get(name, 0.0) for name in experts] for past in rounds])
    # In the order of their names, so that experts keep their colours as the weights move.
    named = colours(sorted(colours(heaviest(weights, experts)))) if rounds else {}
    return _page(
        "series.html",
        name=config.name,
        series=series,
        tiles=_series_tiles(series, rounds, timezone),
        cards=_cards(history, config, timezone, weights, experts, named) if rounds else [],
        experts=_expert_rows(series, rounds, named),
        rounds=[_round_row(past, timezone) for past in rounds[: -_LISTED_ROUNDS - 1 : -1]],
    )


def _page(template: str, **context: Any) -> str:
    script = render("refresh.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return render(template, script=Markup(script), digest=digest, value=_value, **context)


def _cards(
    history: History,
    config: Config,
    timezone: ZoneInfo | None,
    weights: np.ndarray,
    experts: list[str],
    named: Mapping[str, str],
) -> list[Card]:
    rounds = history.rounds
    targets = range(len(rounds)) if history.kind == "text" else [past.target for past in rounds]
    places, last = np.unique(np.array(targets, np.int64)[::-1], return_index=True)
    rows, line = len(rounds) - 1 - last, Timeline(places, timezone)
    cards = [
        card(
            "Weights over time",
            "Whom the merge listened to.",
            lambda axes: draw_weights(axes, line, weights[rows], experts, named),
        )
    ]
    shown = [rounds[row] for row in rows[-_CHARTED_TARGETS:]]
    merged = np.array([past.value for past in shown]).reshape(len(shown), -1)
    game = make_game(config.game).bound(merged.shape[1])
    extras = {name: np.array([past.extras[name] for past in shown]) for name in shown[0].extras}
    centre, bands = centre_and_intervals(game, merged, extras)
    if game.outcome_form == "number" and (centre is not None or bands):
        outcomes = np.array([np.ravel(past.outcome)[0] for past in shown], np.float64)
        recent = line[-_CHARTED_TARGETS:]
        forecast = card(
            "Forecast and outcome",
            "The last forecast of each of the latest targets.",
            lambda axes: draw_forecast(axes, recent, outcomes, centre, bands),
            wide=True,
        )
        cards.insert(0, forecast)
    return cards


def _series_tiles(
    series: SeriesStatus, rounds: Sequence[PastRound], timezone: ZoneInfo | None
) -> list[tuple[str, str, str]]:
    settled = [past for past in rounds if past.outcome is not None]

    def latest(title: str, among: Sequence[PastRound], field: str) -> tuple[str, str, str]:
        if not among:
            return title, NOTHING, "none yet"
        return title, _value(getattr(among[-1], field)), _target(among[-1], timezone)

    return [
        latest("Latest forecast", rounds, "value"),
        latest("Latest outcome", settled, "outcome"),
        ("Mean loss", figure(series.regret.mean_loss), f"{series.regret.scored:,} rounds scored"),
        ("Awaiting an outcome", figure(series.waiting), f"{series.open_rounds:,} rounds open"),
        ("Silent experts", figure(len(series.silent)), "in the latest round"),
    ]


def _expert_rows(
    series: SeriesStatus, rounds: Sequence[PastRound], named: Mapping[str, str]
) -> list[dict[str, Any]]:
    ranked = sorted(series.regret, key=lambda name: -abs(series.weights.get(name, 0.0)))
    return [
        {
            "name": name,
            "colour": named.get(name, FAINT),
            "weight": series.weights.get(name, 0.0),
            "latest": rounds[-1].forecasts.get(name) if rounds else None,
            "scores": series.regret[name],
        }
        for name in ranked[:_LISTED_EXPERTS]
    ]


def _round_row(past: PastRound, timezone: ZoneInfo | None) -> tuple[str, ...]:
    forecasts = _value(past.value), _value(past.outcome)
    return _target(past, timezone), *forecasts, figure(len(past.forecasts))


def _target(past: PastRound, timezone: ZoneInfo | None) -> str:
    if timezone is None:
        return str(past.target)
    return as_datetime(int(past.target)).astimezone(timezone).strftime("%Y-%m-%d %H:%M %Z")


def _when(moment: int | str | None) -> str:
    """An instant to the second, and any other target as it is."""
    return NOTHING if moment is None else _INSTANT.sub(r"\1 \2 UTC", str(moment))


def _value(value: float | Sequence[float] | None) -> str:
    """A long vector shows its first, middle and last entries."""
    if not isinstance(value, Sequence):
        return figure(value)
    if len(value) > 3:
        return " … ".join(figure(value[place]) for place in (0, len(value) // 2, -1))
    return ", ".join(map(figure, value))


def _leaders(weights: Mapping[str, float]) -> str:
    first = sorted(weights.items(), key=lambda item: -item[1])[:3]
    return ", ".join(f"{name} {weight:.0%}" for name, weight in first)


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
