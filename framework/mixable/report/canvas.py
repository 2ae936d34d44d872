"""The look of every chart, and a figure as SVG that can stand inside a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from mixable.text import printable

Drawing = Callable[[Axes], None]

INK, MUTED, FAINT, RULE = "#1b2430", "#5d6877", "#c3cad4", "#e8ebf0"
OURS = "#1f5fe0"
_PALETTE = ("#e8912d", "#2a9d8f", "#d1495b", "#8a63c9", "#7fb445", "#54bde0", "#a9714b", "#e88bc2")
NAMED = len(_PALETTE)
# In inches. A compact chart fills half a desktop's page, or a phone's.
COMPACT, WIDE = (5.2, 3.4), (11.0, 3.1)
_NAME_LENGTH = 24

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0.01,
    "date.converter": "concise",
    "font.size": 9.5,
    "grid.color": RULE,
    "legend.columnspacing": 1.2,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "mixable",
    "text.color": INK,
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.minor.size": 0,
}
# matplotlib's settings are global, and the dashboard draws in threads.
_DRAWING = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser supplies the letters that matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Chart(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_svg_(self) -> str:
        text = io.StringIO()
        with _styled():
            blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            self.savefig(text, format="svg", metadata=blank)
        return text.getvalue()[text.getvalue().index("<svg") :]


def draw(drawing: Drawing, size: tuple[float, float] = COMPACT, title: str = "") -> Chart:
    with _styled():
        chart = Chart(figsize=size, layout="constrained")
        axes = chart.add_subplot()
        drawing(axes)
        axes.set_title(title, loc="left", fontweight="bold")
        # Ticks take their style when they are made, which is otherwise only once they are shown.
        if title:
            chart.draw_without_rendering()
    return chart


def inline(drawing: Drawing, size: tuple[float, float] = COMPACT) -> Markup:
    """matplotlib escapes all text. Its group ids would repeat from chart to chart."""
    return Markup(re.sub(r'<g id="[^"]*"', "<g", draw(drawing, size)._repr_svg_()))


def colours(names: Sequence[str]) -> dict[str, str]:
    """A colour each for the first few. The rest are drawn alike."""
    return dict(zip(names, _PALETTE, strict=False))


def label(name: str) -> str:
    """Names of one family differ at their ends, so a long one loses its middle."""
    name, half = printable(name), _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def legend(axes: Axes, entries: Sequence[tuple[str, Any]]) -> None:
    labels = [label(name) for name, _ in entries]
    figure: Any = axes.figure
    fitting = int(figure.get_figwidth() * 13 / (max(map(len, labels), default=0) + 6))
    figure.legend(
        [artist for _, artist in entries],
        labels,
        loc="outside lower left",
        ncols=max(min(fitting, len(labels)), 1),
    )


def short_numbers(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))


_SUFFIXES: Mapping[str, float] = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}


def _short(value: float) -> str:
    for suffix, unit in _SUFFIXES.items():
        if unit <= abs(value) < 1000 * unit:
            return f"{value / unit:.6g}{suffix}".replace("-", "−")
    return f"{value:.6g}".replace("-", "−")


def nothing(axes: Axes, why: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, why, ha="center", va="center", color=MUTED, transform=axes.transAxes)
