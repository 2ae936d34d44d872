"""A deployment's configuration: a TOML file, overridden by MIXABLE_* environment variables."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from mixable.analysis.tables.options import TableOptions
from mixable.errors import ConfigError
from mixable.rounds.settings import RoundSettings
from mixable.sources.settings import FeedSettings, ModelSettings, read_sources
from mixable.times import zone
from mixable.transports.settings import (
    AcceptSettings,
    HttpSettings,
    RuntimeSettings,
    Secret,
    SecuritySettings,
    TopicSettings,
)

_PREFIX = "MIXABLE_"
_DEFAULT_PLUGINS = {"game": "square", "aggregator": "auto"}
_SECRETS = ("password", "key_password")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_ADDRESS = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[\w:.]+\])(?::(\d{1,5}))?", re.ASCII)


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    # The application id and the prefix of the topics. Only a backtest can do without.
    name: str = ""
    transport: str = "sqlite:///mixable.db"
    timezone: str = "UTC"
    game: str | dict[str, Any] = _DEFAULT_PLUGINS["game"]
    aggregator: str | dict[str, Any] = _DEFAULT_PLUGINS["aggregator"]
    rounds: RoundSettings = msgspec.field(default_factory=RoundSettings)
    experts: tuple[ModelSettings, ...] = ()
    feeds: tuple[FeedSettings, ...] = ()
    table: TableOptions = msgspec.field(default_factory=TableOptions)
    topics: TopicSettings = msgspec.field(default_factory=TopicSettings)
    runtime: RuntimeSettings = msgspec.field(default_factory=RuntimeSettings)
    security: SecuritySettings = msgspec.field(default_factory=SecuritySettings)
    http: HttpSettings = msgspec.field(default_factory=HttpSettings)
    accept: AcceptSettings = msgspec.field(default_factory=AcceptSettings)

    def __post_init__(self) -> None:
        if self.name and not _NAME.fullmatch(self.name):
            raise ConfigError(
                "name: use up to 200 letters, digits, '.', '_' and '-', "
                "starting with a letter or digit"
            )
        # The address is not echoed, in case somebody has put a password in it.
        if not _is_transport(self.transport):
            raise ConfigError(
                'transport: expected "kafka://HOST:PORT[,HOST:PORT...]" or "sqlite:///PATH"; '
                "credentials go in [security]"
            )
        zone(self.timezone)


def _is_transport(url: str) -> bool:
    if url.startswith("kafka://"):
        found = map(_ADDRESS.fullmatch, url.removeprefix("kafka://").rstrip("/").split(","))
        return all(address and int(address[1] or 0) < 2**16 for address in found)
    return bool(re.fullmatch(r"sqlite:///[^\0]+", url))


def load_config(path: str | Path | None, *, need_name: bool = True) -> Config:
    """Read a configuration. With no path, it comes from the environment alone."""
    settings = {} if path is None else _read(Path(path))
    variables = _override(settings, os.environ)
    for plugin, default in _DEFAULT_PLUGINS.items():
        if isinstance(settings.get(plugin), dict):
            settings[plugin].setdefault("name", default)
    place = str(path or "the environment")
    if path and variables:
        place += f" (with {', '.join(variables)})"
    folder = str(Path(path).absolute().parent) if path else "."
    try:
        experts = read_sources(settings.pop("experts", ()), ModelSettings, folder)
        feeds = read_sources(settings.pop("feeds", ()), FeedSettings, folder)
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None
    try:
        config = msgspec.convert(settings, Config, dec_hook=lambda _, text: Secret(text))
    except msgspec.ValidationError as error:
        raise ConfigError(f"{place}: {_plainly(error)}") from None
    if need_name and not config.name:
        raise ConfigError(f'{place}: name is missing; add a line such as name = "demand"')
    return msgspec.structs.replace(config, experts=experts, feeds=feeds)


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not a TOML file: {error}") from None
    security = settings.get("security")
    for key in _SECRETS:
        if isinstance(security, dict) and key in security:
            raise ConfigError(
                f"{path}: security.{key} does not belong in this file; "
                f"set {_PREFIX}SECURITY_{key.upper()} or security.{key}_file"
            )
    return settings


def _override(settings: dict[str, Any], environment: Mapping[str, str]) -> list[str]:
    """Apply MIXABLE_KEY and MIXABLE_SECTION_KEY, and return the names of those that applied.

    Other variables with the prefix are not ours: Kubernetes sets MIXABLE_PORT and the like.
    """
    types = _field_types(Config)
    applied = []
    for variable, text in sorted(environment.items()):
        section, _, key = variable.removeprefix(_PREFIX).lower().partition("_")
        if not variable.startswith(_PREFIX) or section not in types:
            continue
        if key and types[section] is str:
            continue
        applied.append(variable)
        current = settings.get(section)
        if not key and section in _DEFAULT_PLUGINS and isinstance(current, dict):
            current["name"] = text
        elif not key:
            settings[section] = text
        else:
            if not isinstance(current, dict):
                named = section in _DEFAULT_PLUGINS and current is not None
                current = settings[section] = {"name": current} if named else {}
            key = key.removeprefix("_")
            current[key] = _value(text, _field_types(types[section]).get(key))
    return applied


def _field_types(kind: Any) -> dict[str, Any]:
    if not isinstance(kind, type) or not issubclass(kind, msgspec.Struct):
        return {}
    return get_type_hints(kind)


def _value(text: str, kind: Any) -> Any:
    """Text stays text where only text will do; elsewhere a TOML value is read as one."""
    if kind in (str, str | None, Secret | None):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError, RecursionError:
        return text


def _plainly(error: msgspec.ValidationError) -> str:
    problem, _, where = str(error).partition(" - at `$.")
    problem = problem.replace("Object contains unknown field", "unknown key")
    problem = problem.replace("`object`", "a section").replace("Expected", "expected")
    return f"{where.removesuffix('`')}: {problem}" if where else problem
