"""Which rows and experts the options keep."""

import fnmatch
import glob
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mixable.analysis.tables.moments import MomentReader
from mixable.analysis.tables.numbers import as_text, read_numbers
from mixable.analysis.tables.sheet import Mask, Reading, Sheet, listing, split_commas, tidy
from mixable.analysis.tables.values import single_numbers
from mixable.errors import ConfigError, InputError
from mixable.times import NO_TIME, parse_instant

RESULT = "mixable"
_ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_TEST = re.compile(r"(.+?)(!=|<=|>=|==?|<|>)(.*)")


@dataclass(frozen=True)
class RowTest:
    column: str
    sign: str
    operands: Sequence[str]

    @classmethod
    def parse(cls, text: str) -> RowTest:
        if not (match := _TEST.fullmatch(text)):
            raise ConfigError(f"--where: {text!r} is not a test such as horizon>=0 or zone=N,S")
        return cls(match[1].strip(), match[2], [tidy(match[3]), *split_commas([match[3]])])

    def passes(self, sheet: Sheet, reading: Reading) -> Mask:
        name = sheet.need(self.column, "--where")
        column = sheet.cells[name]
        if self.sign not in _ORDERINGS:
            text = as_text(sheet, column).str.normalize("NFC")
            listed = text.is_in(self.operands).fill_null(False)
            return (~listed if self.sign == "!=" else listed).to_numpy()
        compare = _ORDERINGS[self.sign]
        if (number := _as_number(self.operands[0])) is not None:
            values = single_numbers(sheet, name, read_numbers(sheet, [name], reading)[name])
            return np.asarray(compare(values[:, 0], number))
        moments = MomentReader(sheet, reading).read(name)
        if moments is None or moments.scale != "time":
            raise ConfigError(f"--where: {name!r} holds no times; compare it with a number")
        try:
            bound = parse_instant(self.operands[0], reading.timezone)
        except InputError as error:
            raise ConfigError(f"--where {name}{self.sign}: {error}") from None
        return np.asarray(compare(moments.values, bound) & (moments.values != NO_TIME))


def filtered(sheet: Sheet, tests: Iterable[RowTest], reading: Reading) -> Sheet:
    for test in tests:
        sheet = sheet.take(test.passes(sheet, reading))
        if not len(sheet):
            shown = f"{test.column}{test.sign}{test.operands[0]}"
            raise InputError(f"{sheet.origin} has no rows left with {shown}")
    return sheet


def _as_number(text: str) -> float | None:
    number = pl.Series([text]).cast(pl.Float64, strict=False).fill_nan(None)[0]
    return None if number is None else float(number)


def is_result(name: str) -> bool:
    return name == RESULT or name.startswith((f"{RESULT}-", f"{RESULT}:"))


def matching(names: Iterable[str], patterns: Sequence[str]) -> dict[str, set[str]]:
    """For each pattern, the names that it matches. One that matches none may list several."""
    names = list(names)
    found: dict[str, set[str]] = {}
    for pattern in patterns:
        whole = _matches(names, tidy(pattern))
        if whole or "," not in pattern:
            found[pattern] = whole
        else:
            found |= {part: _matches(names, part) for part in split_commas([pattern])}
    return found


def _matches(names: Sequence[str], pattern: str) -> set[str]:
    if pattern in names:
        return {pattern}
    shape = re.compile(fnmatch.translate("*".join(map(glob.escape, pattern.split("*")))), re.I)
    return {name for name in names if shape.fullmatch(name)}


def ignored(names: Iterable[str], reading: Reading) -> set[str]:
    return set().union(*matching(names, reading.options.ignore).values())


def chosen_experts(sheet: Sheet, names: Sequence[str], reading: Reading) -> list[str]:
    """Those of the possible experts that --experts and --ignore leave, sorted."""
    options = reading.options
    for pattern, found in matching([*names, *sheet.cells], options.ignore).items():
        if not found:
            reading.remarks.append(f"--ignore {pattern!r} matches no column or expert")
    chosen = set(names)
    if options.experts:
        matches = matching(names, options.experts)
        if unmatched := [pattern for pattern, found in matches.items() if not found]:
            raise InputError(
                f"--experts: {sheet.origin} has no expert {listing(unmatched)}; "
                f"it has {listing(names, 20) or 'none'}"
            )
        chosen = set().union(*matches.values())
    return sorted(name for name in chosen - ignored(names, reading) if not is_result(name))
