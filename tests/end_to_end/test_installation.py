"""The package works away from its checkout."""

import os
import re
import shutil
import subprocess

import pytest

from tests.needs import ROOT, unavailable


def run(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    if not shutil.which("uv"):
        unavailable("uv is not on the PATH")
    folder = tmp_path_factory.mktemp("outside")
    run("uv", "venv", cwd=folder)
    (folder / "table.csv").write_text("ds,y,a,b\n1,10,9,13\n2,11,10,14\n3,12,11,16\n")
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_and_backtest_run_from_an_installation(outside, source):
    if source == "wheel":
        run("uv", "build", "--wheel", "--out-dir", outside, cwd=ROOT)
        (requirement,) = outside.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        unavailable("this is not a git checkout")
    run("uv", "pip", "install", "--reinstall-package", "mixable", requirement, cwd=outside)
    mixable = outside / ".venv/bin/mixable"
    assert "simulated" in run(mixable, "demo", "--days", "14", cwd=outside)
    assert '"scored": 3' in run(mixable, "backtest", "table.csv", "--json", cwd=outside)


def test_the_lock_file_names_only_the_public_index():
    hosts = set(re.findall(r'https?://([^/"]+)', (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
