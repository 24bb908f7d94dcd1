"""Questions, which change nothing. Each is put to the partitions, and their answers are merged."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from itertools import chain
from typing import TypeVar

from deciban.engine.questions import Evidence, Files, Groups, Names, Question, Suspects
from deciban.inference.arrays import NEVER
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.protocol.events import EVERYTHING, PAGE, History, Wanted
from deciban.protocol.messages import SentFile, Totals
from deciban.storage.history import HistoryTable
from deciban.tracking.shortlist import shortlisted
from deciban.tracking.standings import ANY, Attention, Group, best_of
from deciban.tracking.tracker import Tracker

A = TypeVar("A")


class Queries(ABC):
    """An engine gives it the abstract methods."""

    log: str

    @property
    @abstractmethod
    def catalogue(self) -> Catalogue: ...

    @abstractmethod
    async def tracker_with(self, dice: Sequence[str]) -> Tracker:
        """One that holds those of the dice that exist. It is to be read, and at once."""

    @abstractmethod
    async def model(self, digest: str) -> Model:
        """The model that a report names."""

    @abstractmethod
    async def census(self) -> tuple[Totals, int, int]:
        """The totals, the number of dice, and how many of them are open."""

    @abstractmethod
    async def _ask(self, question: Question[A], die: str | None = None) -> list[A]:
        """The answer of the die's partition, or of each."""

    @abstractmethod
    def _history(self, after: int) -> AbstractAsyncContextManager[HistoryTable]:
        """A table that has the events after a number."""

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        """The reports of those of the dice that exist."""
        tracker = await self.tracker_with(dice)
        return list(tracker.reports([die for die in dice if die in tracker], detailed=detailed))

    async def names(self, page: str | None, limit: int) -> tuple[list[str], str | None]:
        """A page of all the dice, by name, and the next page if there is one."""
        names = list(heapq.merge(*await self._ask(Names(page, limit + 1))))
        return names[:limit], names[limit - 1] if len(names) > limit else None

    async def files(self, die: str) -> list[SentFile]:
        """The files whose throws a die has been sent."""
        [files] = await self._ask(Files(die), die)
        return files

    async def suspects(
        self, limit: int, text: str = "", *, only: Attention = ANY
    ) -> tuple[list[str], int]:
        """The most suspect dice whose name holds the text in any case, and how many match."""
        answers = await self._ask(Suspects(limit, text, int(only)))
        best = best_of((rank for ranks, _ in answers for rank in ranks), limit)
        return [rank.die for rank in best], sum(matching for _, matching in answers)

    async def shortlist(self, fdr: float) -> list[str]:
        return shortlisted(chain.from_iterable(await self._ask(Evidence(fdr))), fdr)

    async def groups(self) -> Counter[Group]:
        """How many dice there are of each."""
        return sum(map(Counter, await self._ask(Groups())), Counter())

    async def history(self, after: int, limit: int = PAGE, wanted: Wanted = EVERYTHING) -> History:
        """The first of the wanted events after a number."""
        async with self._history(after) as table:
            return table.page(after, limit, wanted)

    async def latest(self, wanted: Wanted, limit: int, before: int = NEVER) -> list[Event]:
        """The last of them before a number, last first."""
        async with self._history(NEVER) as table:
            return table.latest(wanted, limit, before)

    async def span(self) -> tuple[int, int]:
        """The first number that the history has kept, and the last."""
        async with self._history(NEVER) as table:
            return table.pruned + 1, table.last
