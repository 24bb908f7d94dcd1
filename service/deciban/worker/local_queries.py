"""A single worker's answers. Those about all the dice go a page at a time, so throws never wait."""

import asyncio
import bisect
import copy
from collections import Counter
from collections.abc import AsyncIterator, Sequence

from deciban.inference.arrays import NEVER
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.protocol.events import EVERYTHING, PAGE, History, Wanted, event_in
from deciban.protocol.messages import SentFile, Totals
from deciban.storage.dice import Keeper
from deciban.storage.store import Store
from deciban.tracking.sources import FILE, sent_files
from deciban.tracking.standings import ANY, Attention, Group, Ranking, Standings
from deciban.tracking.tracker import Tracker
from deciban.worker.aside import Aside


class LocalQueries:
    is_indexed = True

    def __init__(self, store: Store, tracker: Tracker, totals: Totals, aside: Aside) -> None:
        self.log: str = store.setting("log")
        self._store, self._tracker, self._totals = store, tracker, totals
        self._aside, self._in_order = aside, list[str]()
        self._census = totals, len(tracker), tracker.open

    @property
    def catalogue(self) -> Catalogue:
        return self._tracker.catalogue

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        await self._aside.wait()
        return list(
            self._tracker.reports([d for d in dice if d in self._tracker], detailed=detailed)
        )

    async def tracker_with(self, dice: Sequence[str]) -> Tracker:
        await self._aside.wait()
        return self._tracker

    async def names(self, page: str | None, limit: int) -> tuple[list[str], str | None]:
        """By name, after `page`. A listing is of the dice that its first page saw."""
        if page is None or not self._in_order:
            await self._aside.wait()
            names, runs = list(self._tracker), []
            for start in range(0, len(names), 100_000):
                runs += sorted(names[start : start + 100_000])
                await asyncio.sleep(0)
            self._in_order = sorted(runs)
        start = 0 if page is None else bisect.bisect(self._in_order, page)
        names = self._in_order[start : start + limit]
        return names, names[-1] if start + limit < len(self._in_order) else None

    async def model(self, digest: str) -> Model:
        await self._aside.wait()
        return self._tracker.models[digest]

    async def files(self, die: str) -> list[SentFile]:
        await self._aside.wait()
        return list(sent_files(Keeper(self._tracker).sources(die), self._store.sources(die, FILE)))

    async def history(self, after: int, limit: int = PAGE, wanted: Wanted = EVERYTHING) -> History:
        await self._aside.wait()
        store, last = self._store, self._store.last_number()
        numbers = store.numbers(wanted, range(after + 1, NEVER), limit)
        through = numbers[-1] if len(numbers) == limit else last
        return History(store.events(numbers), store.pruned() + 1, last, through)

    async def latest(self, wanted: Wanted, limit: int, before: int = NEVER) -> list[Event]:
        await self._aside.wait()
        numbers = self._store.numbers(wanted, range(before), limit, newest=True)
        return list(map(event_in, reversed(self._store.events(numbers))))

    async def census(self) -> tuple[Totals, int, int]:
        if not self._aside.is_busy:  # The heartbeat does not wait.
            self._census = copy.copy(self._totals), len(self._tracker), self._tracker.open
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
        await self._aside.wait()
        for page in self._tracker.standings():
            yield page
            if (seen := seen + len(page.names)) > 2_000:
                seen = 0
                await asyncio.sleep(0)
                await self._aside.wait()
