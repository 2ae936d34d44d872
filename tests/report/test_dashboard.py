"""The pages of a real deployment on the embedded log, in a real browser."""

import json
import re
import subprocess

import pytest

from mixable.text import printable
from tests.analysis.histories import day_ahead
from tests.commands import MIXABLE, mixable
from tests.report.names import AWKWARD, SCRIPT

SERIES = (SCRIPT, "a/b&c=d #1", "south")


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    config, table = folder / "mixable.toml", day_ahead(days=4, series=SERIES)
    config.write_text(
        f'name = "shown"\ntransport = "sqlite:///{folder.as_posix()}/log.db"\n'
        'timezone = "Asia/Tokyo"\naggregator = "ml-poly"\n[http]\nport = 0\n'
    )
    table.assign(**dict.fromkeys(AWKWARD, table.good)).to_parquet(folder / "table.parquet")
    mixable("send", config, folder / "table.parquet")
    send(config, {"series": SCRIPT, "target": 1, "expert": SCRIPT, "value": 1})
    mixable("run", config, "--until-idle")
    with subprocess.Popen([*MIXABLE, "run", config], stderr=subprocess.PIPE, text=True) as service:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in service.stderr)
            yield config, next(filter(None, found))[0] + "/"
        finally:
            service.terminate()


def send(config, record):
    mixable("send", config, "-", input=json.dumps(record))


def test_the_overview_lists_series_silent_experts_and_rejected_records(deployment, visit):
    page = visit(deployment[1])
    assert set(SERIES) <= set(page.locator("#series a").all_inner_texts())
    assert page.locator("#series tr", has_text="south").locator(".warn").inner_text() == "night"
    assert SCRIPT in page.locator("#rejected tbody").inner_text()
    assert page.locator("main script, img").count() == 0


def test_typing_narrows_the_list_and_a_link_leads_to_its_series(deployment, visit):
    page = visit(deployment[1])
    page.get_by_label("Find a series").fill("B&C")
    page.get_by_text("1 of 1 that match").wait_for()
    page.locator("#series a").click()
    assert page.locator("h1").inner_text() == SERIES[1]
    assert page.locator("figure svg:visible").count() == 2
    assert set(map(printable, AWKWARD)) <= set(page.locator("#experts th").all_inner_texts())
    assert "silent" in page.locator("#experts tr", has_text="night").inner_text()
    last = day_ahead(days=4, series=SERIES).query("unique_id == @SERIES[1]").y.iloc[-1]
    cells = page.locator("#rounds tbody tr").first.locator("> *").all_inner_texts()
    assert (cells[0], cells[2]) == ("2026-01-04 23:00 JST", f"{last:,.1f}")


def test_a_new_series_appears_without_reloading(deployment, visit):
    config, url = deployment
    page = visit(url)
    name = f"new {page.viewport_size['width']}"
    send(config, {"series": name, "target": "r1", "expert": "a", "value": 7, "wait": 0})
    page.locator("#series tr", has_text=name).get_by_text("7.000").wait_for()
    page.get_by_role("link", name=name).click()
    assert "r1" in page.locator(".tile", has_text="Latest forecast").inner_text()
