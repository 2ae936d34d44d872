"""The charts that the report and the dashboard share, and how long histories are thinned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from mixable.analysis.intervals import Interval
from mixable.analysis.tables.table import Integers
from mixable.api import Matrix, Vector
from mixable.report.canvas import FAINT, INK, OURS, legend, nothing, short_numbers
from mixable.text import counted
from mixable.times import DAY, HOUR

POINTS = 400
_WEIGHT_POINTS = 150
# For ticks that are years, months, days, hours, minutes and seconds apart.
_DATES = {
    "formats": ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%M:%S"],
    "zero_formats": ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%Y %b %d", "%Y %b %d", "%Y %b %d %H:%M"],
}


@dataclass(frozen=True)
class Timeline:
    """Where rounds lie along a chart, in rising order: instants if there is a time zone."""

    places: Integers
    timezone: ZoneInfo | None

    def __getitem__(self, rows: Any) -> Timeline:
        return Timeline(self.places[rows], self.timezone)

    @property
    def x(self) -> Any:
        return self.places.astype("datetime64[us]") if self.timezone else self.places

    def starts(self, most: int) -> Integers:
        """Where each of at most so many stretches starts. Whole days even out the daily cycle."""
        if len(self.places) <= most:
            return np.flatnonzero(np.diff(self.places, prepend=self.places[0] - 1))
        span = int(self.places[-1] - self.places[0])
        step = span // most + 1
        if self.timezone and step > 3 * HOUR:
            step += -step % (7 * DAY if step > 3 * DAY else DAY)
        starts = np.flatnonzero(np.diff((self.places - self.places[0]) // step, prepend=-1))
        # A last stretch of a few hours would show the time of day, so it joins the one before.
        return starts[:-1] if len(starts) > 1 and span % step < step // 2 else starts

    def mark(self, axes: Axes) -> None:
        ticks = 10 if axes.figure.bbox.width > 8 * axes.figure.dpi else 6
        if self.timezone:
            locator: Any = AutoDateLocator
            # Ticks on round days of the month would crowd the 31st against the 1st.
            rounded = not 3 * DAY <= np.ptp(self.places) <= 90 * DAY
            dates = locator(self.timezone, 3, ticks + 1, interval_multiples=rounded)
            formatter: Any = ConciseDateFormatter
            axes.xaxis.set_major_locator(dates)
            axes.xaxis.set_major_formatter(formatter(dates, self.timezone, **_DATES))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True))
            short_numbers(axes.xaxis)
        axes.grid(False, axis="x")


def means(values: NDArray[Any], starts: Integers) -> NDArray[np.float64]:
    """Of each stretch, leaving out NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.where(known, values, 0.0), starts)
        result: NDArray[np.float64] = sums / np.add.reduceat(known, starts, dtype=np.int64)
    return result


def draw_forecast(
    axes: Axes, line: Timeline, outcomes: Vector, centre: Vector | None, bands: Sequence[Interval]
) -> None:
    if not len(outcomes):
        return nothing(axes, "No forecast yet")
    starts = line.starts(POINTS)
    # A line must not bridge a long gap, so an empty point goes into each.
    steps = np.diff(line.places[starts])
    gaps = np.flatnonzero(steps > 6 * np.quantile(steps, 0.9)) + 1 if len(steps) else steps
    x, dot = line[np.insert(starts, gaps, starts[gaps])].x, "o" if len(starts) < 40 else ""

    def thinned(values: Vector) -> Vector:
        return np.insert(means(values, starts), gaps, np.nan)

    entries: list[tuple[str, Any]] = []
    for name, values, colour in (("outcome", outcomes, INK), ("mixable", centre, OURS)):
        if values is not None:
            (drawn,) = axes.plot(x, thinned(values), color=colour, marker=dot, markersize=3)
            entries.append((name, drawn))
    nearest = (min(bands, key=lambda band: abs(band.level - level)) for level in (90, 50) if bands)
    for depth, (level, low, high) in enumerate({band.level: band for band in nearest}.values()):
        ends = thinned(low), thinned(high)
        band = axes.fill_between(x, *ends, color=OURS, alpha=0.14 + 0.1 * depth, linewidth=0)
        entries.append((f"{level:g}% interval", band))
    if len(starts) < len(outcomes):
        axes.set_ylabel(f"means of about {len(outcomes) / len(starts):.0f} rounds")
    _spare_the_wild(axes, *(thinned(v) for v in (outcomes, centre) if v is not None))
    short_numbers(axes.yaxis)
    line.mark(axes)
    legend(axes, entries)


def _spare_the_wild(axes: Axes, *lines: Vector) -> None:
    """One false reading must not flatten the rest, so it runs off the chart."""
    values = np.concatenate(lines)
    if len(values := values[np.isfinite(values)]) >= 100:
        low, high = np.quantile(values, [0.02, 0.98])
        bottom, top = axes.get_ylim()
        if high > low:
            axes.set_ylim(max(bottom, low - 2 * (high - low)), min(top, high + 2 * (high - low)))


def draw_weights(
    axes: Axes, line: Timeline, weights: Matrix, experts: Sequence[str], named: Mapping[str, str]
) -> None:
    """Stacked, negative ones downwards. `named` gives the colours of those shown by name."""
    if not len(weights):
        return nothing(axes, "No forecast yet")
    starts = line.starts(_WEIGHT_POINTS)
    thinned, rows = means(weights, starts), [experts.index(name) for name in named]
    layers = [(name, thinned[:, row], named[name]) for name, row in zip(named, rows, strict=True)]
    others = np.delete(thinned, rows, axis=1)
    if count := int(others.any(axis=0).sum()):
        layers.append((counted(count, "other"), others.sum(axis=1), FAINT))
    names, heights, paints = zip(*layers, strict=True)
    x = line[starts].x
    if len(x) == 1:
        drawn: Any = [axes.plot(x, h, "o", color=paint)[0] for _, h, paint in layers]
    else:
        drawn = axes.stackplot(x, np.maximum(heights, 0), colors=paints, linewidth=0)
        if np.min(heights) < 0:
            axes.stackplot(x, np.minimum(heights, 0), colors=paints, linewidth=0)
            axes.axhline(0, color="white", linewidth=0.8)
        axes.set_xmargin(0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    line.mark(axes)
    legend(axes, list(zip(names, drawn, strict=True)))


def heaviest(weights: Matrix, experts: Sequence[str]) -> list[str]:
    """The experts, by falling mean weight."""
    return [experts[row] for row in np.argsort(-np.abs(weights).sum(axis=0), kind="stable")]
