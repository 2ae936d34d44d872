"""Merge many experts' forecasts into one that is provably nearly as good as the best."""

from mixable.errors import ConfigError, InputError, MixableError, StateError
lazy from mixable.analysis.backtest import backtest
lazy from mixable.analysis.result import BacktestResult
lazy from mixable.learning.regret import RegretReport
lazy from mixable.mixer import Mixer
lazy from mixable.producer import AsyncProducer, Producer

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
