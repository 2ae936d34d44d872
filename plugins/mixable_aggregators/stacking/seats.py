"""Keeping the regression small however many experts there are."""

from mixable.api import Component, Matrix, Scratch, State, Vector, fill, kernel
from mixable_aggregators.stacking.clues import COLUMNS, FIRST_EXPERT

# The regression's state and cost grow as the square of this.
MOST_SEATS = 16


class Seats(Component):
    """Each expert has a seat, and those who share one have their clues added up.

    The seats in use are always the first ones, so the rest can be dropped as experts leave.
    """

    seat = State("experts", start=-1.0)
    occupants = State(MOST_SEATS)
    used = State()

    pooled = Scratch("size")

    @kernel
    def first_clue(self, seat: float) -> int:
        return (FIRST_EXPERT + int(seat)) * COLUMNS

    @kernel
    def pool(self, clues: Matrix, confidence: Vector) -> int:
        """Fill in `pooled`, and return how much of it is in use."""
        pooled = self.pooled
        fill(pooled, 0.0)
        for row in range(len(clues)):
            expert = row - FIRST_EXPERT
            if expert < 0 or confidence[expert] > 0.0:
                first = row * COLUMNS if expert < 0 else self.first_clue(self.seat[expert])
                for k in range(COLUMNS):
                    pooled[first + k] += clues[row, k]
        return self.first_clue(self.used)

    @kernel
    def join(self, expert: int) -> None:
        emptiest = 0
        for seat in range(MOST_SEATS):
            if self.occupants[seat] < self.occupants[emptiest]:
                emptiest = seat
        self.seat[expert] = emptiest
        self.occupants[emptiest] += 1
        self.used = max(self.used, emptiest + 1)

    @kernel
    def leave(self, expert: int) -> int:
        """Return the seat that fell empty, or -1. Those in the last seat have moved into it."""
        seat, last = int(self.seat[expert]), int(self.used) - 1
        self.seat[expert] = -1.0
        self.occupants[seat] -= 1
        if self.occupants[seat]:
            return -1
        for other in range(len(self.seat)):
            if self.seat[other] == last:
                self.seat[other] = seat
        self.occupants[seat] = self.occupants[last]
        self.occupants[last] = 0.0
        self.used = last
        return seat


def seats_for(experts: tuple[str, ...]) -> Seats:
    size = (FIRST_EXPERT + min(len(experts), MOST_SEATS)) * COLUMNS
    return Seats().laid_out(experts=experts, size=size)
