"""mixable as a River regressor. Needs the extra `river`."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from river import base

import mixable
from mixable.api import AggregatorSpec, GameSpec


class MixableRegressor(base.Regressor):
    """Merges the forecasts of River regressors, and trains them.

    `models` is a list, or a mapping from names. With none, each feature is an expert's forecast,
    and one that is missing or None sleeps. `mixer` has the weights and the regret.
    """

    def __init__(
        self,
        models: Sequence[Any] | Mapping[str, Any] | None = None,
        game: GameSpec = "square",
        aggregator: AggregatorSpec = "auto",
    ) -> None:
        self.models, self.game, self.aggregator = models, game, aggregator
        # River never revises an outcome, so settled rounds need not be kept.
        self.mixer = mixable.Mixer(game, aggregator, expire_rounds=1)
        self._round = 0

    @property
    def _raw_memory_usage(self) -> int:
        """River would follow references into numba's compiler, and trip over its weak ones."""
        return len(pickle.dumps(self))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        regressors = linear_model.LinearRegression(), linear_model.LinearRegression(l2=0.1)
        models = [preprocessing.StandardScaler() | regressor for regressor in regressors]
        yield {"models": models, "aggregator": "ml-poly"}

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Any:
        """River would copy the models with all that they have learnt."""
        fresh = {name: model.clone({}, include_attributes) for name, model in self._named().items()}
        models = fresh if isinstance(self.models, Mapping) else list(fresh.values()) or None
        copy = type(self)(
            **{
                "models": models,
                "game": self.game,
                "aggregator": self.aggregator,
                **(new_params or {}),
            }
        )
        if include_attributes:
            copy.mixer, copy._round = deepcopy(self.mixer), self._round
        return copy

    def _named(self) -> Mapping[str, Any]:
        if isinstance(self.models, Mapping):
            return self.models
        return {str(place): model for place, model in enumerate(self.models or ())}

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        if self.models:
            forecasts = {name: model.predict_one(x) for name, model in self._named().items()}
        else:
            forecasts = {str(name): value for name, value in x.items()}
        merged = self.mixer.predict(forecasts, self._round)
        # River's regressors give 0 when they know nothing.
        return 0.0 if merged is None else merged

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        # Asking again replaces the round, so forecasts of other rows in between do no harm.
        self.predict_one(x)
        self.mixer.learn(y, self._round)
        self._round += 1
        for model in self._named().values():
            model.learn_one(x, y)
