"""A merged forecast, as it is read off its ticket."""

import msgspec

from mixable.learning.learner import Learner


class Merged(msgspec.Struct, frozen=True):
    value: float | list[float]
    # Of the experts who were awake.
    weights: dict[str, float]
    # The value less the weighted sum of the experts' forecasts, for rules that correct it.
    correction: float | list[float] | None
    # Whatever else the rule gives, such as the ends of an interval.
    extras: dict[str, float]


def read_merged(learner: Learner, slot: int) -> Merged:
    program, ticket = learner.program, learner.tickets[slot]
    weights, forecast = ticket[program.weights], ticket[program.forecast]
    experts = zip(
        program.experts, weights.tolist(), ticket[program.confidence].tolist(), strict=True
    )
    pick = slice(None) if program.game.vector else 0
    correction = None
    if program.rule.corrects:
        correction = (forecast - weights @ learner.engine(slot).forecasts)[pick].tolist()
    return Merged(
        forecast[pick].tolist(),
        {name: weight for name, weight, confidence in experts if confidence or weight},
        correction,
        dict(zip(program.rule.extra_names, ticket[program.extras].tolist(), strict=True)),
    )
