from datetime import datetime

import pytest

from mixable.times import instant
from tests.plugins.electricity.helpers import UTC


@pytest.fixture
def set_clock(monkeypatch):
    """Sets what the feeds take for the present."""

    def set_clock(text):
        moment = instant(datetime.fromisoformat(text), UTC)
        for module in ("feed", "apis.polling"):
            monkeypatch.setattr(f"mixable_electricity.{module}.now", lambda: moment)

    return set_clock
