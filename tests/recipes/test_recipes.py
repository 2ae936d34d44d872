"""Every recipe prints what its page shows, and saves a plot."""

import contextlib
import io
import re
import runpy
import sys
import tomllib

import pytest

import mixable
from tests.needs import ROOT, public_data

RECIPES = ROOT / "docs" / "recipes"
SHOWN = {
    command: output
    for page in sorted(RECIPES.glob("*.md"))
    for command, output in re.findall(
        r"(?s)```console\n\$ python (.*?)\n(.*?)```", page.read_text()
    )
}
# Each comes from an implementation independent of this one.
REFERENCES = {
    "docs/recipes/bookmakers.py tennis_atp_2004_2007.csv.gz": (
        r"10086 matches.*\nplain rule: loss 3943.4593, largest regret 1.2017, bound 1.3863\n"
        r"power rule.*largest regret 1.1157"
    ),
    "docs/recipes/bookmakers.py football_england_2005_2009.csv.gz": (
        r"10097 matches.*\nplain rule: loss 6295.5486, largest regret 1.3225, bound 2.0794\n"
        r"power rule.*largest regret 1.2767"
    ),
    "docs/recipes/portfolios.py nyse_o_relatives_1962_1984.csv.gz": (
        r"cover: wealth 38.6727, best of 21 portfolios 73.6190"
    ),
}


def run(command, plot):
    script, *files = command.split()
    paths = [public_data(f"{'series' if 'elec' in name else 'other'}/{name}") for name in files]
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as output:
        patch.setattr(sys, "argv", [script, *map(str, paths), "--plot", str(plot)])
        runpy.run_path(str(ROOT / script), run_name="__main__")
    return output.getvalue()


@pytest.mark.parametrize("command", SHOWN)
def test_a_recipe_prints_what_its_page_shows(command, tmp_path):
    assert run(command, tmp_path / "plot.png") == SHOWN[command]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("command", REFERENCES)
def test_what_is_shown_agrees_with_the_reference(command):
    assert re.search(REFERENCES[command], SHOWN[command])


def test_every_script_is_shown():
    assert {ROOT / command.split()[0] for command in SHOWN} == set(RECIPES.glob("*.py"))


def test_a_football_file_as_published_needs_only_options():
    (text,) = re.findall(r"(?s)```toml\n(.*?)```", (RECIPES / "bookmakers.md").read_text())
    config = tomllib.loads(text)
    report = mixable.backtest(
        public_data("raw/football_2005-2006_Premier.csv"),
        game=config["game"],
        aggregator=config["aggregator"],
        **config["table"],
    ).regret()
    assert (report.scored, len(report)) == (200, 9)
    assert all(entry.regret <= entry.bound for entry in report.values())
