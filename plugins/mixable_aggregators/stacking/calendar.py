"""Where a round lies in the day and the week, and how many days have gone by."""

import numpy as np

from mixable.api import Component, Note, State, When, helper, kernel
from mixable.times import DAY, HOUR

WEEK = 7 * DAY
LEAD_SLOTS = 12


@helper
def phase(when: When, period: int, slots: int) -> float:
    """The place in a cycle of the local clock, from 0 up to `slots`. Ids are all at 0."""
    return int(when.local) % period * slots / period if when.timed else 0.0


@helper
def lead_slot(when: When) -> int:
    """Each slot spans twice as many hours, or steps, as the one before."""
    lead = max(when.lead / HOUR if when.timed else when.lead, 0.0)
    return min(int(np.log2(1.0 + lead)), LEAD_SLOTS - 1)


class Days(Component):
    """Counts the days on which forecasts were made. With ids, each step is a day.

    Memories measured in these days suit quarter-hourly and weekly data alike.
    """

    count = State()
    latest = State()

    issued_on = Note()

    @kernel
    def stamp(self, when: When) -> None:
        made = when.target - when.lead
        day = np.floor(made / DAY) if when.timed else made
        if day != self.latest or not self.count:
            self.latest = day
            self.count += 1
        self.issued_on = self.count
