"""Finding the checks that apply to a plugin."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixable.api.registry import KINDS, build, installed, kind_of, make_model
from mixable.api.sources import FunctionModel
from mixable.errors import ConfigError
from mixable.testing import aggregators, feeds, games, models

_SUITES: dict[str, Sequence[Callable[[Any], None]]] = {
    "game": games.CHECKS,
    "aggregator": aggregators.CHECKS,
    "expert": models.CHECKS,
    "feed": feeds.CHECKS,
}


@dataclass(frozen=True)
class Check:
    """Calling it raises `AssertionError`, saying what is wrong, if the plugin fails."""

    name: str
    test: Callable[[Any], None]
    plugin: Any

    def __call__(self) -> None:
        # The trials go to the edges of a game's range, where a loss may rightly be infinite.
        with np.errstate(all="ignore"):
            self.test(self.plugin)

    def __str__(self) -> str:
        return self.name


def checks(plugin: Any) -> list[Check]:
    """For a class or a name, with each of its `examples`; for an object or a mapping, as it is."""
    found = []
    for subject, options in _subjects(plugin):
        maker = subject.function if isinstance(subject, FunctionModel) else type(subject)
        kind, name = kind_of(type(subject)), subject.name or maker.__name__
        shown = ", ".join(f"{key}={value!s:.40}" for key, value in options.items())
        title = f"{kind} {name}({shown})" if shown else f"{kind} {name}"
        found += [
            Check(f"{title} {test.__name__.replace('_', ' ')}", test, subject)
            for test in _SUITES[kind]
        ]
    return found


def check(plugin: Any) -> None:
    """Run all of a plugin's checks, and raise at the first that fails."""
    if not (found := checks(plugin)):
        raise ConfigError("it has no `examples`, so pass an object that has its options")
    for each in found:
        try:
            each()
        except AssertionError as error:
            raise AssertionError(f"{each}: {error}") from None


def _subjects(plugin: Any) -> list[tuple[Any, Mapping[str, Any]]]:
    if kind_of(type(plugin)):
        return [(plugin, {})]
    options = dict(plugin) if isinstance(plugin, Mapping) else {}
    plugin = options.pop("name", plugin)
    subjects: list[tuple[Any, Mapping[str, Any]]] = []
    for offer in _named(plugin) if isinstance(plugin, str) else [plugin]:
        if kind_of(offer):
            examples = [options] if options else _examples(offer)
            subjects += ((build(offer, example), example) for example in examples)
        elif isinstance(plugin, str):
            subjects.append((make_model({**options, "name": plugin}), options))
        else:
            raise ConfigError(f"{plugin!r:.80} is not a game, an aggregator, a model or a feed")
    return subjects


def _named(name: str) -> list[Any]:
    if ":" in name:
        try:
            return [pkgutil.resolve_name(name)]
        except Exception as error:
            raise ConfigError(f"{name} cannot be imported: {error}") from None
    registry = installed()
    registry.wake(name)
    kinds = [
        kind for kind in KINDS if any((e.kind, e.name) == (kind, name) for e in registry.entries)
    ]
    return [registry.find(kind, name) for kind in kinds or ["plugin"]]


def _examples(offer: Any) -> Sequence[Mapping[str, Any]]:
    if hasattr(offer, "examples"):
        return list(offer.examples)
    # Most of what a game claims holds only within a range.
    return [{}, {"low": 1, "high": 3}] if {"low", "high"} <= set(offer.__struct_fields__) else [{}]
