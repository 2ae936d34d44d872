"""Putting one round's forecasts, given by name, into the arrays that the engine reads."""

import math
import struct
from collections.abc import Callable, Mapping
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from mixable.api import Game
from mixable.learning.values import check_confidence, check_forecast, check_name, numbers

Forecasts = Mapping[str, Any]
Confidence = Mapping[str, float]


class Desk:
    def __init__(self, experts: tuple[str, ...], width: int, vector: bool) -> None:
        self.values = np.empty((len(experts), width))
        self.outcome = np.empty(1)
        self._given = np.empty(len(experts))
        self.confidence = self._all_sure = self._given[:0]
        self._experts, self._names, self._vector = experts, frozenset(experts), vector
        self._pack = struct.Struct(f"{len(experts)}d").pack_into
        self._buffer = self.values.data
        self._everyone = itemgetter(*experts) if len(experts) > 1 and not vector else None

    def lay(self, forecasts: Forecasts, confidence: Confidence | None) -> bool:
        """False if a name is new or a value is irregular. `checked` then finds out which."""
        try:
            self.confidence = self._all_sure
            if confidence:
                if not self._names.issuperset(confidence):
                    return False
                self.confidence = self._given
                self._pack(self._given.data, 0, *map(confidence.get, self._experts, repeat(1.0)))
            if self._everyone and len(forecasts) == len(self._experts):
                self._pack(self._buffer, 0, *self._everyone(forecasts))
            elif not self._names.issuperset(forecasts):
                return False
            elif self._vector:
                asleep = [math.nan] * self.values.shape[1]
                rows = np.array([forecasts.get(name, asleep) for name in self._experts])
                if rows.shape != self.values.shape or rows.dtype.kind not in "biuf":
                    return False
                self.values[:] = rows
            else:
                self._pack(self._buffer, 0, *map(forecasts.get, self._experts, repeat(math.nan)))
        except KeyError, ValueError, OverflowError, struct.error:
            return False
        return True


def checked(
    game_for: Callable[[int], Game], forecasts: Forecasts, confidence: Confidence | None
) -> tuple[dict[str, Any], dict[str, float]]:
    """The awake experts' forecasts and confidences, in plain numbers."""
    trust = {name: check_confidence(value, name) for name, value in (confidence or {}).items()}
    awake, game = {}, None
    for name, value in forecasts.items():
        check_name(name, "expert")
        forecast = numbers(value, f"expert {name!r}")
        if forecast is not None and trust.get(name, 1.0) > 0:
            game = game or game_for(len(forecast))
            check_forecast(game, forecast, name)
            awake[name] = forecast if game.vector else forecast.item()
    return awake, {name: value for name, value in trust.items() if name in awake}
