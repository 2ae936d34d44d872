"""Online ridge regression that forgets."""

from typing import Any

import numpy as np

from mixable.api import Matrix, Positive, Vector
from mixable_experts.regressor import Regressor


class Regression(Regressor):
    """Linear regression on the calendar, earlier outcomes and features, kept up to date online.

    The penalty is on standardised inputs, so the units of the data do not matter.
    """

    name = "regression"
    examples = ({}, {"calendar": False, "lags": [], "features": ["temperature"], "half_life": 50})

    # An example counts half as much after this many later ones.
    half_life: Positive = 5000.0
    penalty: Positive = 0.1

    def fit(self, inputs: Matrix, outcomes: Vector) -> None:
        state, size = self.state, inputs.shape[1] + 1
        mean = state.setdefault("mean", np.zeros(size))
        scatter = state.setdefault("scatter", np.zeros((size, size)))
        weight, keep = state.get("weight", 0.0), 0.5 ** (1 / self.half_life)
        # West's (1979) update, which stays accurate for values far from 0.
        for example in np.column_stack([inputs, outcomes]):
            weight = keep * weight + 1
            gap = example - mean
            mean += gap / weight
            scatter *= keep
            scatter += (1 - 1 / weight) * gap[:, None] * gap
        state["weight"], state["count"] = weight, state.get("count", 0) + len(outcomes)

    def estimate(self, inputs: Matrix) -> Any:
        state = self.state
        if state.get("count", 0) <= 2 * inputs.shape[1]:
            return None
        mean, scatter = state["mean"], state["scatter"]
        spread = np.sqrt(np.diag(scatter)[:-1] / state["weight"])
        spread[spread <= 1e-12 * np.abs(mean[:-1]) + 1e-150] = np.inf
        gram = scatter[:-1, :-1] / spread / spread[:, None] + self.penalty * np.eye(len(spread))
        slopes = np.linalg.solve(gram, scatter[:-1, -1] / spread) / spread
        return mean[-1] + ((inputs - mean[:-1]) * slopes).sum(axis=1)
