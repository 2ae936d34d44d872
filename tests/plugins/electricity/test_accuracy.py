import polars as pl
import pytest

from tests.needs import public_data
from tests.plugins.electricity import grids


@pytest.mark.parametrize(("name", "gain"), [("Texas", 0.12), ("Spain", 0.06)])
def test_the_pool_beats_the_operator(name, gain):
    operator, merged = grids.rmse(grids.backtest(name), "operator", "mixable")
    assert merged <= (1 - gain) * operator


def test_merged_specialists_keep_their_bound_and_beat_the_all_year_expert(tmp_path):
    """On the first three years. The benchmark takes all nine."""
    whole = pl.read_csv(public_data("series/gefcom2014e.csv.gz"), infer_schema=False)
    whole.head(len(whole) // 3).write_csv(tmp_path / "load.csv")
    result = grids.specialists(path=tmp_path / "load.csv")
    merged, all_year = grids.mean_crps(result)
    assert merged < all_year
    report = result.regret()
    assert len(report) == 21
    assert all(expert.regret <= expert.bound for expert in report.values())
