"""Seeded inputs whose merged forecasts show any record that was lost, repeated or out of turn."""

import json
import random

from mixable.times import HOUR, instant_text

START = 1_600_000_000 * 10**6
MILLISECOND = 1000
EXPERTS = ("a", "b", "c")
# An outcome is known this many rounds later, so some rounds are always waiting for one.
DELAY = 2


def record(topic, **fields):
    return topic, fields["series"], json.dumps(fields).encode()


def rounds(numbers, series=("north", "south", "east", "west", "isles", "coast")):
    """Hourly rounds, as (topic, series, payload) in the order of their times.

    The experts answer milliseconds before the cutoff, so a clock that moved on while any of them
    was still unread would close the round without them.
    """
    records = []
    for number in numbers:
        opens = START + number * HOUR
        for name in series:
            records += [
                record(
                    "forecasts",
                    series=name,
                    target=instant_text(opens + DELAY * HOUR),
                    cutoff=instant_text(opens + 5 * MILLISECOND),
                    at=instant_text(opens + place * MILLISECOND),
                    expert=expert,
                    value=random.Random(f"{name} {number} {expert}").gauss(100, 1 + place),
                )
                for place, expert in enumerate(EXPERTS)
            ]
            if number >= DELAY:
                value = random.Random(f"{name} {number}").gauss(100, 1)
                target, at = instant_text(opens), instant_text(opens + 10 * MILLISECOND)
                records.append(record("outcomes", series=name, target=target, at=at, value=value))
    return records
