"""CSV, xlsx and Parquet files, whatever their names say, read as Sheets."""

import csv
import io
import warnings
import zipfile
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
lazy import openpyxl
lazy from bs4.dammit import UnicodeDammit
lazy from xopen import xopen

from mixable.analysis.tables.grids import (
    HEAD_ROWS,
    Row,
    find_header,
    gather,
    grid_sheet,
    trimmed,
)
from mixable.analysis.tables.sheet import Reading, Sheet, listing
from mixable.errors import ConfigError, InputError, MixableError

# Of a text file or a workbook, once unpacked.
LARGEST_FILE = 2**31
_HEAD_BYTES = 2**20
_FIRST_DAY = datetime(1900, 1, 1)


def read_file(path: Path, marks: Sequence[str], reading: Reading) -> Sheet:
    """`marks` are names that the header is likely to hold."""
    origin = str(path)
    with _blamed(f"{path} cannot be read"):
        data = _unpacked(path)
        if data.startswith(b"PAR1"):
            return _parquet(origin, data)
    if data.startswith(b"PK\3\4"):
        with _blamed(f"{path} is not a readable xlsx workbook"):
            return _workbook(origin, data, marks, reading)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or encrypted workbook; save it as xlsx or CSV")
    return _text(origin, _in_utf8(path, data, reading), marks, reading)


@contextmanager
def _blamed(problem: str) -> Iterator[None]:
    """Every decompressor and parser has errors of its own for a damaged file."""
    try:
        yield
    except MixableError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{problem}: {reason}") from None


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() != ".zip":
        with xopen(path, "rb", threads=0) as stream:
            return _limited(path, stream)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files; unpack it and name one")
        with archive.open(names[0]) as member:
            return _limited(path, member)


def _limited(path: Path, stream: IO[bytes]) -> bytes:
    # A file that is not compressed comes in the first read, and is never copied.
    data = io.BytesIO(stream.read(min(path.stat().st_size, LARGEST_FILE)))
    data.seek(0, io.SEEK_END)
    while chunk := stream.read(2**22):
        data.write(chunk)
        _check_size(str(path), data.tell())
    return data.getvalue()


def _check_size(origin: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{origin} is over the limit of {LARGEST_FILE:,} bytes; split it")


def _parquet(origin: str, data: bytes) -> Sheet:
    frame = pl.read_parquet(data)
    return Sheet.of(origin, frame.to_dict().items(), np.arange(1, len(frame) + 1))


def _in_utf8(path: Path, data: bytes, reading: Reading) -> bytes:
    if data in (b"", BOM_UTF8):
        return b""
    if encoding := reading.options.encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise ConfigError(
                f"{path} cannot be read with --encoding {encoding}: {error}"
            ) from None
    if b"\0" not in data[:80]:
        with suppress(UnicodeError):
            return data if data.isascii() else data.decode("utf-8-sig").encode()
    # It goes by a byte-order mark, then tries these in turn. Detectors that weigh up the text
    # instead take short UTF-8 files of numbers for Windows ones.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if decoded.contains_replacement_characters or "\0" in text[:20]:
        raise InputError(f"{path} is not a table, or is text that needs --encoding")
    if not encoding.startswith("utf"):
        reading.remarks.append(f"{path} is read as {encoding}; --encoding names another")
    return text.encode()


def _text(origin: str, data: bytes, marks: Sequence[str], reading: Reading) -> Sheet:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    heads = {mark: _head(data, mark) for mark in ",;\t|"}
    separator = max(heads, key=lambda mark: _fit(heads[mark], marks))
    _, above = find_header(heads[separator], marks)
    rows = _rows(origin, data, separator)
    header = next(islice(rows, above, None), [])
    body = _plain_body(data, separator, above, len(header))
    cells, lengths = gather(origin, rows, len(header)) if body is None else (body, None)
    return grid_sheet(origin, header, above + 1, cells, lengths, reading.remarks, separator)


def _fit(head: Sequence[Row], marks: Sequence[str]) -> tuple[int, int, int]:
    """How well a separator suits. Decimal commas part the rows too, but not the header."""
    (marked, filled), _ = find_header(head, marks)
    widths = Counter(len(row) for row in head if len(row) > 1)
    return marked, max(widths.values(), default=0), filled


def _head(data: bytes, separator: str) -> list[Row]:
    lines = io.StringIO(data[:_HEAD_BYTES].decode(errors="ignore"))
    head = list[Row]()
    with suppress(csv.Error):
        head += islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEAD_ROWS)
    return head


def _rows(origin: str, data: bytes, separator: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8")
    number = 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield row
    except csv.Error as error:
        raise InputError(f"{origin}, row {number + 1}: not valid CSV ({error})") from None


def _plain_body(data: bytes, separator: str, above: int, width: int) -> pl.DataFrame | None:
    """The cells, several times faster, if nothing is quoted and all rows are equally long."""
    if above or width < 2:
        return None
    body = data.partition(b"\n")[2].rstrip(b"\n")
    if b'"' in body:
        return None
    try:
        cells = pl.read_csv(body, has_header=False, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    # Polars refuses a row that is too long, so the total shows whether any is too short.
    count = _occurrences(body, "\n") + 1
    if cells.shape != (count, width) or _occurrences(body, separator) != count * (width - 1):
        return None
    blanks = (blank.encode() for blank in " \t\v\f" if blank != separator)
    return cells if body.isascii() and not any(map(body.__contains__, blanks)) else trimmed(cells)


def _occurrences(data: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    parts = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**20 + 1)
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)


def _workbook(origin: str, data: bytes, marks: Sequence[str], reading: Reading) -> Sheet:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(origin, sum(member.file_size for member in archive.infolist()))
    # It warns of styles and extensions that it drops, none of which hold values.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(io.BytesIO(data), True, data_only=True)) as book,
    ):
        pages = {page.title: page for page in book.worksheets}
        title = _sheet_title(origin, pages, marks, reading)
        rows = _page_rows(pages[title])
        head = list(islice(rows, HEAD_ROWS))
        _, above = find_header(head, marks)
        header = head[above] if head else []
        cells, _ = gather(origin, chain(head[above + 1 :], rows), len(header))
    return grid_sheet(origin, header, above + 1, cells, None, reading.remarks)


def _sheet_title(origin: str, pages: dict[str, Any], marks: Sequence[str], reading: Reading) -> str:
    if (title := reading.options.sheet) is not None:
        if title not in pages:
            raise InputError(f"{origin} has no sheet {title!r}; --sheet takes {listing(pages)}")
        return title
    scores = {
        title: find_header(list(islice(_page_rows(page), HEAD_ROWS)), marks)[0]
        for title, page in pages.items()
    }
    tables = [title for title, (marked, _) in scores.items() if marked]
    if len(tables) > 1:
        raise InputError(f"{origin} has several tables; choose with --sheet: {listing(tables)}")
    return max(scores, key=scores.__getitem__)


def _page_rows(page: Any) -> Iterator[Row]:
    # Some programs record a wrong size, and the rows beyond it would be lost.
    page.reset_dimensions()
    for row in page.iter_rows():
        cells = [_cell_text(cell) for cell in row]
        # Formatting can make a row thousands of empty cells long.
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    # Times of day that reach 24:00 are stored as lengths of time, or as the calendar's first day.
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if value == _FIRST_DAY and "d" not in cell.number_format.lower():
        return "24:00:00"
    # A workbook stores a date as its midnight. Only the format tells the two apart.
    if isinstance(value, datetime) and value.time() == time():
        value = value if "h" in cell.number_format.lower() else value.date()
    return "" if value is None else str(value)
