from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.errors import MixableError

NAN = float("nan")


def read(source, zone="UTC", vector=False, **options):
    return read_table(source, TableOptions(**options), ZoneInfo(zone), vector=vector)


def refusal(source, **options):
    with pytest.raises(MixableError) as caught:
        read(source, **options)
    return str(caught.value)


def at(*times):
    """Instants of ISO times, which are UTC unless they have an offset."""
    parsed = (datetime.fromisoformat(time) for time in times)
    zoned = (time if time.tzinfo else time.replace(tzinfo=ZoneInfo("UTC")) for time in parsed)
    return [round(time.timestamp() * 1e6) for time in zoned]


def same(values, expected):
    np.testing.assert_array_equal(values, np.array(expected), strict=False)
    assert np.shape(values) == np.shape(expected)


def meaning(table):
    """All that a table says, in a form that the order of its rows does not change."""

    def subject(index):
        target = int(table.target[index])
        name = table.target_names[target] if table.target_names else target
        return table.series_names[table.series[index]], name

    rounds = [
        (*subject(index), int(table.due[index]), repr(table.forecasts[index].tolist()))
        for index in range(len(table.target))
    ]
    outcomes = table.outcomes
    reports = [
        (*subject(index), int(time), value.tolist())
        for index, time, value in zip(
            outcomes.round, outcomes.available_at, outcomes.value, strict=True
        )
    ]
    return table.experts, table.components, sorted(rounds), sorted(reports)
