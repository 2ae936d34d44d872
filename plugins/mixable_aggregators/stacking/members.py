"""What rules share that hold other rules."""

from collections.abc import Mapping
from typing import Any

from mixable.api import (
    Advice,
    Aggregator,
    AggregatorSpec,
    Game,
    Guarantee,
    Member,
    Vector,
    assign,
    helper,
    kernel,
    make_aggregator,
)

UNGUARDED = Guarantee(None, 'a rule built from others has a bound only inside "guard"')


def member_of(owner: Aggregator, spec: AggregatorSpec, experts: tuple[str, ...]) -> Aggregator:
    """The rule that `spec` names, bound to its owner's game."""
    rule = make_aggregator(spec)
    plain = Aggregator().protocol()
    for option, value in rule.protocol().items():
        if value != plain[option]:
            raise owner.refuse(f"`{option}` belongs on the outermost rule, not on {rule.name}")
    return rule.bound(owner.game, experts)


def require_convex(rule: Aggregator) -> None:
    if not rule.game.convex:
        raise rule.refuse(f'averaging needs a convex loss, unlike {rule.game.name}; use "aa"')


def require_single_numbers(rule: Aggregator) -> None:
    if rule.game.vector or rule.game.outcome_form != "number":
        raise rule.refuse(f"it is for forecasts of one number, unlike those of {rule.game.name}")


@helper
def teach(rule: Aggregator, advice: Advice, outcome: Vector) -> bool:
    """To a member, each round is a pack of its own."""
    learnt = rule.learn(advice, outcome)
    rule.close_pack()
    return learnt


@helper
def admit(game: Game, forecast: Vector, otherwise: float) -> None:
    """Bring a corrected number back among the forecasts that the game allows."""
    if game.accepts_forecast(forecast):
        game.prepare(forecast)
    else:
        forecast[0] = otherwise


@helper
def masked(advice: Advice, shown: Vector) -> Advice:
    """The advice with the confidence `shown`, from which experts who have left are wiped."""
    for i in range(len(shown)):
        if not advice.confidence[i]:
            shown[i] = 0.0
    return Advice(advice.forecasts, shown, advice.when, advice.weight)


class Wrapper(Aggregator):
    """Passes everything on to one rule. Subclasses override what they change."""

    supports = frozenset({"priors"})
    allocates = False

    rule: Any = "ml-poly"

    inner = Member(Aggregator)

    def setup(self) -> None:
        self.inner = inner = member_of(self, self.rule, self.experts)
        self.factor, self.needs_range = inner.factor, inner.needs_range
        self.handles_delays, self.corrects = inner.handles_delays, inner.corrects
        if self.priors and not self.takes_priors():
            raise self.refuse(f'{inner.name} takes no priors; put it inside "guard"')

    def takes_priors(self) -> bool:
        inner = self.inner
        return inner.takes_priors() if isinstance(inner, Wrapper) else "priors" in inner.supports

    @kernel
    def adopt(self) -> None:
        """Make the inner rule's forecast our own."""
        assign(self.weights, self.inner.weights)
        assign(self.forecast, self.inner.forecast)

    @kernel
    def learn(self, advice: Advice, outcome: Vector) -> bool:
        return teach(self.inner, advice, outcome)

    @kernel
    def revise(self, advice: Advice, old: Vector, new: Vector) -> bool:
        return self.inner.revise(advice, old, new)

    @kernel
    def start(self) -> None:
        self.inner.start()

    @kernel
    def join(self, expert: int, prior: float) -> None:
        self.inner.join(expert, prior)

    @kernel
    def leave(self, expert: int) -> None:
        self.inner.leave(expert)

    def guarantee(self) -> Guarantee:
        return self.inner.guarantee()

    def counts(self) -> Mapping[str, float]:
        return self.inner.counts()
