"""A game and an aggregator, checked against each other and bound to sets of experts."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import numba
import numpy as np

from mixable.api import Aggregator, AggregatorSpec, Game, GameSpec, make_aggregator, make_game
from mixable.api.component import NOTHING
from mixable.api.fields import NOTES, STATE
from mixable.api.registry import describe
from mixable.compiler.calls import entry_point
from mixable.compiler.slots import is_compilable
from mixable.compiler.tables import Tables
from mixable.learning import steps
from mixable.learning.desk import Desk
from mixable.learning.engine import Engine
from mixable.learning.layout import Layout
from mixable.learning.ledger import Ledger
from mixable.learning.pool import Pool
from mixable.learning.retention import Retention
from mixable.learning.roster import Copy, Roster
from mixable.learning.values import takes_any_number
from mixable.times import duration


class Recipe:
    """What all the series of a `Mixer`, a backtest or a partition have in common."""

    def __init__(self, game: GameSpec, aggregator: AggregatorSpec, retention: Retention) -> None:
        self.game = make_game(game)
        self.aggregator = make_aggregator(aggregator)
        self.retention = retention
        self._programs: WeakValueDictionary[object, Program] = WeakValueDictionary()
        self._games: dict[int, Game] = {}
        self.rule = self.aggregator.bound(self.game_for(2), ("",))
        self.takes_any_number = takes_any_number(self.game)
        _check_protocol(self.rule)

    @cached_property
    def description(self) -> dict[str, Any]:
        return {"game": describe(self.game), "aggregator": describe(self.aggregator)}

    def game_for(self, width: int) -> Game:
        """The bound game for a series whose first forecast has this length."""
        width = self.game.declared_width() or width
        if width not in self._games:
            self._games[width] = self.game.bound(width)
        return self._games[width]

    def program(self, experts: tuple[str, ...], width: int) -> Program:
        """`experts` are sorted, so that sums run in one order whoever came first."""
        program = self._programs.get((experts, width))
        if program is None:
            program = self._programs[experts, width] = Program(self, experts, width)
        return program


def _check_protocol(rule: Aggregator) -> None:
    asked = {
        "priors": bool(rule.priors),
        "packs": rule.packs != "pool",
        "damped": rule.delays == "damped",
        "discount": rule.discount < 1 or rule.half_life is not None,
    }
    instead = {
        "priors": 'takes no priors; use "aa", "boa" or "auto"',
        "packs": 'has no bound for whole packs; leave `packs` at "pool", or use "aa"',
        "damped": 'has no damped steps; leave `delays` at "pool", or use "aa"',
        "discount": 'cannot discount the past; use "aa" or "ml-poly"',
    }
    for feature, wanted in asked.items():
        if wanted and feature not in rule.supports:
            raise rule.refuse(f"it {instead[feature]}")
    if asked["packs"] and rule.delays != "pool":
        raise rule.refuse('a `packs` mode needs delays = "pool"')
    if (rule.packs == "max") != (rule.max_pack is not None):
        raise rule.refuse('packs = "max" and `max_pack` go together')
    if asked["damped"] != (rule.max_delay is not None):
        raise rule.refuse('delays = "damped" and `max_delay` go together')
    if rule.half_life is not None and not duration(rule.half_life, "half_life"):
        raise rule.refuse("half_life must be above 0")


def _half_life(rule: Aggregator) -> float:
    if isinstance(rule.half_life, str):
        return duration(rule.half_life, "half_life")
    return rule.half_life or math.inf


class Program:
    """The engine for one set of experts and one length of forecast, ready to run."""

    def __init__(self, recipe: Recipe, experts: tuple[str, ...], width: int) -> None:
        self.experts, self.width = experts, width
        self.rows = {name: row for row, name in enumerate(experts)}
        self.game = game = recipe.game_for(width)
        self.rule = rule = recipe.aggregator.bound(game, experts)
        self.desk = Desk(experts, width, game.vector)
        self.shadows = np.array([name in recipe.retention.shadow for name in experts])
        copy = Copy().laid_out(experts=experts, rule=rule)
        self.engine = Engine().laid_out(
            experts=experts,
            width=width,
            outcome_width=game.outcome_width,
            game=game,
            roster=Roster().laid_out(experts=experts),
            ledger=Ledger().laid_out(experts=experts, game=game, factor=rule.factor),
            pool=Pool().laid_out(
                copy=copy,
                single=rule.handles_delays or rule.delays != "pool",
                packs="packs" in rule.supports,
            ),
            log_discount=math.log(rule.discount),
            half_life=_half_life(rule),
            averages_packs=rule.packs == "current",
            max_delay=rule.max_delay or math.inf,
            corrects_revisions=rule.revisions == "correct",
            retire=duration(recipe.retention.retire, "retire"),
            retire_rounds=recipe.retention.retire_rounds,
            shadows=self.shadows.astype(np.float64) if self.shadows.any() else NOTHING,
        )
        self.account = Layout(self.engine, STATE)
        self.copy = Layout(copy, STATE)
        self.ticket = Layout(self.engine, NOTES)
        self.weights, self.forecast, self.extras = (
            self.ticket.blocks[f"pool.copy.rule.{name}"].span
            for name in ("weights", "forecast", "extras")
        )
        self.forecasts = self.ticket.blocks["forecasts"].span
        self.confidence = self.ticket.blocks["confidence"].span
        self.pool_size = self.account.blocks["pool.size"].offset
        layouts = {"account": self.account, "copy": self.copy, "ticket": self.ticket}
        shapes = {name: layout.shapes() for name, layout in layouts.items()}
        self.fields = hashlib.sha256(msgspec.json.encode(shapes)).hexdigest()[:16]
        self.compiled = is_compilable(self.engine) and not numba.config.DISABLE_JIT
        self._tables = Tables(self.engine) if self.compiled else None

    def runner(self, step: Callable[..., Any], releases_gil: bool = False) -> Callable[..., Any]:
        """A function of the engine, with the engine given: compiled if every plugin can be."""
        if self._tables:
            return partial(entry_point(step, releases_gil), self._tables.address)
        return partial(np.errstate(all="ignore")(step), self.engine)

    @cached_property
    def issue(self) -> Callable[..., int]:
        return self.runner(steps.issue)

    @cached_property
    def settle(self) -> Callable[..., None]:
        return self.runner(steps.settle)

    @cached_property
    def release(self) -> Callable[..., None]:
        return self.runner(steps.release)
