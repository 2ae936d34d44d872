"""How well `auto` forecasts public data, with one setting for all of it."""

import numpy as np
import pytest

from tests.plugins.stacking import panels
from tests.plugins.stacking.other_panels import OTHERS, other_panel
from tests.plugins.stacking.panels import DELAYS, DEMAND, GRIDS, PANELS, against_opera


def test_it_beats_the_best_of_opera_on_demand():
    rmse, mae = panels.geometric_mean([against_opera(name) for name in DEMAND])
    assert rmse <= 0.91
    assert mae <= 0.89


@pytest.mark.parametrize("name", PANELS)
def test_no_panel_is_much_worse_than_opera(name):
    assert against_opera(name)[0] <= 1.01


@pytest.mark.parametrize("delay", DELAYS)
@pytest.mark.parametrize("name", GRIDS)
def test_late_outcomes(name, delay):
    over_ml_poly, over_best_expert = panels.under_delay(name, delay)
    assert over_ml_poly < 1
    assert over_best_expert <= 1.02


@pytest.mark.parametrize("name", DEMAND)
def test_intervals_cover_what_they_say(name):
    assert 0.88 <= panels.coverage(panels.panel(name)) <= 0.92


@pytest.mark.parametrize("name", GRIDS)
def test_intervals_cover_what_they_say_when_outcomes_are_a_week_late(name):
    assert 0.88 <= panels.coverage(panels.panel(name), outcome_delay="7d") <= 0.92


def test_it_beats_the_flusight_ensemble():
    ours, theirs = np.transpose(list(panels.flusight().values()))
    # The hub's losses as scored independently, which shows that the rows compared are right.
    np.testing.assert_allclose(theirs, [59.61, 1.384, 735.4], rtol=1e-3)
    assert panels.geometric_mean(ours / theirs) < 1


def test_a_grid_that_reports_two_billion_megawatts():
    frame = other_panel("pjm")
    assert frame["y"].max() > 2e9
    assert np.nanmax(abs(panels.errors(frame)[frame["y"].to_numpy() < 1e6])) < 50_000


@pytest.mark.parametrize("name", [name for name in OTHERS if name != "pjm"])
def test_other_gates_and_steps(name):
    frame = other_panel(name)
    assert panels.rmse(panels.errors(frame)) < 0.96 * panels.rmse(panels.errors(frame, "per"))
