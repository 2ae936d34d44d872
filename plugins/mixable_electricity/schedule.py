"""When rounds close, and which intervals they forecast."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from mixable.api import ConfigError
from mixable.times import DAY, as_datetime, instant

_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00")


@dataclass(frozen=True)
class Schedule:
    """Gates are times on the local clock, as the time it shows since midnight."""

    timezone: ZoneInfo
    # For all of the next day.
    day_ahead: timedelta | None
    # For the rest of the same day.
    intraday: Sequence[timedelta] = ()

    def packs(self, after: int, until: int, step: int) -> Iterator[tuple[int, list[int]]]:
        """Each cutoff in (after, until], in order, with the starts of its intervals."""
        targets = dict[int, set[int]]()
        day, last = self._day(after - DAY), self._day(until)
        while day <= last:
            tomorrow = day + timedelta(days=1)
            for gate in self.intraday:
                cutoff = self._instant(day, gate)
                rest = (start for start in self._intervals(day, step) if start >= cutoff)
                targets.setdefault(cutoff, set()).update(rest)
            if self.day_ahead is not None:
                cutoff = self._instant(day, self.day_ahead)
                targets.setdefault(cutoff, set()).update(self._intervals(tomorrow, step))
            day = tomorrow
        for cutoff in sorted(targets):
            if after < cutoff <= until and targets[cutoff]:
                yield cutoff, sorted(targets[cutoff])

    def _day(self, moment: int) -> date:
        return as_datetime(moment).astimezone(self.timezone).date()

    def _intervals(self, day: date, step: int) -> range:
        return range(self._instant(day, timedelta()), self._instant(day, timedelta(days=1)), step)

    def _instant(self, day: date, clock: timedelta) -> int:
        """A repeated time is its first pass, and a skipped one is read on the old clock."""
        return instant(datetime.combine(day, time(), self.timezone) + clock, self.timezone)


def gate_time(text: str, option: str) -> timedelta:
    if not _CLOCK.fullmatch(text):
        raise ConfigError(f'{option}: {text[:40]!r} is not a time from "00:00" to "24:00"')
    hours, minutes = map(int, text.split(":"))
    return timedelta(hours=hours, minutes=minutes)
