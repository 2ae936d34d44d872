"""Which installed rules and games go together, and data to run them on."""

from functools import cache

import numpy as np

from mixable import Mixer
from mixable.api.registry import installed
from mixable.errors import ConfigError
from tests.plugins.games.cases import CASES, Case, between, points, shares

UNIT_SQUARE = {"name": "square", "low": 0, "high": 1}

WORLDS = CASES | {
    "open square": Case({"name": "square"}, between(6e4, 8e4), points(6e4, 8e4)),
    "two-class hellinger": Case(
        {"name": "hellinger", "classes": 2},
        lambda rng, count: shares(rng, count, 2),
        lambda rng: np.eye(2),
    ),
}


def names(kind):
    return sorted(entry.name for entry in installed().entries if entry.kind == kind)


def spec_of(world):
    """A width that only the first forecast would show is declared, so that refusals come early."""
    spec = WORLDS[world].spec
    fields = installed().find("game", spec["name"]).__struct_fields__
    return {option: 3 for option in ("classes", "assets") if option in fields} | spec


@cache
def worlds_of(rule):
    def accepted(world):
        try:
            return bool(Mixer(spec_of(world), rule))
        except ConfigError:
            return False

    return tuple(filter(accepted, WORLDS))


def each_plugin():
    """Pairs of a rule and a world, in which every rule and every game has a turn."""
    worlds = {WORLDS[world].spec["name"]: world for world in reversed(WORLDS)}.values()
    return sorted(
        {(rule, worlds_of(rule)[0]) for rule in names("aggregator")}
        | {("aa" if world in worlds_of("aa") else "ml-poly", world) for world in worlds}
    )


def column(values):
    return values[:, 0] if values.shape[1] == 1 else values


def plain(value):
    """A game's array as a user gives it."""
    return value.item() if len(value) == 1 else value.tolist()


def named(values):
    return {f"e{index}": value for index, value in enumerate(values)}


def play(mixer, forecasts, outcomes, first=0):
    """One round at a time. Returns the merged forecasts."""
    merged = []
    for target, (advice, outcome) in enumerate(zip(forecasts, outcomes, strict=True), first):
        merged.append(mixer.predict(advice if isinstance(advice, dict) else named(advice), target))
        mixer.learn(np.asarray(outcome).tolist(), target)
    return np.array(merged)


def state(mixer):
    """The one copy of the rule."""
    ((rule, _),) = mixer._book.learner.rules()
    return rule
