"""The recent past of one series, laid out on the local clock so that a day is a fixed stride."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mixable.times import DAY, HOUR, MINUTE

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

DEMAND, OPERATOR, TEMPERATURE = range(3)
FINEST_STEP = 5 * MINUTE
# Two years, and the weeks before them that their lags reach into.
KEPT_DAYS = 770
_LARGEST = 1e30


@dataclass
class History:
    """One row for each of demand, the operator's forecast and temperature; NaN where unknown.

    The step starts at an hour and shrinks to fit the times that come. The two passes through a
    repeated hour share their cells.
    """

    start: int = 0
    step: int = HOUR
    # Single precision halves what is saved, and is finer than any meter.
    values: NDArray[np.float32] = field(default_factory=lambda: np.empty((3, 0), np.float32))

    @property
    def per_day(self) -> int:
        return DAY // self.step

    def write(self, row: int, clocks: Integers, values: Floats) -> None:
        """`clocks` are local clock readings, all multiples of FINEST_STEP."""
        if len(clocks):
            self._cover(clocks)
            cells = self.cells(clocks)
            kept = cells >= 0
            self.values[row, cells[kept]] = np.where(abs(values) < _LARGEST, values, np.nan)[kept]

    def latest(self) -> int | None:
        """The clock reading of the last known demand."""
        known = np.flatnonzero(np.isfinite(self.values[DEMAND]))
        return self.start + int(known[-1]) * self.step if len(known) else None

    def cells(self, clocks: Integers) -> Integers:
        """Negative for what has been forgotten."""
        return (clocks - self.start) // self.step

    def _cover(self, clocks: Integers) -> None:
        """Make room for these times, in whole days, and forget what is then too old."""
        start, end = int(clocks.min()) // DAY * DAY, (int(clocks.max()) // DAY + 1) * DAY
        old_end = self.start + self.values.shape[1] * self.step
        if self.values.size:
            start, end = min(start, self.start), max(end, old_end)
        start = max(start, end - KEPT_DAYS * DAY)
        step = math.gcd(self.step, int(np.gcd.reduce(clocks)))
        if (start, end, step) == (self.start, old_end, self.step):
            return
        values = np.full((3, (end - start) // step), np.nan, np.float32)
        kept = self.values[:, max(start - self.start, 0) // self.step :]
        first, stride = max(self.start - start, 0) // step, self.step // step
        values[:, first::stride][:, : kept.shape[1]] = kept
        self.start, self.step, self.values = start, step, values
