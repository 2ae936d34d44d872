"""Bookmakers' decimal odds as probabilities (Vovk and Zhdanov 2009)."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixable.api import ConfigError, InputError, Vector, helper, normalise

OddsRule = Literal["plain", "power"]
VALID_ODDS = "decimal odds of at least 1, for two or more classes"


@helper
def are_odds(odds: Vector) -> bool:
    valid = len(odds) > 1
    for j in range(len(odds)):
        valid &= 1.0 <= odds[j] < np.inf
    return valid


@helper
def _exponent(odds: Vector) -> float:
    """The k at which odds**-k sum to 1. The sum is convex in k, so Newton climbs straight to it."""
    shortest, longest = np.inf, 1.0
    for j in range(len(odds)):
        shortest, longest = min(shortest, odds[j]), max(longest, odds[j])
    if shortest == 1.0:
        return np.inf
    k = np.log(len(odds)) / np.log(longest)
    for _ in range(200):
        excess, slope = -1.0, 0.0
        for j in range(len(odds)):
            probability = odds[j] ** -k
            excess += probability
            slope += probability * np.log(odds[j])
        if excess <= 0.0 or excess / slope <= 1e-15 * k:
            break
        k += excess / slope
    return float(k)


@helper
def convert_odds(odds: Vector, by_power: bool) -> None:
    k = _exponent(odds) if by_power else 1.0
    for j in range(len(odds)):
        odds[j] = odds[j] ** -k
    normalise(odds, odds)


def odds_to_probabilities(odds: ArrayLike, rule: OddsRule = "plain") -> NDArray[np.float64]:
    """The probabilities implied by decimal odds, whose last axis is the class.

    "plain" scales 1/odds to sum to 1. "power" raises them to the power that does so, which takes
    more of the bookmaker's margin from long shots. A row with a missing odd is all NaN.
    """
    if rule not in get_args(OddsRule):
        raise ConfigError(f'odds: the rule is "plain" or "power", not {rule!r}')
    try:
        values = np.array(odds, np.float64, order="C", ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"odds: expected rows of {VALID_ODDS}") from None
    for index in np.ndindex(values.shape[:-1]):
        row = values[index]
        if np.isnan(row).any():
            row[:] = np.nan
        elif are_odds(row):
            convert_odds(row, rule == "power")
        else:
            place = f"odds{list(index) or ''}"
            raise InputError(f"{place}: expected {VALID_ODDS}, not {str(row.tolist())[:80]}")
    return values
