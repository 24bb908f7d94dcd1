"""A single worker's answers. Those about all the dice go a page at a time, so throws never wait."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.protocol.receipts import SentFile, Totals
from deciban.storage.store import Store
from deciban.tracking.saving import Keeper
from deciban.tracking.sources import FILE, sent_files
from deciban.tracking.standings import Ranking
from deciban.tracking.tracker import Tracker
from deciban.worker.engine import HISTORY_PAGE, History


class LocalQueries:
    def __init__(self, store: Store, tracker: Tracker, totals: Totals) -> None:
        self.log: str = store.setting("log")
        self.catalogue = tracker.catalogue
        self._store, self._tracker, self._totals = store, tracker, totals

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        return list(
            self._tracker.reports([d for d in dice if d in self._tracker], detailed=detailed)
        )

    async def model(self, digest: str) -> Model:
        return self._tracker.models[digest]

    async def files(self, die: str) -> list[SentFile]:
        return list(sent_files(Keeper(self._tracker).sources(die), self._store.sources(die, FILE)))

    async def history(self, after: int, limit: int = HISTORY_PAGE) -> History:
        store = self._store
        return History(store.history(after, limit), store.pruned() + 1, store.last_number())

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

    async def verdicts(self) -> dict[tuple[str, str], int]:
        counts: Counter[tuple[str, str]] = Counter()
        for page in self._tracker.standings():
            counts.update(page.verdicts())
            await asyncio.sleep(0)
        return dict(counts)
