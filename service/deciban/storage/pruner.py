"""Finds what the journal may lose: whole rounds that are over, and have been quiet for a while."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from deciban.storage.log import pack
from deciban.tracking.journal import Entry

Round = tuple[str, int, int]
"""A die, how often it had been removed before, and a round's number."""
Pages = Iterable[tuple[int, float, list[Entry]]]
"""Of a journal, in order: each one's id, time and entries."""


def pruned_pages(
    read: Callable[[], Pages], before: float, open_rounds: Mapping[str, int]
) -> dict[int, bytes]:
    """The pages that change; one that goes is empty. `open_rounds` has each undecided die's.

    A round is kept whole or not at all: a part of one would replay to another decision.
    """
    kept, removals = set[Round](), Counter[str]()
    last_old, is_old = 0, True
    for page, time, entries in read():
        rounds = [each for _, each in _rounds(entries, removals)]
        is_old = is_old and time < before
        if is_old:
            last_old = page
        else:
            kept.update(rounds)
    kept.update((die, removals[die], number) for die, number in open_rounds.items())

    changed, removals = dict[int, bytes](), Counter[str]()
    for page, _, entries in read():
        if page > last_old:
            break
        left = [entry for entry, each in _rounds(entries, removals) if each in kept]
        if len(left) < len(entries):
            changed[page] = pack(left) if left else b""
    return changed


def _rounds(entries: Iterable[Entry], removals: Counter[str]) -> Iterator[tuple[Entry, Round]]:
    for entry in entries:
        yield entry, (entry.die, removals[entry.die], entry.round)
        if entry.removes_die:
            removals[entry.die] += 1
