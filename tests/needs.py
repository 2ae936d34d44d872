"""What a test needs from outside the checkout: skipped without it, but a failure in CI."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def public_data(name):
    """The path of a public data file, which is kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        unavailable(f"the public data file ../shared/data/{name} is missing")
    return path
