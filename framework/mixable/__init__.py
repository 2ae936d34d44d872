"""Merge many experts' forecasts into one that is provably nearly as good as the best."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mixable.errors import ConfigError, InputError, MixableError, StateError

if TYPE_CHECKING:
    from mixable.analysis.backtest import backtest
    from mixable.analysis.result import BacktestResult
    from mixable.learning.regret import RegretReport
    from mixable.mixer import Mixer
    from mixable.producer import AsyncProducer, Producer

__all__ = [
    "AsyncProducer",
    "BacktestResult",
    "ConfigError",
    "InputError",
    "MixableError",
    "Mixer",
    "Producer",
    "RegretReport",
    "StateError",
    "backtest",
]

# Loaded on first use, so that a producer or `--help` never waits for numba.
_HOMES = {
    "AsyncProducer": "mixable.producer",
    "BacktestResult": "mixable.analysis.result",
    "Mixer": "mixable.mixer",
    "Producer": "mixable.producer",
    "RegretReport": "mixable.learning.regret",
    "backtest": "mixable.analysis.backtest",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixable' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
