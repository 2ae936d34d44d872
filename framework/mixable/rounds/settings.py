"""The `[rounds]` section of a configuration."""

from typing import Annotated

import msgspec

from mixable.times import Duration, duration

Positive = Annotated[int, msgspec.Meta(ge=1)]


class RoundSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """When rounds close, how long they are kept, and how many there may be."""

    # A round with no cutoff ahead of it closes this long after it opens.
    wait: Duration = "30s"
    # A round closes early once all of these have answered.
    experts: tuple[str, ...] = ()
    # What a requested round publishes when nobody is awake: a value, or "last-outcome".
    fallback: float | tuple[float, ...] | str | None = None
    # How long a round takes outcomes and revisions: a time after its target, or later rounds.
    expire: Duration = "30d"
    expire_rounds: Positive = 10_000
    # How long an expert may sleep before it leaves: a time, or rounds where targets are ids.
    retire: Duration = "400d"
    retire_rounds: Positive = 100_000
    # Per series.
    max_experts: Positive = 2_000
    max_open_rounds: Positive = 100_000

    def __post_init__(self) -> None:
        for setting in ("wait", "expire", "retire"):
            duration(getattr(self, setting), setting)
        if isinstance(self.fallback, str) and self.fallback != "last-outcome":
            raise ValueError(f'fallback: {self.fallback!r} is neither a value nor "last-outcome"')
