"""Forecasts and outcomes as users give them, checked and in the engine's form."""

import math
from numbers import Real
from typing import Any

import numpy as np

from mixable.api import Game, Matrix, Vector
from mixable.errors import BadRecord
from mixable.limits import LARGEST_VALUE, NAME_LENGTH, VALUE_WIDTH


def check_name(name: object, role: str) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= NAME_LENGTH):
        shown = repr(name)[:60]
        raise BadRecord(f"bad-{role}", f"{role} {shown}: a name is 1 to {NAME_LENGTH} characters")


def check_confidence(value: Any, expert: str) -> float:
    if not (isinstance(value, Real | np.bool_) and 0 <= float(value) <= 1):
        problem = f"confidence {repr(value)[:60]} is not a number from 0 to 1"
        raise BadRecord("bad-confidence", f"expert {expert!r}: {problem}")
    return float(value)


def numbers(value: Any, what: str) -> Vector | None:
    """A number or a sequence of numbers as an array, or None if it is missing."""
    if value is None:
        return None
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO" or array.ndim > 1 or not 0 < array.size <= VALUE_WIDTH:
            raise TypeError
        array = np.array(array, np.float64, ndmin=1)
    except TypeError, ValueError, OverflowError:
        # pandas' missing value, known by name since pandas is optional.
        if type(value).__name__ == "NAType":
            return None
        expected = f"a number or a list of up to {VALUE_WIDTH} numbers"
        raise BadRecord("bad-value", f"{what}: {repr(value)[:60]} is not {expected}") from None
    # On so few numbers this is many times quicker than numpy, and it clears nearly every value.
    if math.hypot(*array.tolist()) <= LARGEST_VALUE:
        return array
    if np.isnan(array).all():
        return None
    if not (np.abs(array) <= LARGEST_VALUE).all():
        raise BadRecord("bad-value", f"{what}: values must be finite and within ±{LARGEST_VALUE:g}")
    return array


def check_forecast(game: Game, forecast: Vector, expert: str) -> None:
    if len(forecast) != game.width:
        problem = f"has {game.width} number(s) here, not {len(forecast)}"
        if game.valid_forecast != Game.valid_forecast:
            problem += f"; it must be {game.valid_forecast}"
    elif not game.accepts_forecast(forecast):
        problem = f"must be {game.valid_forecast}, unlike {_shown(forecast)}"
    else:
        return
    raise BadRecord("bad-value", f"expert {expert!r}: a forecast in the game {game.name} {problem}")


def outcome_rows(game: Game, given: Matrix) -> Matrix:
    """Outcomes with class indices made one-hot. A row that is no class becomes NaN."""
    if game.outcome_form == "class" and given.shape[1] == 1 and game.width > 1:
        hot = given == np.arange(game.width)
        rows: Matrix = hot.astype(np.float64)
        if np.count_nonzero(hot) < len(hot):
            rows[~hot.any(axis=1)] = np.nan
        return rows
    if given.shape[1] != game.outcome_width:
        problem = f"has {game.outcome_width} number(s) here, not {given.shape[1]}"
        raise BadRecord("bad-value", f"an outcome in the game {game.name} {problem}")
    return np.ascontiguousarray(given)


def outcome_vector(game: Game, given: Vector) -> Vector:
    outcome: Vector = outcome_rows(game, given[None])[0]
    if math.isnan(outcome[0]):
        expected = f"a class from 0 to {game.width - 1}"
    elif not game.accepts_outcome(outcome):
        expected = game.valid_outcome
    else:
        return outcome
    problem = f"must be {expected}, unlike {_shown(given)}"
    raise BadRecord("bad-value", f"an outcome in the game {game.name} {problem}")


def takes_any_number(game: Game) -> bool:
    """Whether a plain float needs no check but of its size, which spares building an array."""
    kind = type(game)
    return (
        not game.vector
        and kind.accepts_forecast is Game.accepts_forecast
        and kind.accepts_outcome is Game.accepts_outcome
    )


def _shown(value: Vector) -> str:
    return str(value[0] if len(value) == 1 else value.tolist())[:80]
