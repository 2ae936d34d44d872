"""What a plugin implements, and the names it may import."""

from mixable.api.aggregator import Advice, Aggregator, Count, Fraction, Guarantee, Positive, When
from mixable.api.component import Component
from mixable.api.fields import Constant, Member, Members, Note, Scratch, State
from mixable.api.game import Game
from mixable.api.hooks import hookimpl
from mixable.api.kernel import Matrix, Vector, helper, kernel
from mixable.api.numerics import (
    assign,
    fill,
    log_sum_exp,
    mix_loss,
    normalise,
    softmax,
    weighted_mean,
)
from mixable.api.registry import AggregatorSpec, GameSpec, make_aggregator, make_game
from mixable.errors import ConfigError, InputError

__all__ = [
    "Advice",
    "Aggregator",
    "AggregatorSpec",
    "Component",
    "ConfigError",
    "Constant",
    "Count",
    "Fraction",
    "Game",
    "GameSpec",
    "Guarantee",
    "InputError",
    "Matrix",
    "Member",
    "Members",
    "Note",
    "Positive",
    "Scratch",
    "State",
    "Vector",
    "When",
    "assign",
    "fill",
    "helper",
    "hookimpl",
    "kernel",
    "log_sum_exp",
    "make_aggregator",
    "make_game",
    "mix_loss",
    "normalise",
    "softmax",
    "weighted_mean",
]
