"""The `[rounds]` section of a configuration."""

from mixable.api import Count
from mixable.learning.retention import Retention
from mixable.times import Duration, duration


class RoundSettings(Retention, frozen=True, kw_only=True):
    # A round with no cutoff ahead of it closes this long after it opens.
    wait: Duration = "30s"
    # A round closes early once all of these have answered.
    experts: tuple[str, ...] = ()
    # What a requested round publishes when nobody is awake: a value, or "last-outcome".
    fallback: float | tuple[float, ...] | str | None = None
    # Per partition.
    max_series: Count = 1_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        duration(self.wait, "wait")
        if isinstance(self.fallback, str) and self.fallback != "last-outcome":
            raise ValueError(f'fallback: {self.fallback!r} is neither a value nor "last-outcome"')
