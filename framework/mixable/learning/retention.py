"""Which rounds and experts one series keeps, and for how long."""

import msgspec

from mixable.api.aggregator import Count
from mixable.times import Duration, duration


class Retention(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    # How long a round takes outcomes and revisions: a time after its target, or later rounds.
    expire: Duration = "30d"
    expire_rounds: Count = 10_000
    # How long an expert may sleep before it leaves: a time, or rounds where targets are ids.
    retire: Duration = "400d"
    retire_rounds: Count = 100_000
    max_experts: Count = 2_000
    # Where targets are times, a round also expires after this many later ones.
    max_open_rounds: Count = 100_000

    # These experts are scored and given no weight. One who had weight before leaves.
    shadow: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        duration(self.expire, "expire")
        duration(self.retire, "retire")

    def later_rounds(self, timed: bool) -> int:
        return self.max_open_rounds if timed else self.expire_rounds
