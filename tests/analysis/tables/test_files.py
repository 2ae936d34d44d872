"""Files as people save them give the clean file's table, or a message that names the place."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from contextlib import suppress
from datetime import date, datetime, timedelta

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixable.analysis.tables import files
from mixable.errors import MixableError
from tests.analysis.tables.helpers import NAN, at, meaning, read, refusal, same

CLEAN = """\
unique_id,ds,cutoff,y,météo,gam
06,2024-01-10 18:00:00,2024-01-09,71250.5,1234.5,
06,2024-01-13 18:00:00,2024-01-12,-712.5,0.125,70681
Île,2024-02-01 06:30:00,2024-01-31,,1238.5,70684.25
"""
SEMICOLONS = CLEAN.replace(",", ";")
LINES = CLEAN.splitlines()


def dates(spelling):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: f"{date.fromisoformat(day[0]):{spelling}}", CLEAN)


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return data.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def test_a_clean_file(saved):
    table = read(saved(CLEAN))
    assert table.experts == ("gam", "météo")
    assert table.series_names == ("06", "Île")
    same(table.series, [0, 0, 1])
    same(table.target, at("2024-01-10 18:00", "2024-01-13 18:00", "2024-02-01 06:30"))
    same(table.cutoff, at("2024-01-10", "2024-01-13", "2024-02-01"))
    same(table.forecasts[:, :, 0], [[NAN, 1234.5], [70681, 0.125], [70684.25, 1238.5]])
    same(table.outcomes.value, [[71250.5], [-712.5]])
    same(table.row_numbers, [2, 3, 4])
    assert table.remarks == ()


FORMS = {
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("é", "e\u0301").replace("Î", "I\u0302"),
    "semicolons": SEMICOLONS,
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("70681", "70.681"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("71250", "71\u202f250"),
    "thousands commas": CLEAN.replace("71250.5", '"71,250.5"').replace("70681", '"70,681"'),
    "exponents": CLEAN.replace("1234.5", "1.2345E+03"),
    "typographic minus": CLEAN.replace("-712.5", "−712.5"),
    "accountants' minus": CLEAN.replace("-712.5", "(712.5)"),
    "missing markers": CLEAN.replace(",,", ",#N/A,").replace(",\n", ",NaN\n"),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "spaces round cells": CLEAN.replace(",", " , "),
    "other header case": CLEAN.replace("unique_id,ds,cutoff,y", "Unique ID,DS,Cut-off,Y"),
    "title": "Forecasts, north\nExported,today\n\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\nÎle", "\n\n  \n,,,,,\nÎle") + "\n,,,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator under the header": LINES[0] + "\n" + ",\n".join(LINES[1:]),
    "note at the end": CLEAN + "Provisional figures\n",
    "row numbers": "\n".join(f"{i or ''},{line}" for i, line in enumerate(LINES)),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%Y"),
    "points in dates": dates("%d.%m.%Y"),
    "month names": dates("%a %d %b %Y"),
    "twelve-hour clock": CLEAN.replace("18:00:00", "6 p.m.").replace("06:30:00", "6:30 AM"),
    "offsets": CLEAN.replace(" 18:00:00", "T19:00+01").replace(" 06:30:00", " 01:30 UTC-5"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_mean_the_same(saved, form):
    assert meaning(read(saved(FORMS[form], "other.csv"))) == meaning(read(saved(CLEAN)))


def test_zip_parquet_and_xlsx_mean_the_same(saved, tmp_path):
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True, schema_overrides={"unique_id": str})
    frame.write_parquet(tmp_path / "t.parquet")
    book = saved(
        workbook(notes=[["Read me"]], data=[["Title"], frame.columns, *frame.rows()]), "t.xlsx"
    )
    for path in (saved(zipped("t.csv"), "t.zip"), tmp_path / "t.parquet", book):
        assert meaning(read(path)) == meaning(read(saved(CLEAN)))
    same(read(book).row_numbers, [3, 4, 5])


def test_a_workbook_tells_midnight_from_a_date_and_keeps_small_numbers(saved):
    rows = [["ds", "cutoff", "a"], [date(2024, 1, 5), datetime(2024, 1, 5), 1.25e-13]]
    table = read(saved(workbook(data=rows), "t.xlsx"))
    same([table.target[0], table.cutoff[0]], at("2024-01-06", "2024-01-05"))
    same(table.forecasts, [[[1.25e-13]]])


@pytest.mark.parametrize("clock_format", ["hh:mm", "[h]:mm"])
def test_a_workbook_s_times_of_day_may_reach_24(tmp_path, clock_format):
    book = openpyxl.Workbook()
    book.active.append(["day", "time", "a"])
    for hour in (23, 24):
        book.active.append([datetime(2024, 1, 5), timedelta(hours=hour), 1])
        book.active.cell(book.active.max_row, 2).number_format = clock_format
    book.save(tmp_path / "t.xlsx")
    table = read(tmp_path / "t.xlsx", target="day,time", one_step=True)
    same(table.target, at("2024-01-05 23:00", "2024-01-06 00:00"))


def test_a_workbook_of_two_tables_asks_which(saved):
    path = saved(workbook(one=[["ds", "a"], [1, 2]], two=[["ds", "b"], [1, 2]]), "t.xlsx")
    assert "--sheet: 'one', 'two'" in refusal(path)
    assert read(path, sheet="two").experts == ("b",)


@pytest.mark.parametrize("name", ["Île", "€", "ø", "Боме", "摧簿"])
def test_short_utf8_is_never_taken_for_another_encoding(saved, name):
    assert read(saved(f"ds,y,{name}\n1,2,3\n")).experts == (name,)


def test_a_guessed_encoding_is_stated_and_can_be_named(saved):
    path = saved("ds,y,Łódź\n1,2,3\n".encode("cp1250"))
    assert "cp1252; --encoding" in read(path).remarks[0]
    assert read(path, encoding="cp1250").experts == ("Łódź",)


@pytest.mark.parametrize(
    ("text", "option", "values"),
    [
        ("ds;a\n1;71.250\n", "decimal", {"point": 71.25, "comma": 71250}),
        ('ds,a\n1,"71,250"\n', "decimal", {"point": 71250, "comma": 71.25}),
        ("ds,a\n1,5\n1,6\n", "keep", {"first": 5, "last": 6}),
    ],
)
def test_an_ambiguous_value_names_its_row_and_the_option(saved, text, option, values):
    message = refusal(saved(text))
    assert "row 2" in message
    for choice, value in values.items():
        assert f"--{option} {choice}" in message
        same(read(saved(text), **{option: choice}).forecasts, [[[value]]])


def test_an_ambiguous_date_names_its_row_and_the_option(saved):
    path = saved("ds,a\n01/01/2024,1\n01/02/2024,2\n")
    assert re.search("row 3.*--date-order dmy or --date-order mdy", refusal(path))
    assert [read(path, date_order="dmy").target[1]] == at("2024-02-02")
    assert [read(path, date_order="mdy").target[1]] == at("2024-01-03")


def test_an_index_with_no_name_is_the_target_when_there_is_no_other(saved):
    table = read(saved(",y,a\n2024-01-05,1,2\n"))
    same(table.target, at("2024-01-06"))
    assert table.experts == ("a",)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "ds,y,a\n1,2,3\n\n2,2,about 3\n",
            "row 4, column 'a': 'about 3' is not a number; if it",
        ),
        ("ds,y,a\n1,#DIV/0!,3\n", "row 2, column 'y'"),
        ("ds,y,a\n1,2,inf\n", "row 2, column 'a'"),
        ("ds,y,a\n1,2,-1e51\n", "row 2, column 'a'.*limit"),
        ("ds,y,a\n1,2,1e999\n", "row 2, column 'a'.*limit"),
        ("ds,y,a,note\n1,2,3,ok\n", "--ignore 'note'"),
        ("ds;y;a\n1;2,5;3,5\n2;2,5;3.5\n", "row 3, column 'a'.*decimal comma"),
        ("ds,y,a,b\n1,2,3,4\n2,2,4\n", "row 3: 3 cells under a header of 4"),
        ("ds,y,a\n1,2,3,5\n2,2\n", "row 2: 4 cells"),
        ('ds,y,a\n1,2,"3\n2,2,3\n', "row 2: not valid CSV"),
        ("ds,y,a,a\n1,2,3,4\n", "two columns have one name"),
        ("ds,y,a,y\n1,2,3,2\n", "two columns have one name"),
        ("ds,y,a\n1,2,3\n2,2,3\nTotal,4,6\n", "row 4, column 'ds'"),
        ("ds,y,a\n2024-01-01,2,3\nTotal,4,6\n", "row 3, column 'ds'"),
        ("ds,y,a\n,MW,MW\n1,2,3\n", "row 2, column 'ds'"),
        ("ds,y,a\n2024-02-30,2,3\n", "row 2, column 'ds'"),
        ("ds,y,a\n10 janvier 2024,2,3\n", "row 2, column 'ds'"),
        ("ds,y,a\n45301.75,2,3\n", "row 2, column 'ds'.*--time-format spreadsheet"),
        ("ds,y,a\n2024-01-05,2,3\n2024-01-05 01:00,2,3\n", "row 2.*end of that day"),
        ("ds,y,a\n2024-01-05 01:00 PDT,2,3\n", "row 2.*--timezone"),
        ("time,load,a\n1,2,3\n", "no column 'ds'; use --target to name one of 'time', 'load'"),
        ("t;y1;a\n1;2,5;3,5\n2;2,5;\n", "use --target to name one of 't', 'y1', 'a'"),
        ("ds,y,a\n", "no rows"),
        ("", "no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "cannot be read"),
        (gzip.compress(b"", mtime=0)[:10] + b"\xff" * 20, "cannot be read"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 20, "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
        (zipped("a.csv"), "not a readable xlsx"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_bad_files_are_refused_with_the_place(saved, content, words):
    path = saved(content)
    message = refusal(path)
    assert message.startswith(str(path))
    assert re.search(words, message)


def test_a_missing_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.csv")


def test_the_size_limit_is_on_what_is_unpacked(saved, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 10_000)
    assert "over the limit" in refusal(saved(gzip.compress(CLEAN.encode() * 100)))


SCRAPS = [*',;"\n\t :-.[]\0é', "", "NA", "1e400", "2024-03-31 02:30", "0001-01-01", "9" * 20, "y"]


@settings(max_examples=200)
@given(
    edits=st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 20), st.sampled_from(SCRAPS)),
        max_size=3,
    ),
    vector=st.booleans(),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, edits, vector):
    text = CLEAN
    for start, length, scrap in edits:
        text = text[:start] + scrap + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(text.encode())
    with suppress(MixableError):
        table = read(path, "Europe/Paris", vector)
        assert len(table.rows) == len(table.forecasts) == len(table.due)


@pytest.mark.parametrize(
    ("cell", "value"),
    [("$1234.5", 1234.5), ("-£7.5", -7.5), ("($7.5)", -7.5), ("1.234,5 €", 1234.5), ("55%", 0.55)],
)
def test_money_and_percentages_are_numbers(saved, cell, value):
    table = read(saved(f"ds;y;a\n1;1;{cell}\n"))
    assert table.forecasts.item() == value
    assert any("divided by 100" in remark for remark in table.remarks) == ("%" in cell)


def test_other_spellings_of_a_missing_value_can_be_named(saved):
    path = saved("ds;y;a\n1;-999;k.A.\n2;1,5;-999,0\n3;2;999\n")
    assert re.search(
        "row 2.*'k.A.'.*--missing", refusal(saved("ds,a\n1,k.A.\n2,1\n3,1\n", "b.csv"))
    )
    table = read(path, missing=("k.A.", "-999"))
    same(table.forecasts[:, 0, 0], [NAN, NAN, 999])
    same(table.outcomes.value[:, 0], [1.5, 2])
    frame = pl.DataFrame({"ds": [1, 2], "a": [-999.0, 1.0]})
    same(read(frame, missing=("-999",)).forecasts[:, 0, 0], [NAN, 1])
    assert frame["a"][0] == -999
