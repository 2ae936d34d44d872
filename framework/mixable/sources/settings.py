"""The `[[experts]]` and `[[feeds]]` tables of a configuration."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from mixable.errors import ConfigError
from mixable.limits import NAME_LENGTH
from mixable.times import SECOND, Duration, duration


class SourceSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # An installed source, or the import path of a class or function, as in "my_models:naive".
    name: str
    # What weights, logs and saved state call it.
    label: str = ""
    # The longest that one call may take.
    timeout: Duration = "15s"
    # The table's other keys.
    options: dict[str, Any] = {}
    # Where an import path is also looked for: the configuration's own folder.
    folder: str = "."

    def __post_init__(self) -> None:
        if not 0 < len(self.label) <= NAME_LENGTH // 2:
            raise ConfigError(f"label: use 1 to {NAME_LENGTH // 2} characters")
        if not self.seconds:
            raise ConfigError("timeout: it must be above 0")

    @property
    def seconds(self) -> float:
        return duration(self.timeout, "timeout") / SECOND


class ModelSettings(SourceSettings, frozen=True, kw_only=True):
    # The series that it forecasts; * is a wildcard.
    series: str | tuple[str, ...] = "*"

    def covers(self, series: str) -> bool:
        patterns = (self.series,) if isinstance(self.series, str) else self.series
        return any(fnmatchcase(series, pattern) for pattern in patterns)


class FeedSettings(SourceSettings, frozen=True, kw_only=True):
    timeout: Duration = "5m"
    # The pause between reads. By default the feed's own.
    every: Duration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every is not None and not duration(self.every, "every"):
            raise ConfigError("every: it must be above 0")


def read_sources[Settings: SourceSettings](
    tables: Any, kind: type[Settings], folder: str = "."
) -> tuple[Settings, ...]:
    """Settings from names, or from tables in which a source's options stand beside ours."""
    section = "feeds" if kind is FeedSettings else "experts"
    if not isinstance(tables, list | tuple):
        raise ConfigError(f"{section}: write each one as a table headed [[{section}]]")
    found = []
    for number, table in enumerate(tables, 1):
        try:
            found.append(table if isinstance(table, kind) else _read(table, kind, folder))
        except msgspec.ValidationError as error:
            raise ConfigError(f"{section}, number {number}: {error}") from None
    refuse_shared_labels(section, (settings.label for settings in found))
    return tuple(found)


def refuse_shared_labels(section: str, labels: Iterable[str]) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise ConfigError(f"{section}: {count} are called {label!r}; give each its own label")


def _read[Settings: SourceSettings](table: Any, kind: type[Settings], folder: str) -> Settings:
    if not isinstance(table, str | Mapping):
        raise msgspec.ValidationError("expected a name or a table")
    options = {"name": table} if isinstance(table, str) else dict(table)
    keys = options.keys() & set(kind.__struct_fields__) - {"options", "folder"}
    ours = {key: options.pop(key) for key in keys}
    ours.setdefault("label", str(ours.get("name")).rpartition(":")[2])
    return msgspec.convert({**ours, "options": options, "folder": folder}, kind)
