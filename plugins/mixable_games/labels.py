"""The labels of a table's vector entries, read as numbers."""

from itertools import pairwise


def numeric(components: tuple[str, ...]) -> tuple[float, ...]:
    """The labels as numbers, or nothing if they are words or merely count the entries."""
    try:
        numbers = tuple(map(float, components))
    except ValueError:
        return ()
    return () if numbers == tuple(range(len(numbers))) else numbers


def rising(points: tuple[float, ...]) -> bool:
    return all(left < right for left, right in pairwise(points))
