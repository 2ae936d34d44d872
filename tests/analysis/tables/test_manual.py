"""The examples of docs/tables.md, and public files as their publishers ship them."""

import re
import tomllib

import numpy as np
import pytest

from mixable.analysis.tables.options import TableOptions
from mixable.times import DAY
from tests.analysis.tables.helpers import NAN, at, read, same
from tests.needs import ROOT, public_data

PAGE = (ROOT / "docs" / "tables.md").read_text(encoding="utf-8")
FOOTBALL, FLUSIGHT = (
    tomllib.loads(block)["table"] for block in re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
)


def test_every_option_is_on_the_page():
    flags = {"--" + name.replace("_", "-") for name in TableOptions.__struct_fields__}
    assert flags <= set(re.findall(r"--[a-z-]+", PAGE))


def test_the_standard_form(saved):
    table = read(saved(re.search(r"```csv\n(.*?)```", PAGE, re.DOTALL)[1]))
    same(table.forecasts[:, :, 0], [[71250, 70680], [NAN, 72900]])


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("raw/football_2005-2006_Premier.csv", (200, 9, 3)),
        ("other/football_england_2005_2009.csv.gz", (10262, 10, 3)),
    ],
)
def test_football(name, shape):
    table = read(public_data(name), **FOOTBALL)
    assert table.forecasts.shape == shape
    match = table.target.tolist().index(table.target_names.index("13/08/05 Everton"))
    same(table.forecasts[match, table.experts.index("B365")], [5, 3.4, 1.72])
    same(table.outcomes.value[match], [2])
    same([table.cutoff[match]], at("2005-08-14"))
    same(table.outcomes.available_at, table.cutoff + 1)


def test_flusight(monkeypatch):
    path = public_data("other/flusight_2023_24_quantiles.csv.gz")
    monkeypatch.chdir(path.parent)
    table = read(path, vector=True, **FLUSIGHT)
    assert table.series_names == ("06", "50", "US")
    assert table.forecasts.shape[1:] == (37, 23)
    same(np.unique(table.target - table.cutoff) // DAY, [3, 10, 17, 24])
    outcomes = table.outcomes
    assert (outcomes.available_at - table.target[outcomes.round]).min() == 4 * DAY


def test_france_65():
    table = read(public_data("panels/france_65.csv.gz"))
    assert table.forecasts.shape == (398, 65, 1)
    same([table.cutoff[1], table.outcomes.available_at[0]], at("2020-01-07", "2020-01-07"))


@pytest.mark.parametrize(
    ("name", "zone", "options", "first", "outcome"),
    [
        (
            "eCO2mix_RTE_En-cours-TR_2025_dst.xls",
            "Europe/Paris",
            {"target": "Date,Heures", "outcome": "Consommation", "experts": ("Prévision*",)},
            "2025-03-29T00:00+01:00",
            51260,
        ),
        (
            "entsoe_total_load_es_2015_cut.csv",
            "Europe/Madrid",
            {
                "target": "Time (CET)",
                "outcome": "Actual Total Load [MW] - BZN|ES",
                "time_marks": "start",
            },
            "2015-03-01T00:00+01:00",
            25564,
        ),
        (
            "eia_930-data-export_scl_spreadsheet.csv",
            "America/Los_Angeles",
            {
                "target": "Timestamp (Hour Ending)",
                "outcome": "Demand (MWh)",
                "experts": ("*Forecast*",),
            },
            "2021-11-02T00:00-07:00",
            1015,
        ),
    ],
)
def test_grids_downloads(name, zone, options, first, outcome):
    path = public_data(f"raw/{name}")
    table = read(path, zone, gate="10:00", clock_changes_by_order=True, **options)
    same(table.target[:1], at(first))
    same(table.outcomes.value[0], [outcome])
    assert (np.diff(table.target) > 0).all()
