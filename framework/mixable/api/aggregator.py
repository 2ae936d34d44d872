"""The contract for an aggregator: a rule that merges the experts' forecasts and learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from mixable.api.component import Component
from mixable.api.fields import Constant, Member, Note
from mixable.api.game import Game
from mixable.api.marks import Matrix, Vector, kernel
from mixable.errors import ConfigError
from mixable.times import Duration

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e100)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]


class When(NamedTuple):
    """Where a round lies: in microseconds if `timed`, and otherwise in steps."""

    timed: bool
    # Since 1970 UTC. An integer target is itself, and a text target counts the rounds so far.
    target: float
    # From the cutoff to the target, or 0 with no cutoff.
    lead: float
    # The target on the local clock.
    local: float


class Advice(NamedTuple):
    """One round as a rule sees it, when it predicts and again when it learns."""

    # [experts, width]. A sleeper's row is finite and meaningless.
    forecasts: Matrix
    # In [0, 1], and 0 for an expert who is asleep or absent. Somebody is awake.
    confidence: Vector
    when: When
    # What the round counts for as it is learnt: 1, less its discounting and averaging in a pack.
    weight: float


@dataclass(frozen=True)
class Guarantee:
    """What a rule promises about its regret to each expert, on the rounds it has learnt."""

    # None means no guarantee.
    bounds: Vector | None
    # Why there is none, or what the reader should know about it.
    remark: str = ""
    # The regrets and their bounds in other losses than the game's.
    others: Mapping[str, tuple[Vector, Vector]] = field(default_factory=dict)


class Aggregator(Component, kw_only=True):
    """A rule for one series. Only `predict` is required.

    By default the engine keeps a pool of copies of the rule, so that each has the outcome of
    one round before it predicts the next. Experts are rows; `join` and `leave` say which count.
    """

    # Prior masses by name, 1 for the rest. The experts named here are present from the start.
    priors: dict[str, Positive] = msgspec.field(default_factory=dict)
    # For overlapping rounds: a pool of copies, one copy with smaller steps, or one copy as it is.
    delays: Literal["pool", "damped", "eager"] = "pool"
    max_delay: Count | None = None
    # For rounds that share a cutoff: a copy each, or one copy for the whole pack.
    packs: Literal["pool", "max", "incremental", "current"] = "pool"
    max_pack: Count | None = None
    # The past fades by this factor in each round, or by half in this time (for ids, steps).
    discount: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    half_life: Duration | None = None
    revisions: Literal["correct", "ignore"] = "correct"

    # Which of "priors", "packs", "damped" and "discount" the rule honours. The rest are refused.
    supports: ClassVar[frozenset[str]] = frozenset()

    game = Member(Game)
    width = Constant(int)
    # Regret is the rule's loss less this many times the expert's.
    factor = Constant(float, 1.0)
    # Whether the bound rests on every outcome being in the game's range.
    needs_range = Constant(bool, False)
    # Whether the bound holds for one copy under any delays, so that no pool is needed.
    handles_delays = Constant(bool, False)
    # Whether to publish how far the forecast lies from the weighted sum of the experts'.
    corrects = Constant(bool, False)

    weights = Note("experts")
    forecast = Note("width")
    # Further results, such as the ends of an interval, named by `extra_names`.
    extras = Note("extra_names")

    if TYPE_CHECKING:
        experts: tuple[str, ...] = ()
    extra_names = ()  # type: tuple[str, ...]

    def for_game(self, game: Game) -> Aggregator:
        """The rule to run for this game. A preset returns another rule."""
        return self

    def bound(self, game: Game, experts: tuple[str, ...]) -> Aggregator:
        """This rule, set up for a bound game and a row for each of `experts`."""
        return self.for_game(game).laid_out(game=game, experts=experts, width=game.width)

    def refuse(self, problem: str) -> ConfigError:
        return ConfigError(f"aggregator {self.name or type(self).__name__}: {problem}")

    def protocol(self) -> dict[str, Any]:
        """The options that every rule has, for a preset to pass on."""
        return {option: getattr(self, option) for option in Aggregator.__struct_fields__}

    @kernel
    def predict(self, advice: Advice) -> None:
        """Write `self.weights` and `self.forecast`."""
        raise NotImplementedError("an aggregator needs a method `predict`")

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        """Learn a round's first outcome. Return False to leave the round out of the regret."""
        return True

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        """Put one outcome in place of another, or return False. A withdrawn one is empty."""
        return False

    @kernel
    def start(self) -> None:
        """Finish a fresh state, whose fields hold their `start` values."""

    @kernel
    def join(self, expert: int, prior: float) -> None:
        """Admit an expert. Its row holds start values, or what `leave` left in it."""

    @kernel
    def leave(self, expert: int) -> None:
        """Forget an expert, whose row may then be dropped or used again."""

    @kernel
    def fade(self, discount: float) -> None:
        """Multiply the past by `discount`."""

    @kernel
    def open_pack(self, size: int) -> int:
        """Get ready for a pack of at least `size` rounds, and return how many it may hold."""
        return 1

    @kernel
    def close_pack(self) -> None:
        """The pack has been learnt or has expired. Called only if `packs` is supported."""

    def guarantee(self) -> Guarantee:
        return Guarantee(None, "this rule states no bound")

    def group_bound(self, group: NDArray[np.bool_]) -> float | None:
        """A bound on the prior-weighted mean of the regrets to a group of experts, if any."""
        return None

    def counts(self) -> Mapping[str, float]:
        """Things worth showing that the rule has counted, such as screened values."""
        return {}
