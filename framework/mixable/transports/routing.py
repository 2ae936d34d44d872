"""Which partition a series lives on, and how many partitions there are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

lazy from aiokafka.partitioner import murmur2

from mixable.errors import ConfigError, InputError
from mixable.limits import RECORD_BYTES
from mixable.transports.contract import INPUTS, Entry, TransportError


def partition_of(series: str, partitions: int) -> int:
    """Where Kafka's Java client puts a record with this key."""
    return _murmur2(series) % partitions if partitions > 1 else 0


@lru_cache(maxsize=2**18)
def _murmur2(series: str) -> int:
    return int(murmur2(series.encode())) & 0x7FFFFFFF


def route(
    records: Sequence[tuple[str, str, bytes]], partitions: int
) -> dict[tuple[str, int], list[Entry]]:
    """Group (topic, series, payload) by topic and partition, keeping their order."""
    routed: dict[tuple[str, int], list[Entry]] = defaultdict(list)
    for topic, series, payload in records:
        if topic not in INPUTS:
            raise InputError(f"{topic!r} is not one of the input topics, {', '.join(INPUTS)}")
        if len(payload) > RECORD_BYTES:
            raise InputError(
                f"a record of series {series!r} has {len(payload):,} bytes; "
                f"the limit is {RECORD_BYTES:,}"
            )
        routed[topic, partition_of(series, partitions)].append((series.encode(), payload))
    return routed


def agreed_partitions(existing: Mapping[str, int], configured: int | None) -> int:
    """The one partition count that the existing topics and the configuration share."""
    counts = set(existing.values())
    if len(counts) > 1:
        listed = ", ".join(f"{topic} has {count}" for topic, count in existing.items())
        raise TransportError(f"the topics must have equally many partitions, but {listed}")
    if counts and configured and counts != {configured}:
        raise ConfigError(
            f"topics.partitions is {configured}, but {next(iter(existing))} has {counts.pop()}; "
            "another count would move series away from their state, so it needs a new name"
        )
    return counts.pop() if counts else configured or 1
