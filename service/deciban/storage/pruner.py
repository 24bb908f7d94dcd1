"""Finds what the journal may lose: whole rounds that are over, and have been quiet for a while."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from deciban.storage.store import Reader, pack
from deciban.tracking.journal import Entry

Round = tuple[str, int, int]
"""A die, how often it had been removed before, and a round's number."""


class Pruner:
    """Is shown the whole journal in order, and then sifts its old part in order.

    A round is kept whole or not at all: a part of one would replay to another decision.
    """

    def __init__(self) -> None:
        self._kept: set[Round] = set()
        self._surveyed, self._sifted = Counter[str](), Counter[str]()

    def survey(self, entries: Iterable[Entry], *, old: bool) -> None:
        rounds = [each for _, each in _rounds(entries, self._surveyed)]
        if not old:
            self._kept.update(rounds)

    def keep_open(self, rounds: Mapping[str, int]) -> None:
        """After the survey: each undecided die's round."""
        self._kept.update((die, self._surveyed[die], number) for die, number in rounds.items())

    def sift(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry, each in _rounds(entries, self._sifted) if each in self._kept]


def _rounds(entries: Iterable[Entry], removals: Counter[str]) -> Iterator[tuple[Entry, Round]]:
    for entry in entries:
        yield entry, (entry.die, removals[entry.die], entry.round)
        if entry.removes_die:
            removals[entry.die] += 1


def pruned_pages(path: Path, before: float, open_rounds: Mapping[str, int]) -> dict[int, bytes]:
    """The pages of a state file's journal that change; one that goes is empty.

    Reads a snapshot of its own, so it can run in a thread.
    """
    pruner, last_old, old = Pruner(), 0, True
    pages: dict[int, bytes] = {}
    with Reader.snapshot(path) as reader:
        for page, time, entries in reader.journal_pages():
            if old := old and time < before:
                last_old = page
            pruner.survey(entries, old=old)
        pruner.keep_open(open_rounds)
        for page, _, entries in reader.journal_pages():
            if page > last_old:
                break
            if len(kept := pruner.sift(entries)) < len(entries):
                pages[page] = pack(kept) if kept else b""
    return pages
