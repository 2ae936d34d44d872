"""What the readers of export files share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from mixable.api import tables
from mixable.times import instant
from mixable_electricity.readings import Quantity, Reading

# A row's start and length, or None for a row that stands for no time at all.
Interval = tuple[int, int] | None

_UTC = ZoneInfo("UTC")


def plain_reading() -> tables.Reading:
    # The grids never write a decimal comma, even between semicolons.
    return tables.Reading(tables.TableOptions(decimal="point"), _UTC, False)


def parsed[Parsed](
    sheet: tables.Sheet, columns: Sequence[str], parse: Callable[..., Parsed], example: str
) -> list[Parsed]:
    """`parse` of each row's cells, in order. It raises ValueError for those it cannot read."""
    found = []
    for row, cells in enumerate(zip(*(sheet.cells[name] for name in columns), strict=True)):
        texts = ["" if cell is None else str(cell) for cell in cells]
        try:
            found.append(parse(*texts))
        except ValueError, OverflowError:
            problem = f"{' '.join(texts)[:80]!r} is not a time such as {example!r}"
            raise sheet.error(row, columns[0], problem) from None
    return found


def readings_of(
    sheet: tables.Sheet, intervals: Sequence[Interval], columns: Mapping[Quantity, str | None]
) -> Iterator[Reading]:
    for quantity, name in columns.items():
        if name is not None:
            values = tables.read_numbers(sheet, [name], plain_reading())[name].tolist()
            for interval, value in zip(intervals, values, strict=True):
                if interval is not None:
                    yield Reading(quantity, *interval, value)


def column(sheet: tables.Sheet, *beginnings: str) -> str | None:
    """The first column whose name starts in one of these ways."""
    return next((name for name in sheet.cells if name.startswith(beginnings)), None)


class LocalClock:
    """Places clock readings that come in order, through clock changes."""

    def __init__(self, timezone: ZoneInfo) -> None:
        self._timezone = timezone
        self._seen = set[datetime]()

    def place(self, reading: datetime) -> int | None:
        """None for a skipped time. A repeated one is its second pass once it has been seen."""
        local = reading.replace(tzinfo=self._timezone, fold=reading in self._seen)
        self._seen.add(reading)
        shown = local.astimezone(UTC).astimezone(self._timezone).replace(tzinfo=None)
        return instant(local, self._timezone) if shown == reading else None
