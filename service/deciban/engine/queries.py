"""A single worker's answers. Those about all the dice go a page at a time, so throws never wait."""

import asyncio
import bisect
import copy
from collections import Counter
from collections.abc import AsyncIterator, Sequence

from deciban.engine.guard import Guard
from deciban.engine.partition import Partition
from deciban.inference.arrays import NEVER
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.protocol.events import EVERYTHING, PAGE, History, Wanted, event_in
from deciban.protocol.messages import SentFile, Totals
from deciban.tracking.sources import FILE, sent_files
from deciban.tracking.standings import ANY, Attention, Group, Ranking, Standings
from deciban.tracking.tracker import Tracker


class LocalQueries:
    is_indexed = True

    def __init__(self, guard: Guard[Partition], at_start: Partition) -> None:
        self.log, self._guard, self._in_order = at_start.log, guard, list[str]()
        self._census, self._roster = _census_of(at_start), at_start.tracker.roster

    @property
    def catalogue(self) -> Catalogue:
        return self._roster.catalogue

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        tracker = await self.tracker_with(dice)
        return list(tracker.reports([die for die in dice if die in tracker], detailed=detailed))

    async def tracker_with(self, dice: Sequence[str] = ()) -> Tracker:
        return (await self._guard.get()).tracker

    async def names(self, page: str | None, limit: int) -> tuple[list[str], str | None]:
        """By name, after `page`. A listing is of the dice that its first page saw."""
        if page is None or not self._in_order:
            names, runs = list(await self.tracker_with()), []
            for start in range(0, len(names), 100_000):
                runs += sorted(names[start : start + 100_000])
                await asyncio.sleep(0)
            self._in_order = sorted(runs)
        start = 0 if page is None else bisect.bisect(self._in_order, page)
        names = self._in_order[start : start + limit]
        return names, names[-1] if start + limit < len(self._in_order) else None

    async def model(self, digest: str) -> Model:
        return (await self.tracker_with()).models[digest]

    async def files(self, die: str) -> list[SentFile]:
        partition = await self._guard.get()
        return list(sent_files(partition.keeper.sources(die), partition.store.sources(die, FILE)))

    async def history(self, after: int, limit: int = PAGE, wanted: Wanted = EVERYTHING) -> History:
        store = (await self._guard.get()).store
        last, numbers = store.last_number(), store.numbers(wanted, range(after + 1, NEVER), limit)
        through = numbers[-1] if len(numbers) == limit else last
        return History(store.events(numbers), store.pruned() + 1, last, through)

    async def latest(self, wanted: Wanted, limit: int, before: int = NEVER) -> list[Event]:
        store = (await self._guard.get()).store
        numbers = store.numbers(wanted, range(before), limit, newest=True)
        return list(map(event_in, reversed(store.events(numbers))))

    async def census(self) -> tuple[Totals, int, int]:
        if not self._guard.is_busy:  # The heartbeat does not wait.
            self._census = _census_of(await self._guard.get())
        return self._census

    async def suspects(
        self, limit: int, text: str = "", *, only: Attention = ANY
    ) -> tuple[list[str], int]:
        ranking = Ranking(limit, text, only)
        async for page in self._pages():
            ranking.add(page.names, page.log_odds, page.attention)
        return ranking.best(), ranking.matching

    async def groups(self) -> Counter[Group]:
        counts: Counter[Group] = Counter()
        async for page in self._pages():
            counts.update(page.census())
        return counts

    async def _pages(self) -> AsyncIterator[Standings]:
        """A few thousand dice are seen at one moment."""
        seen = 0
        for page in (await self.tracker_with()).standings():
            yield page
            if (seen := seen + len(page.names)) > 2_000:
                seen = 0
                await asyncio.sleep(0)
                await self._guard.get()


def _census_of(partition: Partition) -> tuple[Totals, int, int]:
    return copy.copy(partition.totals), len(partition.tracker), partition.tracker.open
