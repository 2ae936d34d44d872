import csv
from datetime import datetime
from itertools import pairwise

import pytest

from mixable.api import Request
from mixable.errors import ConfigError, InputError
from mixable_electricity.files.feed import GridFile
from tests.needs import public_data
from tests.plugins.electricity.helpers import Reader, label


def raw(name, timezone, **options):
    return Reader(GridFile(path=str(public_data(f"raw/{name}")), **options), timezone).read()


def written(tmp_path, text, timezone="UTC", **options):
    path = tmp_path / "demand.csv"
    path.write_text(text, encoding="utf-8")
    return Reader(GridFile(path=str(path), **options), timezone).read()


def between(values, first, last):
    return [value for time, value in values.items() if first <= time <= last]


def rows(name, encoding, delimiter):
    with public_data(f"raw/{name}").open(encoding=encoding, newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))[1:]


def test_rte_copies_for_the_hour_that_spring_skips_are_left_out():
    read = raw("eCO2mix_RTE_En-cours-TR_2025_dst.xls", "Europe/Paris")
    span = "2025-03-30 00:30", "2025-03-30 01:15"
    assert between(read.demand, *span) == [46970, 46748, 46542, 47261]
    assert between(read.forecasts, *span) == [47000, 47000, 48100, 47050]
    assert len(read.packs["2025-03-29 09:00"]) == 92
    assert read.demand["2025-03-28 23:00"] == 51260
    assert max(read.forecasts) == "2025-07-26 22:00"


def test_every_value_of_an_rte_export_is_read():
    name = "eCO2mix_RTE_En-cours-TR.xls"
    read, cells = raw(name, "Europe/Paris"), [r for r in rows(name, "latin-1", "\t") if len(r) > 5]
    for column, found in ((4, read.demand), (5, read.forecasts)):
        assert found == {
            label(datetime.fromisoformat(f"{row[2]}T{row[3]}+01:00")): float(row[column])
            for row in cells
            if row[column].isdigit()
        }
    assert len(read.forecasts) > len(read.demand) > 700


def test_the_rows_of_an_odre_export_are_put_in_order():
    name = "odre_eco2mix-national-tr_cut.csv"
    read, cells = raw(name, "Europe/Paris"), rows(name, "utf-8", ";")
    for column, found in ((5, read.demand), (6, read.forecasts)):
        given = (row for row in cells if row[column])
        assert found == {label(datetime.fromisoformat(r[4])): float(r[column]) for r in given}
    assert len(read.demand) > 450
    assert all(first.at <= second.at for first, second in pairwise(read.records))


def test_an_entsoe_export_is_right_through_both_clock_changes():
    name = "entsoe_total_load_es_2015_cut.csv"
    read = raw(name, "Europe/Madrid")
    assert between(read.demand, "2015-03-28 23:00", "2015-03-29 01:00") == [24029, 22123, 20906]
    autumn = "2015-10-24 23:00", "2015-10-25 02:00"
    assert between(read.demand, *autumn) == [21298, 20261, 19775, 19505]
    assert between(read.forecasts, *autumn) == [21315, 20571, 19764, 19604]
    assert len(read.packs["2015-03-28 09:00"]) == 23
    assert len(read.packs["2015-10-24 08:00"]) == 25
    assert list(read.demand.values()) == [float(r[2]) for r in rows(name, "utf-8", ",") if r[2]]


def test_an_eia_hour_is_known_by_its_start():
    name = "eia_930-data-export_cal.csv"
    read = raw(name, "America/Los_Angeles")
    assert list(read.demand.values()) == [float(row[2]) for row in rows(name, "utf-8", ",")]
    assert (min(read.demand), max(read.demand)) == ("2022-04-09 06:00", "2022-04-16 19:00")
    assert read.demand["2022-04-16 18:00"] == 24415
    assert not read.forecasts


def test_an_eia_export_saved_from_a_spreadsheet_is_right_in_autumn():
    name = "eia_930-data-export_scl_spreadsheet.csv"
    read = raw(name, "America/Los_Angeles")
    # The file has no row for the hour that ends at the first 1 a.m.
    assert {t: v for t, v in read.demand.items() if "2021-11-07 06" <= t < "2021-11-07 10"} == {
        "2021-11-07 06:00": 1068,
        "2021-11-07 08:00": 980,
        "2021-11-07 09:00": 971,
    }
    cells = rows(name, "utf-8", ",")
    assert list(read.demand.values()) == [float(row[2]) for row in cells if row[2]]
    assert list(read.forecasts.values()) == [float(row[3]) for row in cells if row[3]]
    assert read.packs["2021-11-06 17:00"][-1] == "2021-11-08 07:00"


