"""Sets of whole numbers, as sorted lists of where each range starts and stops.

The stop is excluded: `[1, 4, 7, 8]` holds 1, 2, 3 and 7.
"""

from bisect import bisect_left, bisect_right

Span = tuple[int, int]


def add(edges: list[int], start: int, stop: int) -> list[Span]:
    """Returns the parts that were new."""
    if edges and start == edges[-1]:
        edges[-1] = stop
        return [(start, stop)]
    return _overwrite(edges, start, stop, inside=True)


def remove(edges: list[int], start: int, stop: int) -> list[Span]:
    """Returns the parts that were there."""
    return _overwrite(edges, start, stop, inside=False)


def count(edges: list[int], start: int, stop: int) -> int:
    """How many of those numbers are in the set."""
    return size_of(remove(edges.copy(), start, stop))


def holds(edges: list[int], number: int) -> bool:
    return bisect_right(edges, number) % 2 == 1


def around(edges: list[int], number: int) -> Span:
    """The range that holds a number; or if none does, an empty one."""
    place = bisect_right(edges, number)
    return (edges[place - 1], edges[place]) if place % 2 else (number, number)


def size_of(spans: list[Span]) -> int:
    return sum(stop - start for start, stop in spans)


def _overwrite(edges: list[int], start: int, stop: int, *, inside: bool) -> list[Span]:
    """Put a range inside the set, or outside it. Returns the parts that have changed sides."""
    low, high = bisect_left(edges, start), bisect_right(edges, stop)
    # An odd place lies inside the set. An end that lies on the other side becomes an edge.
    head = [] if bool(low % 2) == inside else [start]
    tail = [] if bool(high % 2) == inside else [stop]
    changed = [*head, *edges[low:high], *tail]
    edges[low:high] = head + tail
    return [(a, b) for a, b in zip(changed[::2], changed[1::2], strict=True) if a < b]
