"""Tables with a column for each expert, or for each component of each expert."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

import numpy as np

from mixable.analysis.tables.numbers import Numbers, holds_lists
from mixable.analysis.tables.selection import chosen_experts, is_result
from mixable.analysis.tables.sheet import Reading, Sheet, listing, loosely, quoted, split_commas
from mixable.analysis.tables.table import Floats, ResultForm
from mixable.analysis.tables.values import (
    Forecasts,
    Rounds,
    blank_incomplete,
    checked_confidence,
    component_label,
    empty_block,
    fill_side_by_side,
    given_components,
    ordered_components,
    per_round,
    single_numbers,
)
from mixable.errors import InputError

_CONFIDENCE = re.compile(r"(.+?)\s*:\s*confidence", re.IGNORECASE)
_INTERVAL = re.compile(r"(.+)(-(lo|hi)-([0-9]{1,2}(?:\.[0-9]+)?))", re.IGNORECASE)
_MEDIAN = "-median"


@dataclass(frozen=True)
class _Part:
    """A column that holds one component of an expert's vectors."""

    column: str
    expert: str
    component: str

    @property
    def suffix(self) -> str:
        suffix = self.column[len(self.expert) :]
        return suffix if suffix.startswith(("-", ":")) else f":{self.component}"


@dataclass(frozen=True)
class Wide:
    # By expert, in sorted order: its column, or one for each component.
    columns: dict[str, list[str]]
    confidence: dict[str, str]
    components: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    reordered: bool = False

    def numeric(self) -> list[str]:
        return [name for names in self.columns.values() for name in names] + [
            *self.confidence.values()
        ]

    def read(self, sheet: Sheet, numbers: Numbers, rounds: Rounds, reading: Reading) -> Forecasts:
        experts = tuple(self.columns)
        firsts = (names[0] for names in self.columns.values())
        arrays = (numbers[name] for name in firsts if holds_lists(sheet.cells[name]))
        lists = next((array for array in arrays if array.ndim > 1), None)
        listed = lists is not None and reading.vector and not self.components
        components = self.components
        if lists is not None and listed:
            components = given_components(reading) or tuple(map(str, range(lists.shape[1])))
        elif reading.options.components and not components:
            raise InputError(
                f"--components: {sheet.origin} has no lists, and no columns that end in each of "
                f"{listing(given_components(reading))}"
            )
        block = empty_block(sheet.origin, rounds.count, experts, len(components) or 1)
        parts = []
        for names in self.columns.values():
            for name in names:
                if listed:
                    values = _lists(sheet, name, numbers[name], len(components))
                    blank_incomplete(values, f"forecasts of {quoted(name)}", reading)
                else:
                    values = single_numbers(sheet, name, numbers.of_any_size(name))
                parts.append(per_round(sheet, rounds, values, name, reading))
        if not fill_side_by_side(block, parts):
            # Taken with its check, the column at fault names its row.
            for name in chain(*self.columns.values()):
                _ = numbers[name]
        blank_incomplete(block, "forecasts", reading)
        confidence = None
        if self.confidence:
            confidence = np.ones((rounds.count, len(experts)))
            for expert, name in self.confidence.items():
                values = checked_confidence(sheet, name, numbers[name])
                values = per_round(sheet, rounds, values, name, reading)[:, 0]
                confidence[:, experts.index(expert)] = np.nan_to_num(values, nan=1.0)
        form = ResultForm(self.suffixes)
        return Forecasts(experts, block, confidence, components, form, self.reordered)


def _lists(sheet: Sheet, name: str, values: Floats, width: int) -> Floats:
    if values.shape[1:] == (width,):
        return values
    filled = np.asarray(~np.isnan(values).reshape(len(values), -1).all(axis=1))
    sheet.refuse(filled, sheet.cells[name], f"is not a list of {width} numbers")
    return np.full((len(values), width), np.nan)


def _like_parts(names: Sequence[str]) -> list[str]:
    """Those spelt NAME:PART whose NAME has other parts."""
    owners = Counter(name.rpartition(":")[0] for name in names)
    return [name for name in names if (owner := name.rpartition(":")[0]) and owners[owner] > 1]


