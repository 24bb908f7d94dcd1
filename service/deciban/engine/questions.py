"""What can be asked of one partition. Those about all its dice go a page at a time, so that throws
never wait. A cluster sends questions and answers as they are, so a new one needs no code there."""

import asyncio
import bisect
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from deciban.engine.guard import Guard
from deciban.engine.partition import Partition
from deciban.protocol.messages import SentFile
from deciban.storage.dice import SavedDie
from deciban.tracking.shortlist import Candidates, candidates_in
from deciban.tracking.sources import FILE, sent_files
from deciban.tracking.standings import Attention, Group, Rank, Ranking, Standings, best_of

A = TypeVar("A")


class Question(msgspec.Struct, Generic[A], tag=True):
    Answer: ClassVar[Any]

    async def put_to(self, guard: Guard[Partition]) -> A:
        raise NotImplementedError


class Dice(Question[list[SavedDie]]):
    """Those of them that exist."""

    Answer = list[SavedDie]
    names: list[str]

    async def put_to(self, guard: Guard[Partition]) -> list[SavedDie]:
        keeper = (await guard.get()).keeper
        return [keeper.as_it_stands(name) for name in self.names if name in keeper.tracker]


class Names(Question[list[str]]):
    """The first ones in order, after a name. A listing is of the dice that its first page saw."""

    Answer = list[str]
    after: str | None
    limit: int

    async def put_to(self, guard: Guard[Partition]) -> list[str]:
        partition = await guard.get()
        if self.after is None or not partition.listing:
            names, runs = list(partition.tracker), []
            for start in range(0, len(names), 100_000):
                runs += sorted(names[start : start + 100_000])
                await asyncio.sleep(0)
            partition.listing = sorted(runs)
        start = 0 if self.after is None else bisect.bisect(partition.listing, self.after)
        return partition.listing[start : start + self.limit]


class Files(Question[list[SentFile]]):
    Answer = list[SentFile]
    die: str

    async def put_to(self, guard: Guard[Partition]) -> list[SentFile]:
        partition = await guard.get()
        if self.die not in partition.tracker:
            return []
        apart = partition.log.sources(self.die, FILE)
        return list(sent_files(partition.keeper.sources(self.die), apart))


class Suspects(Question[tuple[list[Rank], int]]):
    """The most suspect, and how many match."""

    Answer = tuple[list[Rank], int]
    limit: int
    text: str
    only: int

    async def put_to(self, guard: Guard[Partition]) -> tuple[list[Rank], int]:
        ranking = Ranking(self.limit, self.text, Attention(self.only))
        async for page in _pages(guard):
            ranking.add(page.names, page.log_odds_now, page.attention)
        return best_of(ranking.ranks, self.limit), ranking.matching


class Groups(Question[dict[Group, int]]):
    Answer = dict[Group, int]

    async def put_to(self, guard: Guard[Partition]) -> dict[Group, int]:
        counts: Counter[Group] = Counter()
        async for page in _pages(guard):
            counts.update(page.census())
        return counts


class Evidence(Question[list[Candidates]]):
    Answer = list[Candidates]
    fdr: float

    async def put_to(self, guard: Guard[Partition]) -> list[Candidates]:
        return [candidates_in(page, self.fdr) async for page in _pages(guard)]


AnyQuestion = Dice | Names | Files | Suspects | Groups | Evidence


async def _pages(guard: Guard[Partition]) -> AsyncIterator[Standings]:
    """A few thousand dice are seen at one moment."""
    seen = 0
    for page in (await guard.get()).tracker.standings():
        yield page
        if (seen := seen + len(page.names)) > 2_000:
            seen = 0
            await asyncio.sleep(0)
            await guard.get()
