"""`Mixer`: one series, one round at a time."""

import os
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from mixable.api import AggregatorSpec, GameSpec
from mixable.errors import ConfigError, InputError, StateError
from mixable.learning.book import Book, Round, Ticket
from mixable.learning.desk import Confidence, Forecasts, checked
from mixable.learning.merged import Merged, read_merged
from mixable.learning.recipe import Recipe
from mixable.learning.regret import RegretReport, regret_report
from mixable.learning.retention import Retention
from mixable.learning.saved import restore_book
from mixable.learning.snapshot import Snapshot, save_series
from mixable.learning.targets import Key, Kind, identify, identify_cutoff, spelling
from mixable.learning.values import check_name, numbers
from mixable.limits import LARGEST_INTEGER_ID
from mixable.state_files import read_snapshot, write_snapshot
from mixable.times import NO_TIME, zone
lazy from mixable.learning.second_guessing import solve


class Mixer:
    """Merges the forecasts of named experts, and learns from outcomes that come in any order.

    `game` and `aggregator` are each a name, a mapping of `name` and options, or an object.
    `retention` is any of `expire`, `expire_rounds`, `retire`, `retire_rounds`, `max_experts`,
    `max_open_rounds` and `shadow`, as in the `[rounds]` section of a configuration.
    """

    def __init__(
        self,
        game: GameSpec = "square",
        aggregator: AggregatorSpec = "auto",
        *,
        timezone: str | tzinfo = "UTC",
        **retention: Any,
    ) -> None:
        try:
            limits = msgspec.convert(retention, Retention)
        except msgspec.ValidationError as error:
            raise ConfigError(f"Mixer: {error}") from None
        self._book = Book(Recipe(game, aggregator, limits), zone(timezone))
        self._latest_outcome = NO_TIME

    def predict(
        self,
        forecasts: Forecasts,
        target: Any,
        *,
        cutoff: Any = None,
        confidence: Confidence | None = None,
        features: Mapping[str, Any] | None = None,
        discount: float = 1.0,
    ) -> Any:
        """The merged forecast, a float or a list, or None if nobody is awake.

        An expert who is left out, or gives None or NaN, sleeps. Asking again gives the same
        answer; asking with other forecasts replaces the round. `discount` fades the past first.
        An expert may give a function from the merged forecast to its own.
        """
        return self._predict(forecasts, confidence, self._round(target, cutoff, 1, discount))

    def predict_pack(
        self,
        forecasts: Mapping[Any, Forecasts],
        *,
        cutoff: Any = None,
        confidence: Mapping[Any, Confidence] | None = None,
        discount: float = 1.0,
    ) -> dict[Any, Any]:
        """Predict several targets as one pack, whose size the rule then knows in advance."""
        merged = {}
        for done, (target, advice) in enumerate(forecasts.items()):
            round_ = self._round(target, cutoff, len(forecasts) - done, 1.0 if done else discount)
            merged[target] = self._predict(advice, (confidence or {}).get(target), round_)
        return merged

    def _round(self, target: Any, cutoff: Any, pack: int, discount: float) -> Round:
        book = self._book
        kind: Kind = "integer"
        if type(key := target) is not int or abs(key) > LARGEST_INTEGER_ID:
            kind, key = identify(target, book.timezone)
        book.check_target(kind, key)
        round_ = Round(kind, key, None, key if kind == "time" else 0, 0, pack, discount)
        if cutoff is not None:
            cutoff_kind, round_.cutoff = identify_cutoff(cutoff, kind, book.timezone)
            round_.made = round_.cutoff
            round_.lead = int(key) - round_.cutoff if cutoff_kind == kind else 0
        if discount != 1.0 and not (0 < discount < 1 and "discount" in book.recipe.rule.supports):
            raise ConfigError(
                f"discount: {discount!r} needs a rule that discounts, and to be in (0, 1]"
            )
        return round_

    def _predict(self, forecasts: Forecasts, confidence: Confidence | None, round_: Round) -> Any:
        book = self._book
        if type(forecasts) is not dict:
            forecasts = _by_name(forecasts, "forecasts")
        if confidence is not None and type(confidence) is not dict:
            confidence = _by_name(confidence, "confidence")
        if round_.kind == "time":
            # Without cutoffs, only outcomes show that time has really passed.
            proven = round_.cutoff is not None
            book.expire(
                round_.made if proven else min(round_.made, self._latest_outcome + book.lifetime)
            )
        try:
            known = round_.target in book.targets
            ticket = self._standing(forecasts, confidence, round_) if known else None
            ticket = ticket or book.predict(forecasts, confidence, round_)
            return book.learner.forecast(ticket.slot) if ticket and book.learner else None
        except InputError:
            # Functions are rare, and looking for them in every round would be slow.
            if not any(map(callable, forecasts.values())):
                raise
        return self._second_guess(forecasts, confidence, round_)

    def _second_guess(
        self, forecasts: Forecasts, confidence: Confidence | None, round_: Round
    ) -> Any:
        book = self._book
        entry = book.targets.get(round_.target)
        if entry and book.learner and (ticket := entry.ticket(round_.cutoff)):
            return book.learner.forecast(ticket.slot)
        width = book.learner.program.width if book.learner else None
        answers, solved = solve(
            book.game(width or 2),
            width,
            forecasts,
            lambda tried: book.try_out(tried, confidence, round_),
        )
        merged = self._predict(answers, confidence, round_)
        if book.learner and not solved:
            book.learner.engine().unsolved += 1
        return merged

    def _standing(
        self, forecasts: Forecasts, confidence: Confidence | None, round_: Round
    ) -> Ticket | None:
        """The round's ticket if it has these forecasts. One with others is cancelled."""
        entry = self._book.targets[round_.target]
        ticket = entry.ticket(round_.cutoff)
        if self._repeats(ticket, forecasts, confidence):
            return ticket
        if entry.reported:
            target = spelling(round_.kind, round_.target)
            raise InputError(
                f"target {target!r} has had its outcome, so it is too late to forecast"
            )
        if ticket:
            self._book.cancel(ticket)
        return None

    def _repeats(
        self, ticket: Ticket | None, forecasts: Forecasts, confidence: Confidence | None
    ) -> bool:
        awake, trust = checked(self._book.game, forecasts, confidence)
        learner = self._book.learner
        if not (ticket and learner and awake.keys() <= learner.program.rows.keys()):
            return False
        issued, program = learner.engine(ticket.slot), learner.program
        for name, value in awake.items():
            forecast = np.array(value, ndmin=1)
            program.game.translate(forecast)
            program.game.prepare(forecast)
            if not np.allclose(forecast, issued.forecasts[program.rows[name]], 1e-12, 0):
                return False
        wanted = [trust.get(name, 1.0) * (name in awake) for name in program.experts]
        return bool((issued.confidence + issued.shadowed).tolist() == wanted)

    def learn(self, outcome: float | Sequence[float] | None, target: Any) -> None:
        """Settle every round of `target`. A changed outcome is a revision; None or NaN is none."""
        kind, key = self._known(target)
        if isinstance(outcome, float) and outcome == outcome:
            outcome = float(outcome)
        elif numbers(outcome, "outcome") is None:
            return
        now = 0
        if kind == "time":
            now = self._latest_outcome = max(self._latest_outcome, int(key))
        self._book.learn(kind, key, outcome, now)

    def withdraw(self, target: Any) -> None:
        """Take back the outcome of `target`."""
        kind, key = self._known(target)
        if self._book.targets[key].reported:
            self._book.learn(kind, key, None, self._latest_outcome)

    def _known(self, target: Any) -> tuple[Kind, Key]:
        book = self._book
        if type(target) is int and book.kind == "integer" and target in book.targets:
            return "integer", target
        kind, key = identify(target, book.timezone)
        book.check_target(kind, key)
        if key not in book.targets:
            raise InputError(f"target {target!r} was never predicted, or has expired")
        return kind, key

    def join(self, expert: str, prior: float = 1.0) -> None:
        """Admit an expert now, with a prior mass. Otherwise it joins with its first forecast."""
        book = self._book
        check_name(expert, "expert")
        if not 0 < prior < np.inf or (prior != 1 and "priors" not in book.recipe.rule.supports):
            raise ConfigError(f"prior: {prior!r} needs a rule that takes priors, and to be above 0")
        if book.learner and book.learner.is_present(expert):
            raise InputError(f"expert {expert!r} has joined already")
        width = book.learner.program.width if book.learner else book.recipe.game.declared_width()
        if width is None:
            raise InputError("before this game's first forecast, name experts in `priors` instead")
        book.check_room([expert])
        book.learner_for([expert], width).enrol(expert, prior)

    def leave(self, expert: str) -> None:
        """Drop an expert. If it forecasts again, it is a newcomer."""
        learner = self._book.learner
        if not (learner and learner.is_present(expert)):
            raise InputError(f"there is no expert {expert!r}")
        learner.enrol(expert, 0.0)

    @property
    def weights(self) -> dict[str, float]:
        """What each expert would weigh now in the latest round, if all were awake."""
        return self._book.weights()

    @property
    def waiting(self) -> list[Key]:
        """The targets that have been forecast and have had no outcome."""
        book = self._book
        entries = book.targets.items()
        return [spelling(book.kind, key) for key, e in entries if e.tickets and not e.reported]

    def explain(self, target: Any, *, cutoff: Any = None) -> Merged:
        """The forecast that was issued for a round, with the weights behind it."""
        round_ = self._round(target, cutoff, 1, 1.0)
        entry, learner = self._book.targets.get(round_.target), self._book.learner
        if not (entry and learner and (ticket := entry.ticket(round_.cutoff))):
            raise InputError(f"there is no forecast for target {target!r} with cutoff {cutoff!r}")
        return read_merged(learner, ticket.slot)

    def regret(self) -> RegretReport:
        """The regret to each expert beside its bound, or why there is no guarantee."""
        return regret_report(self._book.learner)

    def save(self, path: str | os.PathLike[str], *, series: str = "default") -> None:
        """Write the whole state, open rounds included. The file is replaced atomically."""
        write_snapshot(self._snapshot(series), Path(path))

    def _snapshot(self, series: str) -> Snapshot:
        book = self._book
        return Snapshot.of(book.recipe, book.timezone, {series: save_series(book)})

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies, and other processes, get the state the way a file does."""
        recipe = self._book.recipe
        return self._restored, (self._snapshot(""), "", recipe.game, recipe.aggregator)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        series: str | None = None,
        game: GameSpec | None = None,
        aggregator: AggregatorSpec | None = None,
    ) -> Self:
        """Resume from a file. Pass `game` or `aggregator` again if it is no installed plugin."""
        snapshot = read_snapshot(Path(path))
        if series is None and len(snapshot.series) == 1:
            (series,) = snapshot.series
        if series is None or series not in snapshot.series:
            names = ", ".join(map(repr, list(snapshot.series)[:10]))
            raise StateError(f"{path}: choose `series` from {names}")
        return cls._restored(snapshot, series, game, aggregator)

    @classmethod
    def _restored(
        cls,
        snapshot: Snapshot,
        series: str,
        game: GameSpec | None,
        aggregator: AggregatorSpec | None,
    ) -> Self:
        mixer = cls(
            game or snapshot.recipe["game"],
            aggregator or snapshot.recipe["aggregator"],
            timezone=snapshot.timezone,
            **snapshot.retention,
        )
        saved = snapshot.series[series]
        restore_book(mixer._book, saved.book, saved.targets)
        if saved.book.kind == "time":
            reported = (int(item.target) for item in saved.targets if item.reported)
            mixer._latest_outcome = max(reported, default=NO_TIME)
        return mixer


def _by_name(values: Any, what: str) -> dict[str, Any]:
    if not hasattr(values, "items"):
        raise InputError(f"{what} must be a mapping from each expert's name to its value")
    return dict(values.items())
