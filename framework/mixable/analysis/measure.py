"""The columns of a scoreboard, which depend on the game."""

import math
from typing import Any

from mixable.text import NOTHING, figure

Summary = dict[str, Any]
Row = tuple[str, ...]


class Measure:
    """Which figures a game's table shows, and the one by which forecasters are compared."""

    def __init__(self, summary: Summary) -> None:
        scores = [summary, *summary["expert_errors"].values()]
        losses = [float(score["loss"]) for score in scores if score["scored"]]
        errors = [score["rmse"] for score in scores if score["rmse"] is not None]
        squared = bool(errors) and all(
            map(math.isclose, losses, (e * e for e in errors), strict=False)
        )
        self.key, self.name = ("rmse", "RMSE") if squared else ("loss", "loss")
        self._columns = [] if squared else ["loss"]
        self._columns += [key for key in ("rmse", "mae", "mape") if summary[key] is not None]
        # A share of a loss that can be negative, as a portfolio's is, would mean nothing.
        self.relative = min(losses, default=0) >= 0
        titles = (key if key == "loss" else key.upper() for key in self._columns)
        self.header = ("coverage", *titles, "gain", "p")

    def gain(self, score: Summary) -> float | None:
        """By how much mixable's figure is below this one, on the same rounds."""
        if score.get(f"mixable_{self.key}") is None:
            return None
        ours, theirs = float(score[f"mixable_{self.key}"]), float(score[self.key])
        if ours == theirs:
            return 0.0
        return (1 - ours / theirs if theirs else -math.inf) if self.relative else theirs - ours

    def gain_text(self, gain: float | None, sign: str = "+") -> str:
        if gain is None:
            return ""
        if not self.relative:
            return f"{gain:{sign}.3g}"
        return f"{gain:{sign}.{2 if abs(gain) < 0.01 else 1}%}" if gain > -100 else "<-9999%"

    def rank(self, score: Summary) -> float:
        return math.inf if (gain := self.gain(score)) is None else gain

    def cells(self, score: Summary) -> Row:
        coverage = NOTHING if score["coverage"] is None else share(score["coverage"])
        figures = (
            _percent(score[key]) if key == "mape" else figure(score[key]) for key in self._columns
        )
        return coverage, *figures, self.gain_text(self.gain(score)), _p_cell(score.get("p_value"))


def _percent(value: float | str | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:.2f}%" if 0.1 <= float(value) < 100 else f"{figure(value)}%"


def share(part: float) -> str:
    """Never rounded to all or to nothing."""
    return ">99%" if 0.99 < part < 1 else "<1%" if 0 < part < 0.01 else f"{part:.0%}"


def p_text(p: float | None) -> str:
    if p is None:
        return "not tested"
    return "p < .001" if p < 0.001 else f"p = {_p_cell(p)}"


def _p_cell(p: float | None) -> str:
    return "" if p is None else "<.001" if p < 0.001 else f"{p:.3f}".removeprefix("0")
