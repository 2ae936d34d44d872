"""The feed for a file, or for a folder of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import field

from mixable.api import InputError, tables
from mixable_electricity.feed import GridFeed
from mixable_electricity.files import eia, entsoe, other, rte
from mixable_electricity.readings import Reading


class GridFile(GridFeed, kw_only=True):
    """Demand and the operator's forecast from export files: RTE, ENTSO-E, EIA-930 or any table."""

    name = "grid-file"
    every = "5m"

    # A file, or a folder whose files are read in the order of their names.
    path: str = ""
    # The rest are for tables that are no known grid's export.
    columns: dict[Literal["time", "demand", "forecast", "temperature"], str] = field(
        default_factory=dict
    )
    time_marks: Literal["start", "end"] = "start"
    # Options of the table reader, such as `date_order`, `decimal` and `where`.
    table: dict[str, Any] = field(default_factory=dict)

    def setup(self) -> None:
        super().setup()
        self._options = other.table_options(self.table)
        if type(self) is GridFile and not self.path:
            raise self.refuse("`path` must name a file or a folder")

    def readings(self, since: int | None) -> Sequence[Reading]:
        path = self.folder / self.path
        files = [path]
        if path.is_dir():
            files = sorted(f for f in path.iterdir() if f.is_file() and f.name[0] not in ".~")
        if not files:
            raise InputError(f"{path} holds no files")
        return [reading for file in files for reading in self._read(file)]

    def _read(self, path: Path) -> Iterator[Reading]:
        named = {str(role): name for role, name in self.columns.items()}
        marks = [*named.values(), *rte.MARKS, *eia.MARKS, "time", "demand"]
        sheet = tables.read_file(path, marks, tables.Reading(self._options, self.timezone, False))
        for grid in () if named else (rte, entsoe, eia):
            if grid.recognises(sheet):
                yield from grid.read(sheet)
                return
        yield from other.read(sheet, named, self.time_marks, self._options, self.timezone)
