"""Keeps every pull going, and knows which of them cannot be relied on just now.

A slice is read again after a crash, and its die drops it then. So a bookmark need not be exact.
"""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import NoReturn, Protocol, TypeVar

import structlog

from deciban.errors import ServiceError
from deciban.protocol.commands import Command
from deciban.tasks import first, together
from deciban.worker.outbound import http_client
from deciban.worker.pulls.prometheus import Prometheus
from deciban.worker.pulls.reader import Reader
from deciban.worker.pulls.table import Pull

T = TypeVar("T")
log = structlog.get_logger()

LONGEST_PAUSE, SLACK = 5_000, 3_000
BATCH = 200
"""Commands in one commit, so that throws and questions do not wait for a backlog."""


class Store(Protocol):
    """Where the counts go, and the bookmarks."""

    async def take(self, commands: list[Command]) -> None: ...

    async def bookmarks(self) -> dict[str, int]: ...

    async def save(self, bookmarks: dict[str, int]) -> None: ...


class Group:
    """Pulls of the same dice. If one ran ahead, periods would be judged without the rest."""

    def __init__(self, pulls: Sequence[Pull], began: int) -> None:
        self.pulls, self.name = pulls, " ".join(sorted(each.source for each in pulls))
        self.began = self.through = began
        """In milliseconds. It counts nothing before the first, and has read up to the second."""
        self.readers: list[Reader] = []
        self.failures: dict[Pull, str] = {}
        self.is_resting = False
        """Whether its last look found nothing more."""

    @property
    def next_end(self) -> int:
        return (self.through // self.pulls[0].slice + 1) * self.pulls[0].slice

    def troubles(self) -> dict[Pull, str]:
        return {each.pull: each.flaw for each in self.readers if each.flaw} | self.failures

    def delay(self) -> str | None:
        """Why it may lack something, although nothing has failed."""
        if not (self.readers and all(each.now for each in self.readers)):
            return "it has not been read yet."
        for reader in self.readers:
            late = round(1000 * time.time()) + reader.skew - self.next_end
            if late > 3 * (reader.interval or self.pulls[0].slice) + self.pause + SLACK:
                return (
                    f"it is {late / 1000:,.0f} s behind: it is catching up, or nothing is scraped."
                )
        return None

    @property
    def pause(self) -> int:
        return max(100, min(LONGEST_PAUSE, self.pulls[0].slice // 4))


class Puller:
    def __init__(self, store: Store, since: float | None = None) -> None:
        self._store, self._since = store, since
        self._groups: list[Group] = []
        self._changed, self._saving = asyncio.Event(), asyncio.Lock()

    @property
    def pulls(self) -> list[Pull]:
        return [pull for group in self._groups for pull in group.pulls]

    @property
    def failing(self) -> int:
        return sum(len(group.troubles()) for group in self._groups)

    @property
    def dice(self) -> list[str]:
        """All that its pulls name, or have found."""
        found = {die for group in self._groups for each in group.readers for die, _ in each.senders}
        return sorted(found | {pull.die for pull in self.pulls if pull.die})

    def doubts(self) -> Iterator[tuple[Pull, str]]:
        """The pulls that a gate must wait for, each with the reason."""
        for group in self._groups:
            if troubles := group.troubles():
                yield from troubles.items()
            elif delay := group.delay():
                yield group.pulls[0], delay

    def unseen(self, die: str) -> list[str]:
        readers = (reader for group in self._groups for reader in group.readers)
        return [each.unseen[die] for each in readers if die in each.unseen][:1]

    def take_up(self, pulls: Sequence[Pull]) -> None:
        """In place of the present ones."""
        groups = defaultdict(list)
        for pull in pulls:
            groups[pull.group].append(pull)
        began = round(1000 * (time.time() if self._since is None else self._since))
        self._groups = [Group(each, began) for each in groups.values()]
        self._changed.set()

    async def caught_up(self) -> None:
        """Until each pull has read all that there is, or cannot."""
        while not all(group.is_resting for group in self._groups):
            await asyncio.sleep(0.05)

    async def run(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            await first(self._changed.wait(), self._run_all(self._groups))

    async def _run_all(self, groups: list[Group]) -> bool:
        saved = await _patiently(self._store.bookmarks)
        for group in groups:
            group.began = saved.get(f"{group.name} began", group.began)
            group.through = saved.get(group.name, group.through)
        if groups or saved:  # One that is gone must not catch up on what its successor has read.
            await self._save(groups)
        if groups:
            async with http_client() as session:
                for group in groups:
                    asked = (Prometheus(session, each.url, each.headers) for each in group.pulls)
                    group.readers = list(map(Reader, group.pulls, asked))
                await together(*(self._follow(group, groups) for group in groups))
        return await asyncio.Event().wait()

    async def _follow(self, group: Group, groups: list[Group]) -> None:
        told: dict[Pull, str] = {}
        while True:
            whole = await self._fetch(group)
            if has_moved := whole >= group.next_end:
                await self._commit(group, whole - whole % group.pulls[0].slice)
                await self._save(groups)
            troubles = group.troubles()
            for pull in group.pulls:
                if pull in troubles and troubles[pull] != told.get(pull):
                    log.warning("pull failing", pull=pull.number, reason=troubles[pull])
                elif pull in told and pull not in troubles:
                    log.info("pull working", pull=pull.number)
            told = troubles
            is_behind = any(each.now >= group.next_end + group.pause for each in group.readers)
            group.is_resting = not (has_moved and is_behind)
            if group.is_resting:
                await asyncio.sleep(group.pause / 1000)

    async def _fetch(self, group: Group) -> int:
        """Returns the time up to which each of its pulls has all its samples."""
        wholes, failures = [], {}
        for reader in group.readers:
            whole = 0
            try:
                await reader.look_at_the_clock()
                await reader.seed(group.through)
                await reader.look_for_the_unseen()
                if reader.now >= group.next_end + (reader.interval or 0):
                    whole = await reader.fetch(group.through, group.next_end)
            except ServiceError as error:
                failures[reader.pull] = str(error)
            wholes.append(whole)
        group.failures = failures
        return min(wholes)

    async def _commit(self, group: Group, until: int) -> None:
        commands: list[Command] = []
        for reader in group.readers:
            commands += await reader.commands(until, group.began)
        commands.sort(key=lambda each: each.time or 0)
        for start in range(0, len(commands), BATCH):
            await _patiently(partial(self._store.take, commands[start : start + BATCH]))
            await asyncio.sleep(0)
        group.through = until

    async def _save(self, groups: list[Group]) -> None:
        async with self._saving:
            bookmarks = {each.name: each.through for each in groups}
            bookmarks |= {f"{each.name} began": each.began for each in groups}
            await _patiently(partial(self._store.save, bookmarks))


async def _patiently(job: Callable[[], Awaitable[T]]) -> T:
    """The worker itself tells of a disk that is full, or a cluster that is down."""
    while True:
        with contextlib.suppress(ServiceError):
            return await job()
        await asyncio.sleep(1)
