"""The one form in which every file and data frame reaches the backtest and `send`."""

from dataclasses import dataclass, field
from typing import Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Scale = Literal["time", "integer"]


@dataclass(frozen=True)
class Outcomes:
    """Every report of an outcome. A later report for one series and target is a revision."""

    # The index of one round, any one, that has the report's series and target.
    round: Integers
    # [reports, width], all finite.
    value: Floats
    # On the table's `clock` scale.
    available_at: Integers


@dataclass(frozen=True)
class ResultForm:
    """How merged forecasts are written, which follows how the experts' came in."""

    # What follows "mixable" in each component's column, such as "-lo-90". Empty for one column.
    suffixes: tuple[str, ...] = ()
    # For hubverse input, its output type and the id of each component.
    output_type: str | None = None
    output_type_ids: tuple[Any, ...] = ()
    # For hubverse input, its columns in order.
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """Distinct rounds, in the order in which the input first names them, and their outcomes."""

    # Sorted, as are `series_names` and `target_names`.
    experts: tuple[str, ...]
    series_names: tuple[str, ...]
    # Per round, an index into `series_names`.
    series: Integers
    target_kind: Scale | Literal["text"]
    # Per round: an instant, the integer itself, or an index into `target_names`.
    target: Integers
    target_names: tuple[str, ...]
    # The scale of `cutoff`, `due` and `available_at`.
    clock: Scale
    # Per round, with NO_TIME where there is none. None when no round has one.
    cutoff: Integers | None
    # Per round, when its forecast is made: its cutoff, or else its target's place on the clock.
    due: Integers
    # [rounds, experts, width], in any memory order. NaN throughout where an expert sleeps.
    forecasts: Floats
    # [rounds, experts] in [0, 1], or None when all are 1.
    confidence: Floats | None
    outcomes: Outcomes
    # One row per round: the input's own columns, to which the merged forecast is added.
    rows: nw.DataFrame[Any]
    # Per round, its row's number as the user sees it, for messages.
    row_numbers: Integers
    # The label of each of a vector value's entries, such as quantile levels. Empty for numbers.
    components: tuple[str, ...] = ()
    features: dict[str, Floats] = field(default_factory=dict)
    # What the user should know about how the input was read.
    remarks: tuple[str, ...] = ()
    result_form: ResultForm = ResultForm()
    # Whether the input gave dates alone, so that `send` can spell them the same way.
    targets_are_dates: bool = False
    cutoffs_are_dates: bool = False
