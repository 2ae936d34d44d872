"""Third parties' plugins: the templates and the tutorial, installed, and some that are broken."""

import json
import os
import re
import shutil
import signal
import site
import subprocess
import sys
import venv
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from mixable.cli.main import main
from mixable.sources import listing
from tests.needs import ROOT, unavailable


class Shell:
    def __init__(self, folder, **variables):
        self.folder, self.environment = folder, os.environ | variables

    def __call__(self, script, code=0):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        place = {"cwd": self.folder, "env": self.environment, "start_new_session": True}
        with subprocess.Popen(["bash", "-ec", script], **pipes, **place) as shell:
            try:
                out, err = shell.communicate(timeout=400)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        assert shell.returncode == code, out + err
        assert "Traceback" not in err
        return err if code else out


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """An environment that sees this one's packages, and keeps what is installed to itself."""
    if not shutil.which("uv"):
        unavailable("uv is not installed")
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    ours = site.getsitepackages()[0]
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    commands = {name: f'{home}/bin/python -P -m {name} "$@"' for name in ("mixable", "pytest")}
    for name, command in (commands | {"pip": 'uv pip "$@" --no-deps'}).items():
        (home / "bin" / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (home / "bin" / name).chmod(0o755)
    return {"PATH": f"{home}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(home)}


def test_the_tutorial_leads_to_a_live_expert(scratch, tmp_path):
    shell, printed = Shell(tmp_path, **scratch), ""
    page = (ROOT / "docs/tutorial.md").read_text()
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            (tmp_path / "mixable-trend/mixable_trend/__init__.py").write_text(code)
        else:
            printed = shell(code)
    merged = json.loads(printed)
    assert merged["weights"]["trend"] > 0
    assert 120 < merged["value"] < 135


def test_every_template_installs_passes_its_tests_and_serves(scratch, tmp_path):
    shell = Shell(tmp_path, **scratch)
    for kind in ("expert", "feed", "game", "aggregator"):
        shell(f"mixable new-plugin my-{kind} --kind {kind}")
    shell("pip install ./mixable-my-*; pytest -q mixable-my-*")
    (tmp_path / "all.toml").write_text(
        'name = "all"\ngame = "my-game"\naggregator = "my-aggregator"\n'
        '[[experts]]\nname = "my-expert"\n[[feeds]]\nname = "my-feed"\n'
    )
    lines = shell("mixable run all.toml --until-idle; mixable tail all.toml --until-idle")
    weights = json.loads(lines.splitlines()[-1])["weights"]
    assert weights["my-feed"] > weights["my-expert"] > 0


def test_the_wheel_holds_the_templates(scratch, tmp_path):
    Shell(ROOT, **scratch)(f"uv build --quiet --wheel --out-dir {tmp_path}")
    (wheel,) = tmp_path.glob("*.whl")
    home = ROOT / "plugins/template"
    expected = {f"mixable_template/{path.relative_to(home)}" for path in home.rglob("*.tmpl")}
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".tmpl")
    } == expected


@pytest.mark.parametrize("name", ["../up", "Two Words", "9lives", "games", "regression", "taken"])
def test_a_name_that_cannot_be_used_writes_nothing(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mixable-taken").mkdir()
    result = CliRunner().invoke(main, ["new-plugin", name])
    assert result.exit_code == 1 and result.output.startswith("Error: ")
    assert [path.name for path in tmp_path.rglob("*")] == ["mixable-taken"]


GAME = """
from mixable.api import Game, hookimpl

class Mine(Game):
    name = {name!r}

    def loss(self, forecast, outcome):
        return abs(forecast[0] - outcome[0]) ** 1.5

@hookimpl
def register_games(register):
    register(Mine)
"""


def install(folder, module, code, entry_point=None):
    (folder / f"{module}.py").write_text(code)
    (info := folder / f"{module}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[mixable]\n{entry_point or module} = {module}\n")


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "b.csv").write_text("ds,y,a,b\n1,1,2,3\n2,2,2,4\n")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return Shell(tmp_path, PYTHONPATH=str(tmp_path), PATH=path)


