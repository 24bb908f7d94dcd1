"""A single worker's answers. Those about all the dice go a page at a time, so throws never wait."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from deciban.inference.arrays import NEVER
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.protocol.events import event_in
from deciban.protocol.history import EVERYTHING, PAGE, History, Wanted
from deciban.protocol.receipts import SentFile, Totals
from deciban.storage.store import Store
from deciban.tracking.saving import Keeper
from deciban.tracking.sources import FILE, sent_files
from deciban.tracking.standings import Group, Ranking
from deciban.tracking.tracker import Tracker


class LocalQueries:
    def __init__(self, store: Store, tracker: Tracker, totals: Totals) -> None:
        self.log: str = store.setting("log")
        self._store, self._tracker, self._totals = store, tracker, totals

    @property
    def catalogue(self) -> Catalogue:
        return self._tracker.catalogue

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        return list(
            self._tracker.reports([d for d in dice if d in self._tracker], detailed=detailed)
        )

    async def model(self, digest: str) -> Model:
        return self._tracker.models[digest]

    async def files(self, die: str) -> list[SentFile]:
        return list(sent_files(Keeper(self._tracker).sources(die), self._store.sources(die, FILE)))

    async def history(self, after: int, limit: int = PAGE, wanted: Wanted = EVERYTHING) -> History:
        store, last = self._store, self._store.last_number()
        numbers = store.numbers(wanted, range(after + 1, NEVER), limit)
        through = numbers[-1] if len(numbers) == limit else last
        return History(store.events(numbers), store.pruned() + 1, last, through)

    async def latest(self, wanted: Wanted, limit: int, before: int = NEVER) -> list[Event]:
        numbers = self._store.numbers(wanted, range(before), limit, newest=True)
        return list(map(event_in, reversed(self._store.events(numbers))))

    async def census(self) -> tuple[Totals, int, int]:
        return self._totals, len(self._tracker), self._tracker.open

    async def suspects(
        self, limit: int, text: str = "", *, only_open: bool = False
    ) -> tuple[list[str], int]:
        ranking = Ranking(limit, text, only_open)
        for page in self._tracker.standings():
            ranking.add(page.names, page.log_odds, page.is_open)
            await asyncio.sleep(0)
        return ranking.best(), ranking.matching

    async def groups(self) -> Counter[Group]:
        counts: Counter[Group] = Counter()
        for page in self._tracker.standings():
            counts.update(page.census())
            await asyncio.sleep(0)
        return counts
