"""The labels of a table's vector entries, read as numbers."""

from itertools import pairwise


def numeric(components: tuple[str, ...]) -> tuple[float, ...]:
    """The labels as numbers, or nothing if any is not one."""
    try:
        return tuple(map(float, components))
    except ValueError:
        return ()


def rising(points: tuple[float, ...]) -> bool:
    return all(left < right for left, right in pairwise(points))
