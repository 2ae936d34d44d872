"""A Shell sort, which compiles in a fraction of the time that numpy's takes."""

from mixable.api import Vector, helper


@helper
def sort(keys: Vector, companions: Vector) -> None:
    """Sort `keys` in place, and move `companions` alike unless it is empty."""
    gap = len(keys)
    while gap > 1:
        gap = max(gap * 4 // 9, 1)
        for k in range(gap, len(keys)):
            j = k
            while j >= gap and keys[j - gap] > keys[j]:
                keys[j], keys[j - gap] = keys[j - gap], keys[j]
                if len(companions):
                    companions[j], companions[j - gap] = companions[j - gap], companions[j]
                j -= gap
