"""What wide and long tables have in common: vectors' components, confidence and features."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from mixable.analysis.tables.numbers import beyond_limit
from mixable.analysis.tables.repeats import agreed_rows
from mixable.analysis.tables.sheet import Reading, Sheet, listing, split_commas
from mixable.analysis.tables.table import Floats, Integers, ResultForm
from mixable.analysis.tables.timing import natural_order
from mixable.errors import InputError
from mixable.limits import NAME_LENGTH, VALUE_WIDTH

# Of rounds times experts times components: 4 GB of numbers.
LARGEST_TABLE = 500_000_000
_LEVEL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")

# No power of two, at which columns would compete for one part of the cache.
_CACHED_ROUNDS = 3_000


@dataclass(frozen=True)
class Rounds:
    count: int
    # Per row, its round. None when each row is a round.
    of_row: Integers | None
    # What to do about two rows of one round that disagree.
    advice: str = ""


@dataclass(frozen=True)
class Forecasts:
    experts: tuple[str, ...]
    values: Floats
    confidence: Floats | None
    components: tuple[str, ...] = ()
    form: ResultForm = field(default_factory=ResultForm)
    # Whether the input lists the components in another order, so that an index would be unclear.
    reordered: bool = False


def component_label(text: str) -> str:
    """One spelling for each number, so that 0.50 and .5 are one level."""
    return f"{float(text):.12g}" if _LEVEL.fullmatch(text) else text


def ordered_components(
    origin: str, found: Iterable[str], reading: Reading
) -> tuple[tuple[str, ...], bool]:
    """As --components says, or else rising; and whether that moved labels that are not numbers."""
    seen = list(dict.fromkeys(found))
    if wanted := given_components(reading):
        if missing := [label for label in wanted if label not in seen]:
            raise InputError(
                f"--components: {origin} has no component {listing(missing)}; "
                f"it has {listing(seen, 20) or 'none'}"
            )
        return wanted, False
    if len(seen) > VALUE_WIDTH:
        raise InputError(f"{origin} has {len(seen)} components, over the limit of {VALUE_WIDTH}")
    if all(_LEVEL.fullmatch(label) for label in seen):
        return tuple(sorted(seen, key=float)), False
    order = natural_order(seen)
    return tuple(order), order != seen


def given_components(reading: Reading) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(component_label, split_commas(reading.options.components))))


def empty_block(origin: str, rounds: int, experts: Sequence[str], width: int) -> Floats:
    """[rounds, experts, width]."""
    if long := [name for name in experts if not 0 < len(name) <= NAME_LENGTH]:
        raise InputError(
            f"{origin}: {listing(long)} is not a name of 1 to {NAME_LENGTH} characters"
        )
    if rounds * len(experts) * width > LARGEST_TABLE:
        raise InputError(
            f"{origin}: {rounds} rounds of {len(experts)} experts and {width} components are "
            f"over the limit of {LARGEST_TABLE:,} numbers; split it with --where"
        )
    return np.empty((rounds, len(experts), width))


def fill_side_by_side(block: Floats, parts: Sequence[Floats]) -> bool:
    """Each part is [rounds, any]. False if a value is beyond the limit.

    Written or checked whole, every part would pass through all the block, or through the memory.
    """

    def fill(start: int) -> bool:
        rows = slice(start, start + _CACHED_ROUNDS)
        columns = np.concatenate([part[rows].T for part in parts] or [np.empty(0)])
        block[rows] = columns.T.reshape(block[rows].shape)
        return beyond_limit(columns)

    starts = range(0, len(block), _CACHED_ROUNDS)
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return not sum(threads.map(fill, starts) if len(starts) > 1 else map(fill, starts))


def per_round(sheet: Sheet, rounds: Rounds, values: Floats, what: str, reading: Reading) -> Floats:
    """The one value that the rows of each round give. `values` is [rows, width]."""
    if rounds.of_row is None:
        return values
    rows = agreed_rows(sheet, [rounds.of_row], values, reading.options.keep, what, rounds.advice)
    result = np.full((rounds.count, values.shape[1]), np.nan)
    result[rounds.of_row[rows]] = values[rows]
    return result


def blank_incomplete(values: Floats, what: str, reading: Reading) -> None:
    """Make a vector that lacks some of its entries missing altogether."""
    if values.shape[-1] > 1:
        gaps = np.isnan(values)
        incomplete = gaps.any(axis=-1) & ~gaps.all(axis=-1)
        if count := int(incomplete.sum()):
            values[incomplete] = np.nan
            reading.remarks.append(f"{what} that lack some components count as missing: {count}")


def single_numbers(sheet: Sheet, name: str, values: Floats) -> Floats:
    """A column as [rows, 1]."""
    if values.ndim > 1:
        raise sheet.error(0, name, "holds lists, where single numbers are needed")
    return values[:, None]


def checked_confidence(sheet: Sheet, name: str, values: Floats) -> Floats:
    column = single_numbers(sheet, name, values)
    sheet.refuse((values < 0) | (values > 1), sheet.cells[name], "is not a confidence from 0 to 1")
    return column


def feature_columns(names: Iterable[str]) -> dict[str, str]:
    """The feature that each `feature:<name>` column holds."""
    return {name: name[8:].strip() for name in names if name[:8].lower() == "feature:"}
