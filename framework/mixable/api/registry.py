"""Finding installed plugins, and building what they offer from its name."""

import difflib
import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import msgspec
import numpy as np
import pluggy

from mixable.api import hooks
from mixable.api.aggregator import Aggregator
from mixable.api.component import Component
from mixable.api.game import Game
from mixable.api.sources import ExpertSource, Feed, FunctionModel, Model
from mixable.errors import ConfigError

GameSpec = str | Mapping[str, Any] | Game
AggregatorSpec = str | Mapping[str, Any] | Aggregator
ModelSpec = str | Mapping[str, Any] | Model
FeedSpec = str | Mapping[str, Any] | Feed
Offer = Component | ExpertSource

KINDS: dict[str, type[Offer]] = {
    "game": Game,
    "aggregator": Aggregator,
    "expert": Model,
    "feed": Feed,
}
_HOOKS = {
    "register_games": ("game",),
    "register_aggregators": ("aggregator",),
    "register_expert_sources": ("expert", "feed"),
}
# An entry point named "source.NAME" is imported only by a process that runs NAME.
_ON_DEMAND = "source."
_DEFAULTS = {"game": "square", "aggregator": "auto"}


class BrokenPlugin(ConfigError):
    """What was asked for may be in a plugin that could not be loaded."""


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    plugin: str
    component: type[Offer]


@dataclass
class Registry:
    entries: list[Entry] = field(default_factory=list)
    # Why each plugin that could not be loaded failed.
    broken: dict[str, str] = field(default_factory=dict)
    # Entry points that have not been needed yet.
    waiting: list[EntryPoint] = field(default_factory=list)

    def load(self, point: EntryPoint) -> None:
        try:
            self.add(point.module, point.load())
        except (Exception, SystemExit) as error:
            self.broken[point.module] = f"{type(error).__name__}: {error}"

    def wake(self, name: str) -> None:
        """Load the entry points that wait for a source of this name."""
        for point in [point for point in self.waiting if source_name(point) == name]:
            self.waiting.remove(point)
            self.load(point)

    def add(self, plugin: str, module: object) -> None:
        """Run one plugin's hooks. It has a manager of its own, so it fails alone."""
        if (version := getattr(module, "MIXABLE_API", hooks.API_VERSION)) != hooks.API_VERSION:
            raise ImportError(
                f"it was written for version {version} of the plugin API, and this mixable has "
                f"version {hooks.API_VERSION}; install releases that agree"
            )
        manager = pluggy.PluginManager("mixable")
        manager.add_hookspecs(hooks)
        manager.register(module, plugin)
        manager.check_pending()
        found: list[Entry] = []

        def register(kinds: tuple[str, ...], component: type[Offer]) -> None:
            kind = kind_of(component)
            if kind not in kinds or not component.name:
                bases = " or ".join(KINDS[allowed].__name__ for allowed in kinds)
                raise TypeError(f"{component!r} is not a named subclass of {bases}")
            found.append(Entry(kind, component.name, plugin, component))

        for hook, kinds in _HOOKS.items():
            getattr(manager.hook, hook)(register=partial(register, kinds))
        self.entries += [entry for entry in found if entry not in self.entries]

    def find(self, kind: str, name: str) -> type[Offer]:
        """`kind` may also be "plugin", for any."""
        is_source = kind not in _DEFAULTS
        if is_source:
            self.wake(name)
        candidates = [entry for entry in self.entries if kind in (entry.kind, "plugin")]
        matches = [entry for entry in candidates if entry.name == name]
        if len(matches) == 1:
            return matches[0].component
        if matches:
            plugins = " and ".join(entry.plugin for entry in matches)
            raise ConfigError(f"the {kind} {name!r} is offered by both {plugins}; uninstall one")
        waiting = map(source_name, self.waiting) if is_source else ()
        names = sorted({*(entry.name for entry in candidates), *waiting})
        close = difflib.get_close_matches(name.lower(), names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names)}"
        failures = "".join(
            f"\n  {plugin} failed to load: {why}" for plugin, why in self.broken.items()
        )
        problem = BrokenPlugin if failures else ConfigError
        raise problem(f"no {kind} named {name!r} is installed; {hint}{failures}")


def kind_of(component: object) -> str:
    """The kind of a class, or "" if it is nothing that a plugin can offer."""
    bases = getattr(component, "__mro__", ())
    return next((kind for kind, base in KINDS.items() if base in bases), "")


def source_name(point: EntryPoint) -> str:
    return point.name.removeprefix(_ON_DEMAND)


@cache
def installed() -> Registry:
    registry = Registry()
    for point in entry_points(group="mixable"):
        if point.name.startswith(_ON_DEMAND):
            registry.waiting.append(point)
        else:
            registry.load(point)
    return registry


def make_game(spec: GameSpec) -> Game:
    """A game from its name, a mapping of `name` and options, or an object."""
    game: Game = _make("game", spec)
    return game


def make_aggregator(spec: AggregatorSpec) -> Aggregator:
    """An aggregator from its name, a mapping of `name` and options, or an object."""
    aggregator: Aggregator = _make("aggregator", spec)
    return aggregator


def make_model(spec: ModelSpec) -> Model:
    """A model from its name or import path, a mapping of `name` and options, or an object."""
    model: Model = spec if isinstance(spec, Model) else _make("expert", spec)
    return model


def make_feed(spec: FeedSpec) -> Feed:
    """A feed from its name or import path, a mapping of `name` and options, or an object."""
    feed: Feed = spec if isinstance(spec, Feed) else _make("feed", spec)
    return feed


def _imported(kind: str, path: str) -> Any:
    try:
        found = pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        # A name that is not there is a slip in the configuration, and no fault of the code.
        absent = isinstance(error, ModuleNotFoundError | AttributeError) and error.name in (
            *path.split(":"),
            path.replace(":", ".").partition(".")[0],
        )
        problem = ConfigError if absent else BrokenPlugin
        raise problem(f"{path} cannot be imported: {type(error).__name__}: {error}") from None
    if kind_of(found) != kind and not (kind == "expert" and inspect.isroutine(found)):
        raise ConfigError(f"{path} is not a subclass of {KINDS[kind].__name__}")
    return found


def _make(kind: str, spec: object) -> Any:
    if isinstance(spec, KINDS[kind]):
        component, options = type(spec), _options(spec)
    elif isinstance(spec, str | Mapping):
        options = {"name": spec} if isinstance(spec, str) else dict(spec)
        name = str(options.pop("name", _DEFAULTS.get(kind, "")))
        by_path = ":" in name and issubclass(KINDS[kind], ExpertSource)
        component = _imported(kind, name) if by_path else installed().find(kind, name)
        if inspect.isroutine(component):
            return FunctionModel(component, options)
    elif kind_of(spec) == kind:
        raise ConfigError(f"{kind}: {spec!r} is a class; call it to make the object")
    else:
        raise ConfigError(f"{kind}: expected a name, a mapping or an object, not {spec!r}")
    return build(component, options)


def build(component: type[Offer], options: Mapping[str, Any]) -> Any:
    """An object of the class, with its options checked."""
    try:
        # Not strict, because the environment gives every option as text.
        return msgspec.convert(_builtin(options), component, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(component.__struct_fields__) or "none"
        hint = f" (its options: {known})" if "unknown field" in str(error) else ""
        raise ConfigError(
            f"{kind_of(component)} {component.name or component.__name__}: {error}{hint}"
        ) from None


_fields = cache(msgspec.structs.fields)


def _options(component: Offer) -> dict[str, Any]:
    """The options that differ from their defaults."""
    options = {}
    for option in _fields(type(component)):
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
