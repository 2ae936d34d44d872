"""A merged forecast, as it is read off its ticket."""

import msgspec

from mixable.learning.learner import Learner


class Merged(msgspec.Struct, frozen=True, gc=False):
    value: float | list[float]
    # Of the experts who were awake.
    weights: dict[str, float]
    # The value less the weighted sum of the experts' forecasts, for rules that correct it.
    correction: float | list[float] | None
    # Whatever else the rule gives, such as the ends of an interval.
    extras: dict[str, float]


def read_merged(learner: Learner, slot: int) -> Merged:
    program, ticket = learner.program, learner.tickets[slot]
    weights = dict(zip(program.experts, ticket[program.weights].tolist(), strict=True))
    if 0.0 in (confidence := ticket[program.confidence].tolist()):
        for name, trust in zip(program.experts, confidence, strict=True):
            if not (trust or weights[name]):
                del weights[name]
    correction, extras = None, {}
    if program.rule.corrects:
        forecasts = ticket[program.forecasts].reshape(len(program.experts), -1)
        gap = ticket[program.forecast] - ticket[program.weights] @ forecasts
        correction = gap.tolist() if program.game.vector else gap.item()
    if names := program.rule.extra_names:
        extras = dict(zip(names, ticket[program.extras].tolist(), strict=True))
    return Merged(learner.forecast(slot), weights, correction, extras)
