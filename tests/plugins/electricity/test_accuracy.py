"""On each series' first three years. The benchmark takes them all."""

import polars as pl
import pytest

from tests.needs import public_data
from tests.plugins.electricity import grids


def first_years(name, folder):
    file = public_data(f"series/{grids.GRIDS[name].file}.csv.gz")
    pl.read_csv(file, infer_schema=False).head(3 * 365 * 24).write_csv(folder / "load.csv")
    return folder / "load.csv"


@pytest.mark.parametrize(("name", "gain"), [("Texas", 0.12), ("Spain", 0.06)])
def test_the_pool_beats_the_operator(name, gain, tmp_path):
    result = grids.backtest(name, path=first_years(name, tmp_path))
    operator, merged = grids.rmse(result, "operator", "mixable")
    assert merged <= (1 - gain) * operator


def test_merged_specialists_keep_their_bound_and_beat_the_all_year_expert(tmp_path):
    result = grids.specialists(path=first_years("GEFCom2014", tmp_path))
    merged, all_year = grids.mean_crps(result)
    assert merged < all_year
    report = result.regret()
    assert len(report) == 21
    assert all(expert.regret <= expert.bound for expert in report.values())
