"""Charts of one series' totals. Each gives None where it has nothing to show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mixable.analysis.measure import share
from mixable.analysis.scoreboard import ORACLES
from mixable.api import Vector
from mixable.report.canvas import FAINT, INK, MUTED, OURS, Drawing, label, legend, short_numbers
from mixable.report.series_view import SeriesView
from mixable.text import counted, figure
from mixable.times import DAY, HOUR

_ROWS, _GROUPS = 14, 48


def spread(view: SeriesView) -> Drawing | None:
    names, awake = view.ranked[:_ROWS], view.awake[view.issued]
    rows = [view.experts.index(name) for name in names]
    if not len(view.issued):
        return None

    def drawing(axes: Axes) -> None:
        for place, (name, row) in enumerate(zip(names, rows, strict=True)):
            if len(own := view.weights[awake[:, row], row]):
                low, first, median, third, high = np.quantile(own, [0.05, 0.25, 0.5, 0.75, 0.95])
                colour = view.colours.get(name, FAINT)
                axes.hlines(place, low, high, color=colour)
                axes.barh(place, third - first, 0.6, first, color=colour)
                axes.vlines(median, place - 0.3, place + 0.3, color=INK, linewidth=1.5)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda weight, _: f"{100 * weight:.4g}%"))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        _name_rows(axes, names)

    return drawing


def mean_loss(view: SeriesView) -> Drawing | None:
    scored = view.scored
    if not len(scored):
        return None
    # Those who did best beside mixable, since a sleeper's own rounds may have been the easy ones.
    behind = np.nansum(scored.expert_losses - scored.merged_losses[:, None], axis=0)
    rounds = scored.awake.sum(axis=0)
    bars = []
    for row in sorted(np.flatnonzero(rounds), key=lambda r: behind[r] / rounds[r])[: _ROWS - 5]:
        name, part = view.experts[row], rounds[row] / len(scored)
        shown = name if part > 0.95 else f"{name} ({share(part)})"
        loss = float(np.nanmean(scored.expert_losses[:, row]))
        bars.append((shown, loss, view.colours.get(name, FAINT)))
    bars.append(("mixable", float(scored.merged_losses.mean()), OURS))
    if scored.can_average:
        bars.append(("plain mean", float(scored.losses(scored.mean).mean()), MUTED))
    oracles = view.result.oracles(view.name, switches=view.switches) if view.oracles else {}
    bars += [(ORACLES[name], o.loss, "#a9c1f5") for name, o in oracles.items() if name != "expert"]
    return lambda axes: _bars(axes, sorted(bars, key=lambda bar: bar[1]))


def contribution(view: SeriesView) -> Drawing | None:
    """The forecast is the plain mean plus each expert's weighted distance from it.

    Each of those steps is priced at the loss's slope half-way, which is exact for the square loss.
    """
    scored = view.scored
    if not (len(scored) and scored.can_average):
        return None
    slopes = scored.scorer.gradients((scored.mean + scored.merged) / 2, scored.outcomes)
    gains = scored.losses(scored.mean) - scored.merged_losses
    finite = np.isfinite(gains) & np.isfinite(slopes).all(axis=1)
    if not finite.any():
        return None
    steps = np.einsum("tnw,tw->tn", scored.mean[:, None] - scored.forecasts, slopes)
    parts = (view.replay.marks.weights[scored.rounds] * scored.awake * steps)[finite].mean(axis=0)
    present = [view.experts.index(name) for name in view.ranked]
    rows = sorted(present, key=lambda row: -abs(parts[row]))
    shown, others = sorted(rows[: _ROWS - 2], key=lambda row: -parts[row]), rows[_ROWS - 2 :]
    bars = [(view.experts[r], parts[r], view.colours.get(view.experts[r], FAINT)) for r in shown]
    if others:
        bars.append((counted(len(others), "other"), parts[others].sum(), FAINT))
    if abs(rest := gains[finite].mean() - parts.sum()) > 1e-6 * np.abs(parts).sum():
        bars.append(("beyond the weights", rest, OURS))
    return lambda axes: _bars(axes, bars)


def _bars(axes: Axes, bars: Sequence[tuple[str, float, str]]) -> None:
    names, values, paints = zip(*bars, strict=True)
    lengths = np.where(np.isfinite(values), values, 0.0)
    axes.barh(range(len(bars)), lengths, 0.68, color=paints)
    for place, (value, length) in enumerate(zip(values, lengths, strict=True)):
        spot, text = (max(length, 0), place), figure(float(value))
        axes.annotate(text, spot, (3, 0), textcoords="offset points", va="center", color=MUTED)
    low, high = min(lengths.min(), 0), max(lengths.max(), 0)
    axes.set_xlim(low, high + (0.22 * (high - low) or 1))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    short_numbers(axes.xaxis)
    _name_rows(axes, names)


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def time_of_day(view: SeriesView) -> Drawing | None:
    if view.table.target_kind != "time":
        return None
    hours = view.replay.events.local[view.scored.rounds] % DAY // (HOUR // 2) / 2
    # Daily targets move by an hour with the clocks, which is no daily cycle.
    if len(np.unique(hours)) < 3:
        return None
    return _loss_by(view, hours, f"hour of the day ({view.replay.timezone.key})")


def lead_time(view: SeriesView) -> Drawing | None:
    table = view.table
    if table.cutoff is None or table.target_kind != table.clock:
        return None
    leads = (table.target - table.due)[view.scored.rounds].astype(np.float64)
    if len(np.unique(leads)) < 2:
        return None
    unit, name = (DAY, "days") if leads.max() > 4 * DAY else (HOUR, "hours")
    unit, name = (unit, name) if table.clock == "time" else (1, "steps")
    if len(np.unique(leads)) > 2 * _GROUPS:
        step = np.ptp(leads) / _GROUPS
        leads = np.round(leads / step) * step
    return _loss_by(view, leads / unit, f"lead time in {name}")


def _loss_by(view: SeriesView, keys: Vector, title: str) -> Drawing:
    places, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    # The 25th hour of one autumn day is no basis for a mean.
    usual = sizes >= np.median(sizes) / 20
    scored, dot = view.scored, "o" if len(places) < 16 else ""

    def drawing(axes: Axes) -> None:
        def curve(losses: Vector, **style: Any) -> Any:
            own = ~np.isnan(losses)
            sums, counts = (np.bincount(group[own], w, len(places)) for w in (losses[own], None))
            return axes.plot(places[usual], (sums / counts)[usual], marker=dot, ms=3, **style)[0]

        entries = [("mixable", curve(scored.merged_losses, color=OURS, linewidth=2.4, zorder=4))]
        for name, colour in list(view.colours.items())[:4]:
            losses = scored.expert_losses[:, view.experts.index(name)]
            entries.append((name, curve(losses, color=colour)))
        axes.set_xlabel(title)
        axes.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 3, 6, 10], integer=True))
        axes.grid(False, axis="x")
        axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
        short_numbers(axes.yaxis)
        legend(axes, entries)

    return drawing


def calibration(view: SeriesView) -> Drawing | None:
    """For classes: how often things happened that were given each probability."""
    scored = view.scored
    if not (len(scored) and view.game.outcome_form == "class"):
        return None
    names = view.table.components or tuple(f"class {k}" for k in range(view.game.width))

    def drawing(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=FAINT, linestyle="--")
        entries = []
        for k, name in enumerate(names[:8]):
            order = np.argsort(scored.merged[:, k])
            groups = np.array_split(order, min(max(len(order) // 30, 1), 12))
            given, seen = (
                [a[g, k].mean() for g in groups] for a in (scored.merged, scored.outcomes)
            )
            entries.append((name, axes.plot(given, seen, marker="o", markersize=4)[0]))
        axes.set(xlabel="probability given", ylabel="how often it happened")
        legend(axes, entries)

    return drawing
