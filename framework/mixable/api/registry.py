"""Finding installed plugins, and building games and aggregators from their names."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any

import msgspec
import numpy as np
import pluggy

from mixable.api import hooks
from mixable.api.aggregator import Aggregator
from mixable.api.component import Component
from mixable.api.game import Game
from mixable.errors import ConfigError

GameSpec = str | Mapping[str, Any] | Game
AggregatorSpec = str | Mapping[str, Any] | Aggregator

KINDS: dict[str, type[Component]] = {"game": Game, "aggregator": Aggregator}
_DEFAULTS = {"game": "square", "aggregator": "auto"}


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    plugin: str
    component: type[Component]


@dataclass
class Registry:
    entries: list[Entry] = field(default_factory=list)
    # Why each plugin that could not be loaded failed.
    broken: dict[str, str] = field(default_factory=dict)

    def add(self, plugin: str, module: object) -> None:
        """Run one plugin's hooks. It has a manager of its own, so it fails alone."""
        manager = pluggy.PluginManager("mixable")
        manager.add_hookspecs(hooks)
        manager.register(module, plugin)
        manager.check_pending()
        found: list[Entry] = []

        def register(kind: str, component: type[Component]) -> None:
            if not (issubclass(component, KINDS[kind]) and component.name):
                raise TypeError(f"{component!r} is not a named subclass of {KINDS[kind].__name__}")
            found.append(Entry(kind, component.name, plugin, component))

        for kind in KINDS:
            getattr(manager.hook, f"register_{kind}s")(register=partial(register, kind))
        self.entries += found

    def find(self, kind: str, name: str) -> type[Component]:
        candidates = [entry for entry in self.entries if entry.kind == kind]
        matches = [entry for entry in candidates if entry.name == name]
        if len(matches) == 1:
            return matches[0].component
        if matches:
            plugins = " and ".join(entry.plugin for entry in matches)
            raise ConfigError(f"the {kind} {name!r} is offered by both {plugins}; uninstall one")
        names = sorted(entry.name for entry in candidates)
        close = difflib.get_close_matches(name.lower(), names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names)}"
        failures = "".join(
            f"\n  {plugin} failed to load: {why}" for plugin, why in self.broken.items()
        )
        raise ConfigError(f"no {kind} named {name!r} is installed; {hint}{failures}")


@cache
def installed() -> Registry:
    registry = Registry()
    for point in entry_points(group="mixable"):
        try:
            registry.add(point.module, point.load())
        except (Exception, SystemExit) as error:
            registry.broken[point.module] = f"{type(error).__name__}: {error}"
    return registry


def make_game(spec: GameSpec) -> Game:
    """A game from its name, a mapping of `name` and options, or an object."""
    game: Game = _make("game", spec)
    return game


def make_aggregator(spec: AggregatorSpec) -> Aggregator:
    """An aggregator from its name, a mapping of `name` and options, or an object."""
    aggregator: Aggregator = _make("aggregator", spec)
    return aggregator


def _make(kind: str, spec: object) -> Any:
    if isinstance(spec, KINDS[kind]):
        component, options = type(spec), _options(spec)
    elif isinstance(spec, str | Mapping):
        options = {"name": spec} if isinstance(spec, str) else dict(spec)
        component = installed().find(kind, str(options.pop("name", _DEFAULTS[kind])))
    else:
        raise ConfigError(f"{kind}: expected a name, a mapping or an object, not {spec!r}")
    try:
        # Not strict, because the environment gives every option as text.
        return msgspec.convert(_builtin(options), component, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(component.__struct_fields__) or "none"
        hint = f" (its options: {known})" if "unknown field" in str(error) else ""
        raise ConfigError(f"{kind} {component.name}: {error}{hint}") from None


def _options(component: Component) -> dict[str, Any]:
    """The options that differ from their defaults."""
    options = {}
    for option in msgspec.structs.fields(component):
        value = getattr(component, option.name)
        factory = option.default_factory
        default = option.default if factory is msgspec.NODEFAULT else factory()
        if _builtin(value) != default:
            options[option.name] = value
    return options


def _builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _builtin(item) for key, item in value.items()}
    return tuple(map(_builtin, value)) if isinstance(value, list | tuple) else value


def describe(component: Component) -> dict[str, Any]:
    """Plain data from which `make_game` or `make_aggregator` builds the same thing again."""

    def plain(value: Any) -> Any:
        if isinstance(value, Component):
            return describe(value)
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in sorted(value.items())}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return f"<{getattr(value, '__qualname__', 'function')}>" if callable(value) else value

    return {"name": component.name or type(component).__qualname__, **plain(_options(component))}
