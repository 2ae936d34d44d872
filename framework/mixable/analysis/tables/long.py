"""Tables with a row for each expert, or for each component of each expert."""

from dataclasses import dataclass

import numpy as np

from mixable.analysis.tables.keys import Labels, labels
from mixable.analysis.tables.numbers import Numbers
from mixable.analysis.tables.repeats import agreed_rows
from mixable.analysis.tables.selection import chosen_experts
from mixable.analysis.tables.sheet import Reading, Sheet, quoted
from mixable.analysis.tables.table import Integers, ResultForm
from mixable.analysis.tables.values import (
    Forecasts,
    Rounds,
    blank_incomplete,
    checked_confidence,
    component_label,
    empty_block,
    given_components,
    ordered_components,
    single_numbers,
)
from mixable.errors import ConfigError, InputError


@dataclass(frozen=True)
class Long:
    """The names of the columns."""

    expert: str
    component: str | None
    value: str
    confidence: str | None

    def numeric(self) -> list[str]:
        return [name for name in (self.value, self.confidence) if name]

    def within(self) -> list[str]:
        return [name for name in (self.expert, self.component) if name]

    def chosen_rows(self, sheet: Sheet, reading: Reading) -> Sheet:
        """The rows of the experts that the options keep."""
        experts = labels(sheet, sheet.cells[self.expert])
        chosen = chosen_experts(sheet, experts.names, reading)
        outcome = reading.options.outcome or "y"
        if outcome in chosen:
            raise InputError(
                f"{sheet.origin}: the outcome {quoted(outcome)} is among the experts; "
                "give it a column of its own, or a file of its own with --outcomes"
            )
        if not chosen:
            raise InputError(f"{sheet.origin}: --experts and --ignore leave no expert")
        return sheet.take(experts.among(chosen) >= 0)

    def read(self, sheet: Sheet, numbers: Numbers, rounds: Rounds, reading: Reading) -> Forecasts:
        experts = labels(sheet, sheet.cells[self.expert])
        of_row = np.arange(len(sheet)) if rounds.of_row is None else rounds.of_row
        slot = of_row * len(experts.names) + experts.values
        values = numbers[self.value]
        listed = values.ndim > 1 and reading.vector and self.component is None
        components, entry, reordered = self._components(sheet, reading)
        if listed:
            components = given_components(reading) or tuple(map(str, range(values.shape[1])))
            if len(components) != values.shape[1]:
                raise sheet.error(0, self.value, f"does not hold lists of {len(components)}")
            blank_incomplete(values, "forecasts", reading)
        else:
            values = np.where(entry[:, None] < 0, np.nan, single_numbers(sheet, self.value, values))

        keep = reading.options.keep
        block = empty_block(sheet.origin, rounds.count, experts.names, len(components) or 1)
        block[:] = np.nan
        rows = agreed_rows(sheet, [slot, entry], values, keep, self.value, rounds.advice)
        if listed:
            block[of_row[rows], experts.values[rows]] = values[rows]
        else:
            block[of_row[rows], experts.values[rows], entry[rows]] = values[rows, 0]
            blank_incomplete(block, "forecasts", reading)

        confidence = None
        if self.confidence:
            given = checked_confidence(sheet, self.confidence, numbers[self.confidence])
            rows = agreed_rows(sheet, [slot], given, keep, self.confidence, rounds.advice)
            confidence = np.ones(block.shape[:2])
            confidence[of_row[rows], experts.values[rows]] = given[rows, 0]
        form = ResultForm(() if listed else tuple(f":{label}" for label in components))
        return Forecasts(experts.names, block, confidence, components, form, reordered)

    def _components(self, sheet: Sheet, reading: Reading) -> tuple[tuple[str, ...], Integers, bool]:
        """The components, each row's index among them or -1, and whether they were reordered."""
        if self.component is None:
            return (), np.zeros(len(sheet), np.int64), False
        if not reading.vector:
            raise InputError(
                f"{sheet.origin}: column {quoted(self.component)} makes the forecasts vectors, "
                "but the game takes single numbers; choose another with --game"
            )
        spelt = labels(sheet, sheet.cells[self.component])
        found = Labels(tuple(map(component_label, spelt.names)), spelt.values)
        _, first = np.unique(found.values, return_index=True)
        in_input_order = (found.names[index] for index in np.argsort(first))
        components, reordered = ordered_components(sheet.origin, in_input_order, reading)
        return components, found.among(components), reordered


def long_layout(sheet: Sheet, reading: Reading) -> Long | None:
    """The columns that --long names, or else `expert`, `value` and perhaps `component`."""
    if reading.options.long is None:
        expert = sheet.find("expert")
        if not (expert and (value := sheet.find("value"))):
            return None
        return Long(expert, sheet.find("component"), value, sheet.find("confidence"))
    names = sheet.need_all(reading.options.long, "--long")
    if len(set(names)) != len(names) or len(names) not in (2, 3):
        raise ConfigError("--long takes the columns EXPERT,VALUE or EXPERT,COMPONENT,VALUE")
    return Long(
        names[0], names[1] if len(names) == 3 else None, names[-1], sheet.find("confidence")
    )
