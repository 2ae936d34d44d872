"""Rows that share a key: which comes first, and whether they agree."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from mixable.analysis.tables.sheet import Sheet, first_true, quoted
from mixable.analysis.tables.table import Floats, Integers
from mixable.errors import InputError


def first_rows(keys: Sequence[Integers]) -> Integers | None:
    """For each row, the first row with its key. None when no key is repeated."""
    if rising(keys):
        return None
    # Tables are mostly made of sorted stretches, which a stable sort merges faster than hashing.
    order = np.lexsort(keys[::-1])
    leads = np.zeros(len(order), np.bool_)
    leads[:1] = True
    for key in keys:
        ordered = key.take(order)
        leads[1:] |= ordered[1:] != ordered[:-1]
    if leads.all():
        return None
    starts, rows = np.flatnonzero(leads), np.empty_like(order)
    rows[order] = np.repeat(order[starts], np.diff(starts, append=len(order)))
    return rows


def rising(keys: Sequence[Integers]) -> bool:
    """Whether the rows are sorted by these keys, taken in some order, and so all differ."""
    return any(_increasing(order) for order in permutations(keys[:3]))


def _increasing(keys: Sequence[Integers]) -> bool:
    tied = np.ones(max(len(keys[0]) - 1, 0), np.bool_)
    for key in keys:
        earlier, later = key[:-1], key[1:]
        if (tied & (later < earlier)).any():
            return False
        tied &= later == earlier
        if not tied.any():
            return True
    return False


def distinct(keys: Sequence[Integers]) -> tuple[Integers, Integers] | None:
    """The first row of each key, and each row's index among those. None when none is repeated."""
    if (first := first_rows(keys)) is None:
        return None
    leads = first == np.arange(len(first))
    return np.flatnonzero(leads), (np.cumsum(leads) - 1)[first]


def agreed_rows(
    sheet: Sheet, keys: Sequence[Integers], values: Floats, keep: str | None, what: str, advice: str
) -> Integers:
    """One row for each key that has a value. `values` is [rows, width], NaN where there is none."""
    rows = np.flatnonzero(~np.isnan(values[:, 0]))
    if keep == "last":
        rows = rows[::-1]
    whole = len(rows) == len(values) and keep != "last"
    if (first := first_rows(keys if whole else [key[rows] for key in keys])) is None:
        return rows
    differs = (values[rows] != values[rows[first]]).any(axis=1)
    if keep is None and differs.any():
        one, other = rows[first[first_true(differs)]], rows[first_true(differs)]
        second = sheet.place(other).removeprefix(f"{sheet.origin}, ")
        raise InputError(
            f"{sheet.place(one)} and {second} give different values of {quoted(what)} "
            f"({_shown(values[one])} and {_shown(values[other])}) with nothing to order them; "
            f"{advice}, or choose with --keep first or --keep last"
        )
    return np.compress(first == np.arange(len(rows)), rows)


def _shown(value: Floats) -> str:
    return str(value[0]) if len(value) == 1 else quoted(value.tolist())
