"""Sources for tests, named by import path. Most misbehave on purpose."""

import asyncio
import os
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from mixable.api import Answer, Feed, Forecast, Model, Outcome, Position, Request

HERE = __name__
START = datetime(2020, 3, 25, tzinfo=UTC)
HOUR = timedelta(hours=1)

_DEEDS = {
    "raise": lambda: 1 / 0,
    "exit": lambda: exit(3),
    "die": lambda: os._exit(3),
    "hang": lambda: time.sleep(600),
    # The regular expression engine holds the interpreter's lock throughout.
    "spin": lambda: re.match("(a+)+b", "a" * 80),
    "text": lambda: "12.5",
    "infinity": lambda: float("inf"),
    "huge": lambda: 1e300,
    "list": lambda: [1.0, 2.0],
    "object": object,
    "confidence": lambda: Answer(1.0, 7.0),
    "print": lambda: print("{not json") or 1.0,
}


class Counter(Model):
    """Forecasts how many outcomes it has learnt, and misbehaves at the given target."""

    deed: str = ""
    at: int | None = None
    during: str = "predict"

    def setup(self):
        self.state = {"learnt": 0}

    def _perhaps(self, during, target):
        return self.deed and self.during == during and self.at in (None, target)

    def predict_one(self, round):
        if self._perhaps("predict", round.target):
            return _DEEDS[self.deed]()
        return self.state["learnt"]

    def learn_one(self, round, outcome):
        if self._perhaps("learn", round.target):
            _DEEDS[self.deed]()
        self.state["learnt"] += 1


class Witness(Model):
    """Each expert's forecast shows one thing about what the model was told, and in what order."""

    def setup(self):
        self.state = {"count": 0, "trail": 0.0, "revised": 0, "warmth": 0.0}

    def experts(self):
        return "count", "trail", "revised", "warmth", "seen"

    def watched(self):
        return ("a",)

    async def learn_one(self, round, outcome):
        await asyncio.sleep(0)
        self.state["count"] += 1
        self.state["trail"] = 0.9 * self.state["trail"] + 0.1 * outcome
        self.state["warmth"] += round.features.get("temperature", 0.5)

    def revise(self, outcomes):
        self.state["revised"] += len(outcomes)

    async def predict_one(self, round):
        seen = round.features.get("forecast:a", 0) + round.features.get("temperature", 0)
        return {**self.state, "seen": Answer(seen, 0.5)}


class Unsavable(Counter):
    def save(self):
        return {"seen": {1, 2}}


class Signer(Counter):
    folder_to_sign: str = ""

    def setup(self):
        super().setup()
        Path(self.folder_to_sign, f"pid-{os.getpid()}").touch()


class Shares(Model):
    """Probabilities of three classes, which in one round do not sum to 1."""

    def predict(self, pack):
        return np.array([[0.5, 0.3, 0.9 if target == 2 else 0.2] for target in pack.targets])


def scaled(round, factor=1.0):
    return factor * round.features["x"]


class Grid(Feed):
    """Day-ahead rounds with a 10:00 gate, after two days of outcomes that had no rounds."""

    days: int = 8
    # While this file exists, the feed does `deed` on reaching the fifth day.
    trouble: str = "no such file"
    deed: str = "raise"

    def read(self, position):
        for hour in range(position or 0, 24 * self.days):
            now = START + hour * HOUR
            if hour == 24 * 4 and Path(self.folder, self.trouble).exists():
                yield _DEEDS[self.deed]()
            if now.hour == 10 and hour > 24:
                for ahead in range(14, 38):
                    terms = {"series": "s", "target": now + ahead * HOUR, "cutoff": now, "at": now}
                    yield Request(**terms, features={"temperature": float(ahead % 5)})
                    yield Forecast(**terms, expert="a", value=load(hour + ahead) + 3)
            yield Outcome(series="s", target=now - HOUR, value=load(hour - 1), at=now)
            if hour % 17 == 16:
                yield Outcome(series="s", target=now - 9 * HOUR, value=load(hour - 9) + 1, at=now)
            yield Position(hour + 1)


class Lines(Feed):
    """An outcome for each line of a file that may grow."""

    path: str

    async def read(self, position):
        lines = (self.folder / self.path).read_text().split()
        for number in range(position or 0, len(lines)):
            yield Outcome(series="lines", target=number, value=float(lines[number]))
        yield Position(len(lines))


class Ticker(Feed):
    endless = True

    async def read(self, position):
        for number in range(position or 0, 10**9):
            yield Outcome(series="ticks", target=number, value=1.0)
            yield Position(number + 1)
            await asyncio.sleep(0.05)


def load(hour):
    return float(100 + 10 * np.sin(hour / 3.8) + hour % 7)
