"""Checks of a feed. It is really read, so point it at files or a server of your own."""

import time
from contextlib import closing
from itertools import pairwise

from mixable.api import Feed
from mixable.sources.entries import Entry
from mixable.sources.faults import Fault
from mixable.sources.feed_host import End, FeedHost
from mixable.testing.samples import require
from mixable.times import instant_text, zone

_LONGEST_SECONDS = 120.0
_ENDLESS_SECONDS = 2.0


def _read(feed: Feed, position: bytes | None = None) -> list[Entry | bytes]:
    items: list[Entry | bytes] = []
    with closing(FeedHost(feed, zone("UTC"), ".")) as host:
        host.begin(position)
        until = time.monotonic() + (_ENDLESS_SECONDS if feed.endless else _LONGEST_SECONDS)
        while time.monotonic() < until:
            for item in host.collect():
                match item:
                    case (Fault() as fault) | End(Fault() as fault):
                        raise AssertionError(fault.detail)
                    case End():
                        return items
                    case Entry() | bytes():
                        items.append(item)
    require(feed.endless, f"`read` took over {_LONGEST_SECONDS:g}s; end it, or set `endless`")
    return items


def yields_records_that_can_be_used(feed: Feed) -> None:
    found = any(isinstance(item, Entry) for item in _read(feed))
    require(found or feed.endless, "it yielded no record, so there is nothing to check")


def yields_in_order_of_time(feed: Feed) -> None:
    times = [item.at for item in _read(feed) if isinstance(item, Entry) and item.at is not None]
    for earlier, later in pairwise(times):
        if later < earlier:
            raise AssertionError(f"at: {instant_text(later)} comes after {instant_text(earlier)}")


def loses_nothing_when_it_resumes(feed: Feed) -> None:
    items = [] if feed.endless else _read(feed)
    marks = [(place, item) for place, item in enumerate(items) if isinstance(item, bytes)]
    for place, position in dict.fromkeys([*marks[:1], *marks[len(marks) // 2 :][:1], *marks[-1:]]):
        again = {_subject(item) for item in _read(feed, position) if isinstance(item, Entry)}
        for item in items[place:]:
            if isinstance(item, Entry) and _subject(item) not in again:
                raise AssertionError(
                    f"resumed from a position, it skipped the target {item.target_text}; "
                    "yield a position only after the records that it stands for"
                )


def _subject(entry: Entry) -> tuple[object, ...]:
    return entry.topic, entry.series, entry.target, entry.cutoff, entry.expert


CHECKS = (yields_records_that_can_be_used, yields_in_order_of_time, loses_nothing_when_it_resumes)
