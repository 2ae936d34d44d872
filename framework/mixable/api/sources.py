"""The contracts for expert sources: models, which are asked, and feeds, which bring records."""

import copy
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self
from zoneinfo import ZoneInfo

import msgspec

from mixable.api.game import Game
from mixable.api.packs import Outcomes, Pack, Round
from mixable.errors import ConfigError

# A time (local if it has no offset), ISO 8601 text, an integer or a text id.
Moment = datetime | date | int | str


class ExpertSource(msgspec.Struct, forbid_unknown_fields=True, dict=True, kw_only=True):
    """Annotated attributes are options. A source runs in a process of its own."""

    name: ClassVar[str] = ""
    # Sets of options with which the conformance suite tries it.
    examples: ClassVar[Sequence[Mapping[str, Any]]] = ({},)

    if TYPE_CHECKING:
        timezone: ZoneInfo = msgspec.field(default_factory=lambda: ZoneInfo("UTC"))

    def setup(self) -> None:
        """Check the options and make a fresh start. Raise `self.refuse(...)` to refuse them."""

    def refuse(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.name or type(self).__name__}: {problem}")

    def started(self, **context: Any) -> Self:
        """A copy that has `context` as attributes, and has been set up."""
        source = copy.copy(self)
        vars(source).clear()
        vars(source).update(context)
        source.setup()
        return source


class Model(ExpertSource, kw_only=True):
    """Forecasts one series, through `predict_one` and `learn_one` or else `predict` and `learn`.

    Any of those and `revise` may be async. `setup` finds `self.series`, `self.timezone`,
    `self.game` and an empty `self.state`.
    """

    # The game and the numeric features with which the conformance suite tries it.
    example_game: ClassVar[str | Mapping[str, Any]] = "square"
    example_features: ClassVar[Sequence[str]] = ("temperature",)

    if TYPE_CHECKING:
        series: str = ""
        game: Game = msgspec.field(default_factory=Game)
        state: dict[str, Any] = {}

    def for_series(self, series: str, timezone: ZoneInfo, game: Game) -> Self:
        """A copy that has learnt nothing. A model that wraps others starts them with this."""
        return self.started(series=series, timezone=timezone, game=game, state={})

    def experts(self) -> Sequence[str]:
        """Names, if the model stands for several experts. They depend only on the options."""
        return ()

    def watched(self) -> Sequence[str]:
        """Outside experts whose forecasts it wants to see, as the features "forecast:NAME"."""
        return ()

    def predict_one(self, round: Round) -> Any:
        """A forecast, an `Answer` with a confidence, or None to sleep. It must learn nothing.

        With several experts, a mapping from their names to those.
        """
        raise NotImplementedError

    def learn_one(self, round: Round, outcome: Any) -> Awaitable[None] | None:
        """Take in the first report of a target's outcome, whether or not it was forecast."""
        return None

    def predict(self, pack: Pack) -> Any:
        """An array [targets, experts, width], an `Answer` of arrays, or None. NaN sleeps.

        Leave out the axis of experts for a single expert, and the width for numbers.
        """
        return [self.predict_one(round_) for round_ in pack]

    def learn(self, outcomes: Outcomes) -> Awaitable[None] | None:
        """Take in first reports. How they are split between calls must not matter."""
        waits = (
            self.learn_one(round_, value)
            for round_, value in zip(outcomes, outcomes.values.tolist(), strict=True)
        )
        first = next(filter(inspect.isawaitable, waits), None)
        return first and _in_turn(first, waits)

    def revise(self, outcomes: Outcomes) -> Awaitable[None] | None:
        """Take in changed outcomes, NaN where withdrawn. By default the first report stands."""
        return None

    def save(self) -> Any:
        """All that was learnt, as numbers, text, lists, dicts and numpy arrays."""
        return self.state

    def load(self, saved: Any) -> None:
        """Carry on from what `save` gave. Called after `setup`; tuples come back as lists."""
        self.state = saved


async def _in_turn(first: Awaitable[None], others: Iterator[Awaitable[None] | None]) -> None:
    await first
    for other in filter(inspect.isawaitable, others):
        await other


class FunctionModel(Model):
    """A plain function of a `Round`. Its other parameters are its options."""

    function: Callable[..., Any]
    options: Mapping[str, Any] = {}

    def setup(self) -> None:
        try:
            inspect.signature(self.function).bind(None, **self.options)
        except TypeError as error:
            raise ConfigError(f"{self.function.__name__}(round, ...): {error}") from None

    def predict_one(self, round: Round) -> Any:
        return self.function(round, **self.options)


class Forecast(msgspec.Struct, kw_only=True):
    series: str
    expert: str
    target: Moment
    value: float | Sequence[float] | None
    cutoff: Moment | None = None
    confidence: float = 1.0
    # When it became known, if that was in the past.
    at: datetime | None = None


class Outcome(msgspec.Struct, kw_only=True):
    """A second one for a target is a revision."""

    series: str
    target: Moment
    value: float | Sequence[float] | None = None
    withdrawn: bool = False
    # What models are told of the target, over and above its requests' features.
    features: Mapping[str, Any] = {}
    at: datetime | None = None


class Request(msgspec.Struct, kw_only=True):
    series: str
    target: Moment
    cutoff: Moment | None = None
    features: Mapping[str, Any] = {}
    at: datetime | None = None


class Position(msgspec.Struct):
    """Where a feed has got to, as plain data. It is saved once all before it is written."""

    value: Any


FeedItem = Forecast | Outcome | Request | Position


class Feed(ExpertSource, kw_only=True):
    """Brings forecasts, outcomes or requests from outside.

    `setup` finds `self.timezone`, and `self.folder`, the configuration's, for relative paths.
    """

    # How long the service waits between reads, unless the configuration says otherwise.
    every: ClassVar[str] = "1m"
    # Whether `read` goes on for ever. Such a feed has no time limit, and no part in a backtest.
    endless: ClassVar[bool] = False

    if TYPE_CHECKING:
        folder: Path = Path()

    def read(self, position: Any) -> Iterator[FeedItem] | AsyncIterator[FeedItem]:
        """Yield what is new since `position` (None at first), in order of `at`, and then end."""
        raise NotImplementedError
