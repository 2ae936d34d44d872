"""All the series of one partition, as the runtime drives them."""

import hashlib
import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

import msgspec

from mixable.api import AggregatorSpec, GameSpec
from mixable.errors import BadRecord, ConfigError, InputError, StateError
from mixable.learning.recipe import Recipe
from mixable.learning.saved import (
    SavedBook,
    SavedTarget,
    decode,
    restore_book,
    save_book,
    save_target,
)
from mixable.learning.values import check_forecast, numbers
from mixable.limits import LARGEST_VALUE
from mixable.rounds import messages
from mixable.rounds.agenda import OpenRound
from mixable.rounds.messages import Message
from mixable.rounds.series import Context, Series, Standing
from mixable.rounds.settings import RoundSettings
from mixable.times import duration, zone

# A state key is one of these letters, then the series and perhaps a target, as MessagePack.
STANDING, BOOK, TARGET, OPEN = b"s", b"b", b"t", b"o"

_pack = msgspec.msgpack.Encoder().encode


class Partition:
    """Pure: what comes out depends only on the messages, and on the times given to `advance`."""

    def __init__(
        self, game: GameSpec, aggregator: AggregatorSpec, rounds: RoundSettings, timezone: str
    ) -> None:
        recipe = Recipe(game, aggregator, rounds)
        _check_fallback(recipe, rounds)
        wait, plain = (
            duration(rounds.wait, "wait"),
            LARGEST_VALUE if recipe.takes_any_number else -1,
        )
        self.context = Context(recipe, rounds, zone(timezone), wait, plain)
        self.counts = self.context.counts
        self.decode = partial(messages.decode, self.context.timezone)
        self.series: dict[str, Series] = {}
        self.fingerprint = hashlib.sha256(msgspec.json.encode(recipe.description)).hexdigest()[:16]
        self._unsaved: dict[str, Series] = {}
        self._unarmed: dict[str, Series] = {}
        # Known to be in both of those.
        self._active: dict[str, Series] = {}
        # The wall-clock time at which each idle series next needs attention, or earlier.
        self._alarms: dict[str, float] = {}
        self._queue: list[tuple[float, str]] = []

    def prepare(self) -> None:
        """Compile the kernels now, so that no record has to wait for it."""
        recipe = self.context.recipe
        program = recipe.program(("",), recipe.game.declared_width() or 2)
        _ = program.issue, program.settle, program.release

    def apply(self, message: Message) -> None:
        name = message.series
        if series := self._active.get(name):
            return series.apply(message)
        series = self.series.get(name)
        if series is None:
            if len(self.series) >= (limit := self.context.settings.max_series):
                raise BadRecord("too-many-series", f"a partition can have {limit} (`max_series`)")
            series = Series(name, self.context)
        try:
            series.apply(message)
        finally:
            # A series begins with its first usable record.
            if series.book.kind:
                name = series.name
                self.series[name] = self._active[name] = series
                self._unsaved[name] = self._unarmed[name] = series

    def advance(self, now: int) -> None:
        """Every input is drained up to the wall-clock time `now`, so idle clocks move on."""
        for series in self._unarmed.values():
            self._arm(series)
        self._unarmed.clear()
        self._active.clear()
        while self._queue and self._queue[0][0] < now:
            alarm, name = heapq.heappop(self._queue)
            if self._alarms.get(name) == alarm:
                del self._alarms[name]
                series = self.series[name]
                series.pass_time(now + series.standing.ahead)
                if series.book.changed or series.agenda.changed:
                    self._unsaved[name] = series
                self._arm(series)

    def _arm(self, series: Series) -> None:
        alarm = series.next_event() - series.standing.ahead
        if alarm < self._alarms.get(series.name, math.inf):
            self._alarms[series.name] = alarm
            heapq.heappush(self._queue, (alarm, series.name))
            if len(self._queue) > 2 * len(self._alarms) + 16:
                self._queue = sorted((when, name) for name, when in self._alarms.items())

    def take_merged(self) -> list[tuple[str, bytes]]:
        merged, self.context.merged = self.context.merged, []
        return merged

    def take_changes(self) -> list[tuple[bytes, bytes | None]]:
        """The state that has changed since the last call. None deletes a key."""
        changes: list[tuple[bytes, bytes | None]] = []
        for series in self._unsaved.values():
            changes += _changes(series)
        self._unsaved.clear()
        self._active.clear()
        return changes

    def restore(self, entries: Mapping[bytes, bytes]) -> None:
        found: defaultdict[str, defaultdict[bytes, list[bytes]]]
        found = defaultdict(lambda: defaultdict(list))
        for key, value in entries.items():
            name, *_ = decode(key[1:], tuple[str | int, ...])
            found[str(name)][key[:1]].append(value)
        for name, parts in sorted(found.items()):
            try:
                self.series[name] = self._unarmed[name] = self._restored(name, parts)
            except StateError as error:
                raise StateError(f"series {name!r}: {error}") from None

    def _restored(self, name: str, parts: Mapping[bytes, list[bytes]]) -> Series:
        if not (parts[STANDING] and parts[BOOK]):
            raise StateError("a part of its state is missing")
        series = Series(name, self.context)
        saved = decode(parts[BOOK][0], SavedBook, versioned=True)
        restore_book(series.book, saved, [decode(part, SavedTarget) for part in parts[TARGET]])
        series.book.changed = {}
        series.standing = decode(parts[STANDING][0], Standing)
        for part in parts[OPEN]:
            for round_ in decode(part, list[OpenRound]):
                series.agenda.add(round_)
        series.agenda.changed.clear()
        rows = series.book.learner.program.rows if series.book.learner else {}
        if newcomers := series.names_in_open_rounds() - rows.keys():
            series.newcomers = frozenset(newcomers)
        return series


def _changes(series: Series) -> Iterator[tuple[bytes, bytes | None]]:
    name, book, agenda = series.name, series.book, series.agenda
    yield STANDING + _pack((name,)), _pack(series.standing)
    if book.changed or book.learner is None:
        yield BOOK + _pack((name,)), _pack(save_book(book))
    for target in sorted(book.changed or ()):
        value = _pack(save_target(book, target)) if target in book.targets else None
        yield TARGET + _pack((name, target)), value
    for target in sorted(agenda.changed):
        if (rounds := agenda.by_target.get(target)) or agenda.changed[target]:
            yield OPEN + _pack((name, target)), _pack(rounds) if rounds else None
    book.changed = {}
    agenda.changed.clear()


def _check_fallback(recipe: Recipe, rounds: RoundSettings) -> None:
    try:
        if isinstance(rounds.fallback, str):
            if recipe.game.vector:
                raise InputError("an outcome is not a forecast in this game")
        elif (value := numbers(rounds.fallback, "the value")) is not None:
            check_forecast(recipe.game_for(len(value)), value, "fallback")
        elif rounds.fallback is not None:
            raise InputError("it must be finite")
    except InputError as error:
        raise ConfigError(f"rounds.fallback: {error}") from None