def wide_layout(sheet: Sheet, names: Sequence[str], reading: Reading) -> Wide:
    """Sort out the columns that are not keys, outcomes or features."""
    names = [name for name in names if not is_result(name)]
    confidence = {match[1]: name for name in names if (match := _CONFIDENCE.fullmatch(name))}
    names = [name for name in names if not _CONFIDENCE.fullmatch(name)]
    parts = _parts(names, reading) if reading.vector else []
    if parts:
        possible = list(dict.fromkeys(part.expert for part in parts))
    else:
        possible = [name for name in names if not _INTERVAL.fullmatch(name)]
    experts = chosen_experts(sheet, possible, reading)
    used = {part.column for part in parts} if parts else set(possible)
    if (aside := [name for name in names if name not in used]) and not reading.options.experts:
        wanted = "vectors" if parts else "single numbers"
        reading.remarks.append(f"the game takes {wanted}, so these are unused: {listing(aside)}")
    if not reading.vector and (alike := _like_parts(experts)):
        reading.remarks.append(
            f"{listing(alike, 3)} were each read as an expert; if they are parts of vectors, "
            "choose a game such as kl or pinball with --game"
        )
    if twice := sheet.repeated.intersection(experts):
        raise InputError(
            f"{sheet.origin}: two columns have one name; rename one, "
            f"or use --ignore {quoted(min(twice))}"
        )
    trusted = _confidence(sheet, confidence, experts, reading)
    if not parts:
        columns = {expert: [expert] for expert in experts}
        return Wide(columns, trusted, () if experts else given_components(reading))

    kept = set(experts)
    parts = [part for part in parts if part.expert in kept]
    components, reordered = ordered_components(sheet.origin, (p.component for p in parts), reading)
    grid = {(part.expert, part.component): part for part in parts}
    if len(grid) < len(parts):
        twins = [part.column for part in parts if grid[part.expert, part.component] is not part]
        raise InputError(f"{sheet.origin}: {listing(twins)} repeats a component of its expert")
    for expert in experts:
        if missing := [label for label in components if (expert, label) not in grid]:
            raise InputError(
                f"{sheet.origin}: {quoted(expert)} has no column for {listing(missing)}; leave it "
                "out with --ignore, or choose the components that all have with --components"
            )
    columns = {expert: [grid[expert, label].column for label in components] for expert in experts}
    suffixes = tuple(grid[experts[0], label].suffix for label in components) if experts else ()
    return Wide(columns, trusted, components, suffixes, reordered)


def _confidence(
    sheet: Sheet, columns: Mapping[str, str], experts: Sequence[str], reading: Reading
) -> dict[str, str]:
    by_spelling = {loosely(expert): expert for expert in experts} if columns else {}
    trusted = {}
    for owner, name in columns.items():
        if expert := owner if owner in experts else by_spelling.get(loosely(owner)):
            trusted[expert] = name
        elif not (reading.options.experts or reading.options.ignore):
            raise InputError(f"{sheet.origin}: {quoted(name)} is the confidence of no expert")
    return trusted


def _parts(names: Sequence[str], reading: Reading) -> list[_Part]:
    parts = []
    for name in names:
        if match := _INTERVAL.fullmatch(name):
            half = Decimal(match[4]) / 200
            level = Decimal("0.5") + (half if match[3].lower() == "hi" else -half)
            parts.append(_Part(name, match[1], component_label(str(level))))
        elif ":" in name:
            expert, _, label = name.rpartition(":")
            parts.append(_Part(name, expert.strip(), component_label(label.strip())))
    experts = dict.fromkeys(part.expert for part in parts)
    if {expert + _MEDIAN for expert in experts} <= set(names):
        parts += [_Part(expert + _MEDIAN, expert, "0.5") for expert in experts]
    return parts or _parts_by_ending(names, split_commas(reading.options.components))


def _parts_by_ending(names: Sequence[str], endings: Sequence[str]) -> list[_Part]:
    """Columns such as B365H, B365D and B365A, where the whole set is there."""
    if not endings:
        return []
    present = set(names)
    stems = [name.removesuffix(endings[0]) for name in names if name.endswith(endings[0])]
    return [
        _Part(stem + ending, stem.rstrip("_-. "), component_label(ending))
        for stem in stems
        if stem.rstrip("_-. ") and all(stem + ending in present for ending in endings)
        for ending in endings
    ]
