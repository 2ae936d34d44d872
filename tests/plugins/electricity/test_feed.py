"""What a feed sends from one read to the next."""

from datetime import datetime, timedelta

import pytest

from mixable.api import Outcome, Request
from mixable.errors import InputError
from mixable_electricity.feed import Gates
from mixable_electricity.files.feed import GridFile
from tests.plugins.electricity.helpers import Reader, label


@pytest.fixture
def path(tmp_path):
    return tmp_path / "demand.csv"


def write(path, demand, forecast=()):
    """Hours from the start of 2024."""
    columns = [dict(enumerate(values)) for values in (demand, forecast)]
    path.write_text(
        "time,demand,forecast\n"
        + "".join(
            f"{datetime(2024, 1, 1) + timedelta(hours=hour)},"
            f"{columns[0].get(hour, '')},{columns[1].get(hour, '')}\n"
            for hour in range(max(map(len, columns)))
        )
    )


def test_history_is_sent_as_it_became_known(path):
    write(path, range(48), range(48))
    read = Reader(GridFile(path=str(path), delay="30m")).read()
    assert {gate: len(targets) for gate, targets in read.packs.items()} == {
        "2023-12-31 10:00": 24,
        "2024-01-01 10:00": 24,
    }
    assert all(request.at == request.cutoff for request in read.of(Request))
    assert {o.at - o.target for o in read.of(Outcome)} == {timedelta(minutes=90)}
    assert not read.read().records


def test_a_later_read_sends_only_new_and_restated_demand(path, set_clock):
    reader = Reader(GridFile(path=str(path), restated="10h"))
    set_clock("2024-01-02T06:05Z")
    write(path, [1] * 30)
    assert len(reader.read().demand) == 30
    set_clock("2024-01-02T07:05Z")
    write(path, [9] + [1] * 24 + [2, "", 1, 1, 1, 3])
    assert reader.read().demand == {"2024-01-02 01:00": 2, "2024-01-02 06:00": 3}
    assert not reader.read().records


def test_the_operator_is_heard_until_the_gate_and_not_after(path, set_clock):
    reader = Reader(GridFile(path=str(path)))
    set_clock("2024-01-01T08:00Z")
    write(path, [1] * 8)
    assert list(reader.read().packs) == ["2023-12-31 10:00", "2024-01-01 10:00"]
    for clock, forecast, expected in [("08:30", 5, {5}), ("09:00", 5, set()), ("09:30", 6, {6})]:
        set_clock(f"2024-01-01T{clock}Z")
        write(path, [1] * 8, [forecast] * 48)
        assert set(reader.read().forecasts.values()) == expected
    assert min(reader.forecasts) == "2024-01-02 00:00"
    set_clock("2024-01-01T10:30Z")
    write(path, [1] * 8, [7] * 48)
    assert not reader.read().forecasts
    assert list(reader.packs) == ["2024-01-02 10:00"]


def test_after_an_outage_no_round_opens_for_an_interval_that_has_begun(path, set_clock):
    reader = Reader(GridFile(path=str(path)))
    set_clock("2024-01-01T12:00Z")
    write(path, [1] * 12)
    reader.read()
    set_clock("2024-01-06T11:30Z")
    write(path, [1] * 131)
    assert len(reader.read().demand) == 119
    assert {gate: targets[0] for gate, targets in reader.packs.items()} == {
        "2024-01-05 10:00": "2024-01-06 12:00",
        "2024-01-06 10:00": "2024-01-07 00:00",
        "2024-01-07 10:00": "2024-01-08 00:00",
    }


def test_rounds_still_open_when_the_data_cannot_be_read(path, set_clock):
    reader = Reader(GridFile(path=str(path)))
    set_clock("2024-01-01T09:00Z")
    write(path, [1] * 9)
    reader.read()
    path.unlink()
    set_clock("2024-01-01T11:00Z")
    with pytest.raises(InputError, match="cannot be read"):
        reader.read()
    assert list(reader.packs) == ["2024-01-02 10:00"]


def test_demand_dated_in_the_future_does_not_stall_the_feed(path, set_clock):
    reader = Reader(GridFile(path=str(path)))
    set_clock("2024-01-01T09:00Z")
    for hours in (5, 6):
        write(path, [1] * hours)
        path.write_text(path.read_text() + "2042-01-01 00:00:00,1,\n")
        reader.read()
    assert reader.demand == {"2024-01-01 05:00": 1}


def test_gates_alone_open_each_round_once(set_clock):
    reader = Reader(Gates(intraday=("18:00",), step="30m"), "Europe/Paris")
    set_clock("2025-03-29T08:00Z")
    assert {gate: len(targets) for gate, targets in reader.read().packs.items()} == {
        "2025-03-29 09:00": 46,
        "2025-03-29 17:00": 12,
        "2025-03-30 08:00": 48,
    }
    set_clock("2025-03-29T16:30Z")
    assert {label(request.cutoff) for request in reader.read().records} == {"2025-03-30 16:00"}
