"""What a plugin implements, and the names it may import."""

from mixable.api.aggregator import Advice, Aggregator, Count, Fraction, Guarantee, Positive, When
from mixable.api.answers import ask, resolved
from mixable.api.component import Component
from mixable.api.fields import Constant, Member, Members, Note, Scratch, State
from mixable.api.game import Game
from mixable.api.hooks import hookimpl
from mixable.api.marks import Matrix, Vector, helper, kernel
from mixable.api.numerics import (
    assign,
    fill,
    log_sum_exp,
    mix_loss,
    normalise,
    softmax,
    weighted_mean,
)
from mixable.api.packs import Answer, Outcomes, Pack, Round
from mixable.api.registry import (
    AggregatorSpec,
    GameSpec,
    ModelSpec,
    make_aggregator,
    make_game,
    make_model,
)
from mixable.api.sources import (
    ExpertSource,
    Feed,
    FeedItem,
    Forecast,
    Model,
    Outcome,
    Position,
    Request,
)
from mixable.errors import ConfigError, InputError, MixableError

__all__ = [
    "Advice",
    "Aggregator",
    "AggregatorSpec",
    "Answer",
    "Component",
    "ConfigError",
    "Constant",
    "Count",
    "ExpertSource",
    "Feed",
    "FeedItem",
    "Forecast",
    "Fraction",
    "Game",
    "GameSpec",
    "Guarantee",
    "InputError",
    "Matrix",
    "Member",
    "Members",
    "MixableError",
    "Model",
    "ModelSpec",
    "Note",
    "Outcome",
    "Outcomes",
    "Pack",
    "Position",
    "Positive",
    "Request",
    "Round",
    "Scratch",
    "State",
    "Vector",
    "When",
    "ask",
    "assign",
    "fill",
    "helper",
    "hookimpl",
    "kernel",
    "log_sum_exp",
    "make_aggregator",
    "make_game",
    "make_model",
    "mix_loss",
    "normalise",
    "resolved",
    "softmax",
    "weighted_mean",
]
