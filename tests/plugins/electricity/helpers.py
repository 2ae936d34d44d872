import json
from pathlib import Path
from zoneinfo import ZoneInfo

from mixable.api import Forecast, Outcome, Position, Request

UTC = ZoneInfo("UTC")


def label(moment):
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M")


class Reader:
    """Reads a feed again and again, from a fresh start each time, as after a restart."""

    def __init__(self, feed, timezone="UTC"):
        self.feed, self.timezone, self.position = feed, ZoneInfo(timezone), None
        self.records = []

    def read(self):
        self.records = []
        for item in self.feed.started(timezone=self.timezone, folder=Path()).read(self.position):
            if isinstance(item, Position):
                self.position = json.loads(json.dumps(item.value))
            else:
                self.records.append(item)
        return self

    def of(self, kind):
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def demand(self):
        return {label(outcome.target): outcome.value for outcome in self.of(Outcome)}

    @property
    def forecasts(self):
        return {label(forecast.target): forecast.value for forecast in self.of(Forecast)}

    @property
    def packs(self):
        packs = {}
        for request in self.of(Request):
            packs.setdefault(label(request.cutoff), []).append(label(request.target))
        return packs
