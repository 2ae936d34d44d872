"""The validators that `.ci/install-deploy-tools` installs."""

import shutil
import subprocess
from pathlib import Path

from tests.needs import ROOT, unavailable

DEPLOY = ROOT / "deploy"
_NODE_MODULES = Path("/opt/mixable-deploy-tools/node_modules")


def _missing(what):
    unavailable(f"{what} is missing; .ci/install-deploy-tools installs it")


def tool(name, *arguments, **options):
    """Run a validator, which must succeed, and return all that it printed."""
    if not shutil.which(name):
        _missing(name)
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def node_file(name):
    if not (_NODE_MODULES / name).exists():
        _missing(name)
    return _NODE_MODULES / name
