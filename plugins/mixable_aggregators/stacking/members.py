"""What rules share that hold other rules."""

from collections.abc import Mapping
from typing import Any

from mixable.api import (
    Advice,
    Aggregator,
    AggregatorSpec,
    Component,
    Game,
    Guarantee,
    Member,
    Vector,
    assign,
    helper,
    kernel,
    make_aggregator,
)

# Each `per` multiplies the size of what it holds, so a few lines could ask for all the memory.
DEEPEST = 16
MOST_PARTS = 2000

UNGUARDED = Guarantee(None, 'a rule built from others has a bound only inside "guard"')


def member_of(owner: Aggregator, spec: AggregatorSpec, experts: tuple[str, ...]) -> Aggregator:
    """The rule that `spec` names, bound to its owner's game."""
    if _nests_deeper(spec, DEEPEST):
        raise owner.refuse(f"rules can be nested at most {DEEPEST} deep")
    rule = make_aggregator(spec)
    plain = Aggregator().protocol()
    for option, value in rule.protocol().items():
        if value != plain[option]:
            raise owner.refuse(f"`{option}` belongs on the outermost rule, not on {rule.name}")
    rule = rule.bound(owner.game, experts)
    if _parts(rule) > MOST_PARTS:
        raise owner.refuse(f"{rule.name} holds more than {MOST_PARTS:,} rules and copies of rules")
    return rule


def _nests_deeper(spec: object, depth: int) -> bool:
    if isinstance(spec, list | tuple):
        return any(_nests_deeper(item, depth) for item in spec)
    if isinstance(spec, Mapping):
        return not depth or any(_nests_deeper(item, depth - 1) for item in spec.values())
    return False


def _parts(component: Component) -> int:
    members = (part.component for parts in component.parts.values() for part in parts)
    return isinstance(component, Aggregator) + sum(map(_parts, members))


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
