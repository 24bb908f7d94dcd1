"""Questions about all the dice at once. They go a page at a time, so throws never wait long."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator

import numpy as np

from deciban.inference.arrays import Floats, Ints, Mask, State
from deciban.inference.models.model import Model
from deciban.inference.rules.base import OPEN, REJECT
from deciban.tracking.roster import Roster

PAGE_BYTES = 2**22


async def suspects(roster: Roster, limit: int, text: str, only_open: bool) -> tuple[list[str], int]:
    """The matching dice with the highest log-odds, and how many match. Ties keep their order."""
    text = text.casefold()
    best: list[str] = []
    best_odds: Floats = np.empty(0)
    matching = 0
    async for model, names, state in _pages(roster):
        wanted = _named(names, text)
        if only_open:
            wanted &= state["outcome"] == OPEN
        (rows,) = wanted.nonzero()
        if not rows.size:
            continue
        matching += rows.size
        odds = model.rule.standing(state if wanted.all() else state.take(rows)).log_odds
        top = _highest(odds, limit)
        best += [names[row] for row in rows[top].tolist()]
        best_odds = np.concatenate([best_odds, odds[top]])
    # A die that moved to another row between two pages has been met twice.
    return list(dict.fromkeys(best[at] for at in _highest(best_odds, limit).tolist())), matching


async def verdicts(roster: Roster) -> dict[tuple[str, str], int]:
    """How many dice there are, by model name and verdict."""
    counts: Counter[tuple[str, str]] = Counter()
    async for model, names, state in _pages(roster):
        outcomes = state["outcome"][_named(names, "")]
        counts.update(count_verdicts(model, outcomes))
    return dict(counts)


def count_verdicts(model: Model, outcomes: Ints) -> Counter[tuple[str, str]]:
    counts = Counter({(model.name, "undecided"): len(outcomes)})
    for place, verdict in enumerate(model.verdicts):
        decided = int(np.count_nonzero(outcomes == (place or REJECT)))
        counts[model.name, verdict] += decided
        counts[model.name, "undecided"] -= decided
    return counts


async def _pages(roster: Roster) -> AsyncIterator[tuple[Model, list[str], State]]:
    for table in list(roster.tables.values()):
        size = max(1, PAGE_BYTES // table.record.itemsize)
        for start in range(0, len(table.names), size):
            names = table.names[start : start + size]
            # A view, which a growing bank would leave dangling: use it before the next `await`.
            yield table.model, names, table.records[start : start + len(names)]
            await asyncio.sleep(0)


def _named(names: list[str], text: str) -> Mask:
    """The rows whose name holds the text. A free row has an empty name."""
    found = (text in name.casefold() for name in names) if text else map(bool, names)
    return np.fromiter(found, bool, len(names))


def _highest(odds: Floats, limit: int) -> Ints:
    floor = np.partition(odds, -limit)[-limit] if limit < len(odds) else -np.inf
    (places,) = (odds >= floor).nonzero()
    return places[np.argsort(-odds[places], kind="stable")[:limit]]
