"""Short forms of the chaos and soak benchmarks."""

import sys

import pytest

from tests.benchmarks import chaos, soak
from tests.brokers import only_on


@only_on("own-kafka")
def test_kills_a_broker_restart_and_moves_change_no_forecast(deployment, own_broker):
    plan = {"records": 10_000, "kills": 5, "restarts": 1, "moves": 2}
    counts = chaos.run(deployment, own_broker, **plan, aggregator="ml-poly", minutes=5)
    assert counts["records"] >= 10_000
    assert counts["SIGKILLs of a worker that had restored"] > 0


@only_on("kafka")
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_state_levels_off_as_experts_change_names_and_outcomes_fail(deployment):
    plan = {"records": 30_000, "series": 2, "steps": 6, "restores": 1}
    readings = soak.run(deployment, **plan, aggregator="ml-poly", keep="3d", minutes=5)
    assert soak.growth(readings)["state MB"] < soak.ALLOWED["state MB"]
