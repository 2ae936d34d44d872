"""The examples of the README and of the pages on rounds and on `Mixer`, and every page's links."""

import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mixable
from mixable.sending.json_lines import line_instants
from mixable.times import zone
from tests.needs import ROOT
from tests.rounds.harness import Service

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/mixer.md"])
def test_python_sessions_print_what_they_show(page):
    failed, tried = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert (failed, tried > 0) == (0, True)


def test_the_readmes_commands_backtest_and_then_publish_the_same_forecasts(tmp_path):
    (script,) = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=os.environ | path)
    published = [json.loads(line)["value"] for line in output.splitlines()[-3:]]
    assert published == mixable.backtest(tmp_path / "history.csv").frame["mixable"].to_list()
    assert (tmp_path / "report.html").exists()


def test_the_example_records_publish_what_is_shown():
    sent, shown = re.findall(
        r"```jsonl\n(.*?)```", (ROOT / "docs/rounds.md").read_text(), re.DOTALL
    )
    service = Service()
    for records in line_instants(sent.encode(), "example", zone("UTC")):
        for topic, _, payload in records:
            service.write(topic, payload)
    for found, line in zip(service.merged, shown.splitlines(), strict=True):
        expected = json.loads(line)
        assert found == expected | {
            key: pytest.approx(expected[key]) for key in ("value", "weights")
        }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


def test_the_manual_builds_as_a_site_with_a_reference(tmp_path):
    build = [sys.executable, "-m", "sphinx", "--fail-on-warning", ROOT / "docs", tmp_path]
    done = subprocess.run(build, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reference = (tmp_path / "reference.html").read_text()
    for anchor in ("mixable.Mixer.predict", "mixable.api.Game", "cmdoption-mixable-run-workers"):
        assert f'id="{anchor}"' in reference
