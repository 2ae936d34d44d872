"""What several rules say about their bounds and their games, in the same words."""

from mixable.api import Aggregator

REVISED = "outcomes were revised, so the bound is known only afterwards"
NO_RANGE = "the losses have no declared range that holds, so the bound is known only afterwards"


def require_convex(rule: Aggregator) -> None:
    if not rule.game.convex:
        raise rule.refuse(f'averaging needs a convex loss, unlike {rule.game.name}; use "aa"')
