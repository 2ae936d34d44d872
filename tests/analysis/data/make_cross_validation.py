"""Makes statsforecast_cross_validation.parquet, which is statsforecast 2.1.1's untouched output.

statsforecast needs an older pandas than the tests use, so run this apart from the project:
uv run --no-project --with statsforecast --with pyarrow make_cross_validation.py
"""

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import HistoricAverage, Naive, SeasonalNaive

random, days = np.random.default_rng(1), pd.date_range("2024-01-01", periods=70)
week = 100 + 10 * np.sin(2 * np.pi * np.arange(70) / 7)
history = pd.concat(
    pd.DataFrame(
        {"unique_id": name, "ds": days, "y": (size * (week + random.normal(0, 3, 70))).round(1)}
    )
    for name, size in (("north", 1), ("south", 3))
)
models = StatsForecast([Naive(), SeasonalNaive(7), HistoricAverage()], freq="D")
folds = models.cross_validation(df=history, h=3, step_size=2, n_windows=12, level=[80])
folds.to_parquet("statsforecast_cross_validation.parquet")
