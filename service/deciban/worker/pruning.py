"""Finds what the journal may lose: whole rounds that are over, and have been quiet for a while."""

from collections.abc import Container
from pathlib import Path

from deciban.worker.store import Reader, pack

Round = tuple[str, int]


def pruned_pages(
    path: Path, before: float, unfinished: Container[Round]
) -> dict[int, bytes | None]:
    """The journal's pages that change. Reads a snapshot of its own, so it can run in a thread.

    A round is kept whole or not at all: a part of one would replay to another decision. Removals
    are kept, because they tell a removed die from a later one of the same name.
    """
    pages: dict[int, bytes | None] = {}
    with Reader.snapshot(path) as reader:
        recent = {
            (entry.die, entry.round)
            for _, time, entries in reader.journal_pages()
            if time >= before
            for entry in entries
        }
        for page, time, entries in reader.journal_pages():
            if time < before:
                kept = [
                    entry
                    for entry in entries
                    if entry.forget
                    or (key := (entry.die, entry.round)) in recent
                    or key in unfinished
                ]
                if len(kept) < len(entries):
                    pages[page] = pack(kept) if kept else None
    return pages
