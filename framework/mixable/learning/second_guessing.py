"""Experts who answer the merged forecast itself (Chernov, Kalnishkan, Zhdanov and Vovk 2010)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from mixable.api import Game
from mixable.errors import InputError
from mixable.learning.desk import Forecasts

_TOLERANCE = 1e-10
_ITERATIONS = 500


def solve(
    game: Game, width: int | None, forecasts: Forecasts, merge: Callable[[Forecasts], Any]
) -> tuple[dict[str, Any], bool]:
    """The experts' answers to the forecast that those answers merge into, and whether one exists.

    `merge` gives the forecast that some answers would lead to, and changes nothing.
    """

    def answers(guess: Any) -> dict[str, Any]:
        return {name: f(guess) if callable(f) else f for name, f in forecasts.items()}

    def gap(guess: Any) -> Any:
        merged = merge(answers(guess))
        return 0.0 * np.asarray(guess) if merged is None else np.subtract(merged, guess)

    guess: Any
    if game.vector:
        guess, scale = _iterate(_first_guess(width or game.declared_width(), forecasts), gap), 1.0
    else:
        low, high = game.forecast_range()
        if not np.isfinite(scale := high - low):
            raise InputError("an expert that is a function needs the game's `low` and `high`")
        if gap(low) <= 0 or gap(high) >= 0:
            guess = low if gap(low) <= 0 else high
        else:
            guess = brentq(gap, low, high, xtol=1e-15 * scale, maxiter=_ITERATIONS, disp=False)
    return answers(guess), bool(np.abs(gap(guess)).max() <= _TOLERANCE * scale)


def _first_guess(width: int | None, forecasts: Forecasts) -> list[float]:
    plain = [value for value in forecasts.values() if value is not None and not callable(value)]
    width = width or (len(plain[0]) if plain else None)
    if width is None:
        raise InputError("the first round needs one plain forecast, to give the vectors' length")
    return [1 / width] * width


def _iterate(guess: list[float], gap: Callable[[Any], Any]) -> list[float]:
    """A fixed point exists, but nothing is sure to find it. Shorter steps calm an oscillation."""
    step, previous = 1.0, np.inf
    for _ in range(_ITERATIONS):
        change = gap(guess)
        if (size := np.abs(change).max()) <= 1e-14:
            break
        step, previous = step / 2 if size >= previous else step, size
        guess = (guess + step * change).tolist()
    return guess