def test_broken_plugins_are_listed_with_the_reason_and_spoil_nothing(shell, tmp_path):
    install(tmp_path, "needy", "import not_installed\n")
    install(tmp_path, "futuristic", "MIXABLE_API = 2\n" + GAME.format(name="future"))
    install(tmp_path, "fatal", "import os; os._exit(7)", "source.fatal")
    for module in ("first", "second"):
        install(tmp_path, module, GAME.format(name="twin"))
    listed = shell("mixable --help; mixable backtest b.csv --aggregator ml-poly; mixable plugins")
    assert "broken: needy: ModuleNotFoundError: No module named 'not_installed'" in listed
    assert "broken: futuristic: ImportError: it was written for version 2" in listed
    assert "broken: fatal: its process ended with the code 7" in listed
    assert "clash: the game 'twin' is offered by first and second" in listed
    assert "needy failed to load" in shell("mixable backtest b.csv --aggregator its-rule", 1)
    assert "offered by both" in shell("mixable backtest b.csv --game twin", 1)
    (tmp_path / "c.toml").write_text('aggregator = "ml-poly"\n[[experts]]\nname = "fatal"\n')
    assert "the expert 'fatal' failed" in shell("mixable backtest b.csv --config c.toml")


def test_a_plugin_that_hangs_on_import_is_listed_as_broken(tmp_path, monkeypatch):
    install(tmp_path, "stuck", "while True: pass", "source.stuck")
    monkeypatch.syspath_prepend(tmp_path)
    points = listing.entry_points(group="mixable")
    chosen = [point for point in points if point.module in ("stuck", "mixable_games")]
    monkeypatch.setattr(listing, "entry_points", lambda group: chosen)
    monkeypatch.setattr(listing, "IMPORT_SECONDS", 3)
    offers, broken = listing.list_plugins()
    assert broken == {"stuck": "load took over 3s"}
    assert "square" in [offer.name for offer in offers]


@pytest.mark.parametrize(
    ("code", "entry_point"),
    [
        (GAME.format(name="wind"), "wind"),
        (
            GAME.format(name="wind").replace("Game", "Model").replace("games", "expert_sources"),
            "source.wind",
        ),
    ],
    ids=["game", "expert"],
)
def test_what_no_entry_point_leads_to_is_broken(code, entry_point, tmp_path, monkeypatch):
    install(tmp_path, "renamed", code, "source.breeze")
    monkeypatch.syspath_prepend(tmp_path)
    offers, broken = listing.list_plugins()
    assert list(broken) == ["renamed"]
    assert f'give it the entry point "{entry_point}"' in broken["renamed"]
    assert "wind" not in [offer.name for offer in offers]


PLAY = """
import sys
from math import cos, sin
import mixable

first, last = map(int, sys.argv[1:])
mixer = mixable.Mixer.load("state") if first else mixable.Mixer("mine", "ml-poly")
y = lambda t: 100 + 10 * sin(t)
for t in range(first, last):
    print(mixer.predict({"a": y(t) + 1 + cos(3 * t), "b": y(t) - 2 + sin(2 * t), "c": y(t) + 5}, t))
    if t >= 2:
        mixer.learn(y(t - 2), t - 2)
mixer.save("state")
"""


def test_state_with_a_plugins_loss_resumes_in_a_new_process_or_names_the_plugin(shell, tmp_path):
    install(tmp_path, "mine", GAME.format(name="mine"))
    (tmp_path / "play.py").write_text(PLAY)
    assert shell("python play.py 0 15; python play.py 15 30") == shell("python play.py 0 30")
    shutil.rmtree(tmp_path / "mine-1.0.dist-info")
    script = "import mixable\ntry: mixable.Mixer.load('state')\nexcept Exception as e: print(e)"
    assert "no game named 'mine' is installed" in shell(f'python -c "{script}"')