def test_the_newer_entsoe_layout_names_the_pass_through_a_repeated_hour(tmp_path):
    read = written(
        tmp_path,
        "MTU (CET/CEST),Area,Actual Total Load (MW),Day-ahead Total Load Forecast (MW)\n"
        "30/03/2025 01:45:00 (CET) - 30/03/2025 03:00:00 (CEST),BZN|ES,1.5,n/e\n"
        "26/10/2025 02:45:00 (CET) - 26/10/2025 03:00:00,BZN|ES,3,-\n"
        "26/10/2025 02:45:00 (CEST) - 26/10/2025 02:00:00 (CET),BZN|ES,2,N/A\n",
    )
    assert read.demand == {"2025-03-30 00:45": 1.5, "2025-10-26 00:45": 2, "2025-10-26 01:45": 3}


def test_consolidated_rte_demand_is_half_hourly(tmp_path):
    lines = ["Périmètre\tNature\tDate\tHeures\tConsommation\tPrévision J-1"] + [
        f"France\tDonnées définitives\t2020-01-01\t01:{minute}\t{demand}\t{forecast}"
        for minute, demand, forecast in [("00", 5, 6), ("15", "", 8), ("30", 7, 2), ("45", "", 4)]
    ]
    read = written(tmp_path, "\n".join(lines))
    assert read.demand == {"2020-01-01 00:00": 5, "2020-01-01 00:30": 7}
    assert read.forecasts == {"2020-01-01 00:00": 7, "2020-01-01 00:30": 3}


def test_any_table_is_read_by_the_names_of_its_columns(tmp_path):
    read = written(
        tmp_path,
        "Zeit;Last;Prognose;Grad;Notiz\n"
        "25.10.2020 01:00;1,5;2;7;a\n25.10.2020 02:00;2,5;3;8;b\n"
        "25.10.2020 02:00;3,5;;9;c\n25.10.2020 03:00;4,5;5;;d\n",
        "Europe/Berlin",
        columns={"time": "Zeit", "demand": "Last", "forecast": "Prognose", "temperature": "Grad"},
        time_marks="end",
    )
    assert between(read.demand, "2020-10-24 22:00", "2020-10-25 01:00") == [1.5, 2.5, 3.5, 4.5]
    assert list(read.forecasts.values()) == [2, 3, 5]
    assert [r.features.get("temperature") for r in read.of(Request)] == [7, 8, 9, None]


def test_only_whole_intervals_are_averaged_to_a_longer_step(tmp_path):
    text = "time,demand\n" + "".join(
        f"2020-01-01T{n // 4:02}:{n % 4 * 15:02}:00+05:30,{n}\n" for n in range(7)
    )
    assert written(tmp_path, text, "Asia/Kolkata", step="1h").demand == {"2019-12-31 18:30": 1.5}


def test_the_later_file_of_a_folder_wins(tmp_path):
    (tmp_path / "a.csv").write_text("time,demand\n2020-01-01 00:00,1\n2020-01-01 01:00,2\n")
    (tmp_path / "b.csv").write_text("ds,y\n2020-01-01 01:00,3\n2020-01-01 02:00,4\n")
    (tmp_path / ".hidden").write_text("not a table")
    assert list(Reader(GridFile(path=str(tmp_path))).read().demand.values()) == [1, 3, 4]


EIA = "BA Code,Timestamp (Hour Ending),Demand (MWh)\nA,4/9/2022 1 a.m. PDT,1\n"
HOURS = "time,demand\n2020-01-01 00:00,1\n2020-01-01 01:00,2\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (EIA + "A,4/31/2022 2 a.m. PDT,2\n", {}, r"row 3, column 'Timestamp.*not a time"),
        (EIA + "A,4/9/2022 2 a.m. PDT,lots\n", {}, r"row 3, column 'Demand.*not a number"),
        (EIA + "B,4/9/2022 1 a.m. PDT,2\n", {}, "several areas"),
        ("Time (Mars),Actual Total Load [MW]\nx,1\n", {}, "time zone"),
        ("when,demand\n2020-01-01 00:00,1\n", {}, "columns.time"),
        ("time,demand\n2020-01-01 00:00,1\n2020-01-02 00:00,2\n", {}, "1d apart"),
        (HOURS, {"step": "15m"}, "does not fit"),
        (HOURS, {"step": "20m"}, "step"),
        (HOURS, {"gate": "25:00"}, "gate"),
        (HOURS, {"table": {"colour": "red"}}, "colour"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, text, options, message):
    with pytest.raises((InputError, ConfigError), match=message):
        written(tmp_path, text, **options)
