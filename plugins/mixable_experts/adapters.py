"""River and scikit-learn estimators as models.

Their own state cannot be saved without pickle, so the examples are saved instead, and the
estimator is trained on them again after a restart. It must therefore be deterministic.
"""

import pkgutil
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from mixable.api import Count, Matrix, Vector
from mixable_experts.regressor import Regressor


class Adapter(Regressor, kw_only=True):
    library: ClassVar[str]

    # The import path of a class or a function that makes one; in Python, also the thing itself.
    estimator: Any
    parameters: dict[str, Any] = {}  # noqa: RUF012
    # How many of the latest examples it is trained on.
    window: Count = 2000

    def setup(self) -> None:
        super().setup()
        try:
            import_module(self.library)
        except ImportError:
            raise self.refuse(f'install it with: pip install "mixable[{self.library}]"') from None
        try:
            self.fresh()
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise self.refuse(f"estimator: {error}") from None
        # Not saved: the estimator, and which examples it has had.
        self._trained: tuple[Any, range] = None, range(0)

    def fresh(self) -> Any:
        made = self.estimator
        if isinstance(made, str):
            made = pkgutil.resolve_name(made)
        is_ready = not isinstance(made, type) and (
            hasattr(made, "fit") or hasattr(made, "learn_one")
        )
        return self.cloned(made if is_ready else made(**self.parameters))

    def cloned(self, estimator: Any) -> Any:
        raise NotImplementedError

    def in_use(self, count: int) -> range:
        """The examples that count, once there have been this many."""
        raise NotImplementedError

    def fit(self, inputs: Matrix, outcomes: Vector) -> None:
        state, rows = self.state, np.column_stack([inputs, outcomes])
        count = state["count"] = state.get("count", 0) + len(rows)
        rows = np.concatenate([state.get("examples", rows[:0]), rows])
        state["examples"] = rows[self.in_use(count).start - count :]

    def rows(self, numbers: range) -> Matrix:
        examples: Matrix = self.state["examples"]
        first = self.state["count"] - len(examples)
        return examples[numbers.start - first : numbers.stop - first]


class RiverModel(Adapter):
    """A River regressor, which learns one example at a time."""

    name = "river"
    library = "river"
    examples = ({"estimator": "river.linear_model:BayesianLinearRegression", "window": 100},)

    # Whether to standardise the inputs and the outcome, as gradient descent needs.
    scale: bool = True

    def cloned(self, estimator: Any) -> Any:
        from river import preprocessing as scalers

        estimator = estimator.clone()
        if self.scale:
            return scalers.StandardScaler() | scalers.TargetStandardScaler(estimator)
        return estimator

    def in_use(self, count: int) -> range:
        """From one to two windows, so that it starts again only once a window."""
        return range(max(count // self.window - 1, 0) * self.window, count)

    def estimate(self, inputs: Matrix) -> Any:
        if not (wanted := self.in_use(self.state.get("count", 0))):
            return None
        (estimator, had), names = self._trained, self.state["inputs"]
        if estimator is None or had.start != wanted.start:
            estimator, had = self.fresh(), range(wanted.start, wanted.start)
        # Should it raise half way, it is not to be trusted.
        self._trained = None, had
        for *row, outcome in self.rows(range(had.stop, wanted.stop)).tolist():
            estimator.learn_one(dict(zip(names, row, strict=True)), outcome)
        self._trained = estimator, wanted
        return [
            estimator.predict_one(dict(zip(names, row, strict=True))) for row in inputs.tolist()
        ]


class SklearnModel(Adapter):
    """A scikit-learn regressor, fitted again and again on the latest examples."""

    name = "sklearn"
    library = "sklearn"
    examples = ({"estimator": "sklearn.linear_model:Ridge", "window": 100, "refit": 48},)

    # It is fitted after every this many examples.
    refit: Count = 168

    def cloned(self, estimator: Any) -> Any:
        from sklearn.base import clone

        estimator = clone(estimator)
        parameters = estimator.get_params().items()
        unseeded = (k for k, value in parameters if k.endswith("random_state") and value is None)
        return estimator.set_params(**dict.fromkeys(unseeded, 0))

    def in_use(self, count: int) -> range:
        last = count - count % self.refit
        return range(max(last - self.window, 0), last)

    def estimate(self, inputs: Matrix) -> Any:
        if not (wanted := self.in_use(self.state.get("count", 0))):
            return None
        if self._trained[1] != wanted:
            rows = self.rows(wanted)
            self._trained = self.fresh().fit(rows[:, :-1], rows[:, -1]), wanted
        return self._trained[0].predict(inputs)
