"""The package works away from its checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import ROOT, unavailable


def run(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"}
    # Both installations have one path, so the second finds what the first compiled.
    environment["NUMBA_CACHE_DIR"] = str(Path(cwd, "compiled"))
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    if not shutil.which("uv"):
        unavailable("uv is not on the PATH")
    folder = tmp_path_factory.mktemp("outside")
    run("uv", "venv", "--python", sys.executable, cwd=folder)
    (folder / "table.csv").write_text("ds,y,a,b\n1,10,9,13\n2,11,10,14\n3,12,11,16\n")
    return folder


def test_demo_and_backtest_run_from_a_wheel_and_from_a_git_url(outside):
    run("uv", "build", "--wheel", "--out-dir", outside, ROOT, cwd=outside)
    check_installation(*outside.glob("*.whl"), outside)
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    check_installation(f"git+{ROOT.as_uri()}", outside)


def check_installation(requirement, outside):
    run("uv", "pip", "install", "--reinstall-package", "mixable", requirement, cwd=outside)
    mixable = outside / ".venv/bin/mixable"
    assert "simulated" in run(mixable, "demo", "--days", "14", cwd=outside)
    assert '"scored": 3' in run(mixable, "backtest", "table.csv", "--json", cwd=outside)


def test_the_lock_file_names_only_the_public_index():
    hosts = set(re.findall(r'https?://([^/"]+)', (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
