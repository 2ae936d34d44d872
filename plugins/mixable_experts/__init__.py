"""The first-party models. River and scikit-learn are imported only when they are used."""

from collections.abc import Callable

from mixable.api import ExpertSource, hookimpl
from mixable_experts.adapters import RiverModel, SklearnModel
from mixable_experts.http import HttpModel
from mixable_experts.regression import Regression
from mixable_experts.seasonal import SeasonalNaive
from mixable_experts.specialists import Specialists

MODELS = SeasonalNaive, Regression, Specialists, RiverModel, SklearnModel, HttpModel


@hookimpl
def register_expert_sources(register: Callable[[type[ExpertSource]], None]) -> None:
    for model in MODELS:
        register(model)
