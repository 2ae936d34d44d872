"""The default aggregator."""

from mixable.api import Aggregator, Game
from mixable_aggregators.ml_poly import MLPoly


class Auto(Aggregator):
    """The best rule we have for the game, with nothing to tune."""

    name = "auto"

    def for_game(self, game: Game) -> Aggregator:
        return MLPoly(**self.protocol())
