"""A gateway's answers: from the workers that hold the partitions, and from its own history."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import TypeVar

from deciban.cluster.calls import call
from deciban.cluster.history import StreamHistory
from deciban.cluster.records import Ledger, partition_of
from deciban.cluster.setup import Setup
from deciban.engine.queries import Queries
from deciban.engine.questions import Dice, Question
from deciban.errors import NoAnswer
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.protocol.checks import MAX_NAME
from deciban.protocol.messages import Totals
from deciban.storage.dice import Keeper
from deciban.storage.history import HistoryTable
from deciban.storage.log import pack, unpack
from deciban.tracking.tracker import Tracker

A = TypeVar("A")

PATIENCE = 12.0
"""Seconds. That is enough for another worker to take a partition over."""


class ClusterQueries(Queries):
    def __init__(self, setup: Setup, catalogue: Catalogue, history: StreamHistory) -> None:
        self.log, self.served = setup.terms.log, catalogue
        self.ledgers = dict.fromkeys(setup.partitions, Ledger())
        self.commits = dict.fromkeys(setup.partitions, 0)
        """The latest that it knows of, as are those ledgers."""
        self._setup, self._events = setup, history

    @property
    def catalogue(self) -> Catalogue:
        return self.served

    async def tracker_with(self, dice: Sequence[str]) -> Tracker:
        setup, by_partition = self._setup, defaultdict(list)
        for die in dict.fromkeys(dice):
            by_partition[partition_of(die, len(setup.partitions))].append(die)
        most = setup.streams.room // (4 * MAX_NAME + 3)
        asked = [
            (Dice(names[start : start + most]), number)
            for number, names in by_partition.items()
            for start in range(0, len(names), most)
        ]
        answers = await setup.streams.each(lambda each: self._ask_one(*each), asked)
        keeper = Keeper(Tracker())
        await setup.load(keeper, [die for answer in answers for die in answer])
        return keeper.tracker

    async def model(self, digest: str) -> Model:
        return await self._setup.model(digest)

    async def census(self) -> tuple[Totals, int, int]:
        totals, ledgers = Totals(), self.ledgers.values()
        for ledger in ledgers:
            totals.add(ledger.totals)
        return totals, sum(each.dice for each in ledgers), sum(each.open for each in ledgers)

    async def _ask(self, question: Question[A], die: str | None = None) -> list[A]:
        every = self._setup.partitions
        numbers = every if die is None else [partition_of(die, len(every))]
        return await self._setup.streams.each(partial(self._ask_one, question), numbers)

    async def _ask_one(self, question: Question[A], number: int) -> A:
        began, seconds = time.monotonic(), 2.0
        while time.monotonic() < began + PATIENCE:
            data = pack((self.commits[number], question))
            asking = partial(call, self._setup.streams, f"ask.{number}", data, seconds)
            if reply := await self._setup.streams.patiently(asking):
                answer: A = unpack(reply, question.Answer)
                return answer
            await asyncio.sleep(0.1)
            seconds = 4.0
        raise NoAnswer(f"no worker answers for partition {number}. See `deciban cluster status`.")

    @contextlib.asynccontextmanager
    async def _history(self, after: int) -> AsyncIterator[HistoryTable]:
        yield await self._events.table(after)
