"""Charts of how one series went over time. Each gives None where it has nothing to show."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator

from mixable.api import Matrix, Vector
from mixable.report.canvas import (
    FAINT,
    INK,
    MUTED,
    OURS,
    RULE,
    Drawing,
    label,
    legend,
    short_numbers,
)
from mixable.report.series_view import SeriesView
from mixable.report.timeline import Timeline, draw_forecast, draw_weights, means
from mixable.text import counted

_RECENT, _CURVE_POINTS, _MOST_CURVES, _MOST_SLEEPERS = 240, 150, 80, 40


def forecast(view: SeriesView, last: int | None = None) -> Drawing | None:
    if view.game.outcome_form != "number":
        return None
    rounds, line = view.latest
    if last:
        rounds, line = rounds[-last:], line[-last:]
    centre, bands = view.forecast(rounds)
    if centre is None and not bands:
        return None
    return lambda axes: draw_forecast(axes, line, view.outcomes[rounds], centre, bands)


def recent(view: SeriesView) -> Drawing | None:
    count = len(view.latest[0])
    return forecast(view, min(_RECENT, count // 4)) if count > _RECENT else None


def weights(view: SeriesView) -> Drawing | None:
    line = view.when(view.issued)
    return lambda axes: draw_weights(axes, line, view.weights, view.experts, view.colours)


def regret(view: SeriesView) -> Drawing | None:
    readings = {done: report for done, report in view.readings.items() if done and report.scored}
    if not readings:
        return None
    line = view.when(view.order[np.array(list(readings)) - 1])

    def column(name: str, field: str) -> Vector:
        entries = (getattr(report.get(name), field, None) for report in readings.values())
        return np.array(list(entries), np.float64)

    def drawing(axes: Axes) -> None:
        entries = _expert_curves(axes, view, line, lambda name: column(name, "regret"))
        regrets, bounds = (
            np.array([column(name, field) for name in view.colours])
            for field in ("regret", "bound")
        )
        if np.isfinite(bounds).any():
            for bound, colour in zip(bounds, view.colours.values(), strict=True):
                axes.plot(line.x, bound, color=colour, linestyle=(0, (3, 2)), linewidth=0.9)
            entries.append(("its bound", Line2D([], [], color=MUTED, linestyle=(0, (3, 2)))))
        axes.axhline(0, color=INK, linewidth=0.7)
        # Bounds and regrets can lie powers of ten apart, on both sides of zero.
        sizes = np.abs(np.concatenate([regrets, bounds]))
        sizes = np.where(np.isfinite(sizes), sizes, 0).max(axis=1)
        if len(sizes := sizes[sizes > 0]) and sizes.max() > 20 * sizes.min():
            linear = 10 ** np.floor(np.log10(max(sizes.min(), sizes.max() / 1e4)))
            axes.set_yscale("symlog", linthresh=linear)
            powers = linear * 10.0 ** np.arange(np.log10(sizes.max() / linear) + 1)
            axes.yaxis.set_major_locator(FixedLocator([*-powers[::-1], 0, *powers]))
            axes.set_ylabel("logarithmic away from 0")
        _finish(axes, line, entries)

    return drawing


def running_loss(view: SeriesView) -> Drawing | None:
    scored = view.scored

    def running_mean(losses: Matrix) -> Matrix:
        means: Matrix = np.nancumsum(losses, axis=0) / np.cumsum(~np.isnan(losses), axis=0)
        return means

    def drawing(axes: Axes) -> None:
        losses = _both(scored.expert_losses, scored.merged_losses)
        curves = _running(axes, view, running_mean(losses))
        # The first few rounds swing widely, and would squeeze the rest.
        settled = curves[len(curves) // 10 :]
        if len(finite := settled[np.isfinite(settled)]):
            low, high = finite.min(), finite.max()
            if low > 0:
                high = min(high, 6 * settled[:, -1].max())
            if low < high:
                axes.set_ylim(low - (high - low) / 20, high + (high - low) / 20)

    return drawing if len(scored) else None


def residuals(view: SeriesView) -> Drawing | None:
    scored = view.scored
    if not (len(scored) and scored.has_errors):
        return None
    forecasts = np.where(scored.awake, scored.forecasts[:, :, 0], np.nan)
    totals = np.nancumsum(scored.outcomes - _both(forecasts, scored.merged[:, 0]), axis=0)

    def drawing(axes: Axes) -> None:
        _running(axes, view, totals)

    return drawing


def _both(experts: Matrix, ours: Vector) -> Matrix:
    return np.column_stack([experts, ours])


def _running(axes: Axes, view: SeriesView, totals: Matrix) -> Matrix:
    """Draw a column for each expert and a last one for mixable. Return the named ones' points."""
    line = view.when(view.scored.rounds)
    ends = np.append(line.starts(_CURVE_POINTS)[1:], len(totals)) - 1
    line, totals = line[ends], totals[ends]
    entries = _expert_curves(axes, view, line, lambda name: totals[:, view.experts.index(name)])
    (ours,) = axes.plot(line.x, totals[:, -1], color=OURS, linewidth=2.4, zorder=4)
    _finish(axes, line, [("mixable", ours), *entries])
    named: Matrix = totals[:, [*map(view.experts.index, view.colours), -1]]
    return named


def _expert_curves(
    axes: Axes, view: SeriesView, line: Timeline, curve: Callable[[str], Vector]
) -> list[tuple[str, Any]]:
    """Only the named experts set the scale."""
    entries: list[tuple[str, Any]] = [
        (name, axes.plot(line.x, curve(name), color=colour, zorder=3)[0])
        for name, colour in view.colours.items()
    ]
    others = view.ranked[len(entries) : _MOST_CURVES]
    for name in others:
        faint = Line2D(line.x[::2], curve(name)[::2], color=FAINT, linewidth=0.6)
        axes.add_artist(faint)
    return entries + ([(counted(len(others), "other"), faint)] if others else [])


def _finish(axes: Axes, line: Timeline, entries: list[tuple[str, Any]]) -> None:
    short_numbers(axes.yaxis)
    line.mark(axes)
    legend(axes, entries)


def asleep(view: SeriesView) -> Drawing | None:
    awake = view.awake[view.order]
    sleepers = [name for name in view.ranked if not awake[:, view.experts.index(name)].all()]
    if not (sleepers := sleepers[:_MOST_SLEEPERS]):
        return None
    line = view.when(view.order)
    starts = line.starts(200)
    shares = means(~awake[:, [view.experts.index(name) for name in sleepers]], starts).T
    step = max(int(np.median(np.diff(line.places[starts]))), 1) if len(starts) > 1 else 1
    edges = Timeline(np.append(line.places[starts], line.places[starts[-1]] + step), line.timezone)

    def drawing(axes: Axes) -> None:
        figure: Any = axes.figure
        figure.set_figheight(max(2.2, 0.8 + 0.19 * len(sleepers)))
        shades = LinearSegmentedColormap.from_list("asleep", [RULE, INK])
        # One missed hour in a week must still show.
        visible = np.where(shares > 0, 0.2 + 0.8 * shares, 0)
        rows = np.arange(len(sleepers) + 1) - 0.5
        axes.grid(False)
        axes.pcolormesh(edges.x, rows, visible, cmap=shades, vmin=0, vmax=1, rasterized=True)
        axes.hlines(rows, edges.x[0], edges.x[-1], color="white", linewidth=2.5)
        axes.set_yticks(range(len(sleepers)), [label(name) for name in sleepers])
        axes.set_ylim(rows[-1], rows[0])
        line.mark(axes)

    return drawing
