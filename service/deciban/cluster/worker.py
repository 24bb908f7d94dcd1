"""A cluster's worker: it holds its share of the partitions, under a lease that it keeps renewing.

JetStream drops a lease that is not renewed. Leases only spread the work: should two workers take
one partition, its log still lets only one of them commit.
"""

import asyncio
import contextlib
import secrets
import socket

import structlog

from deciban.cluster.calls import attending
from deciban.cluster.holder import hold
from deciban.cluster.setup import LEASE, Setup
from deciban.engine.stalls import Stalls
from deciban.errors import StorageTrouble
from deciban.storage.log import pack, unpack
from deciban.tasks import stop, together
from deciban.tracking.tracker import Tracker

log = structlog.get_logger()

RENEW_EVERY = LEASE / 6

Leases = dict[str, list[int]]
"""By worker: its partitions."""


async def leases(setup: Setup) -> Leases:
    found, after = Leases(), 0
    while record := await setup.streams.following("leases", "worker.*", after):
        after = record.seq
        if record.data:  # Or else it has been given up.
            name, partitions = unpack(record.data, tuple[str, list[int]])
            found[name] = partitions
    return found


def shares(held: Leases, partitions: int) -> Leases:
    """Even ones, for which the fewest partitions move. Every worker finds the same."""
    each, more = divmod(partitions, len(held))
    workers = sorted(held, key=lambda name: (-len(held[name]), name))
    sizes = {name: each + (place < more) for place, name in enumerate(workers)}
    free, planned = set(range(partitions)), Leases()
    for name in workers:
        planned[name] = sorted(free.intersection(held[name]))[: sizes[name]]
        free.difference_update(planned[name])
    rest = sorted(free)
    for name in workers:
        while len(planned[name]) < sizes[name]:
            planned[name].append(rest.pop())
    return planned


class ClusterWorker:
    def __init__(self, setup: Setup) -> None:
        token = secrets.token_hex(4)
        self.name, self._key = f"{socket.gethostname()[:40]}-{token}", f"worker.{token}"
        self._setup, self._stalls = setup, Stalls()
        self._holders: dict[int, asyncio.Task[None]] = {}

    async def run(self) -> None:
        setup = self._setup
        Tracker(*(await setup.catalogue(setup.rules)).served).warm_up()
        try:
            async with attending(setup.streams, "worker", self.name):
                await self._renew()
                log.info("online", worker=self.name, partitions=setup.terms.partitions)
                await together(self._stalls.run(), self._keep_a_share())
        finally:
            await stop(list(self._holders.values()))
            with contextlib.suppress(StorageTrouble, TimeoutError):  # The others need not wait.
                await asyncio.wait_for(setup.streams.append("leases", self._key, b""), 1)

    async def _keep_a_share(self) -> None:
        while True:
            try:
                await self._take_a_share()
                await self._renew()
            except StorageTrouble as error:
                log.warning("waiting", reason=str(error))
            await asyncio.sleep(RENEW_EVERY)

    async def _take_a_share(self) -> None:
        held = await leases(self._setup)
        theirs = {number for name in held.keys() - {self.name} for number in held[name]}
        if self.name not in held:
            # It was frozen, or else NATS was, and then the others are about to come back too.
            await self._drop(theirs)
            await self._renew()
            await asyncio.sleep(RENEW_EVERY)
            return
        share = set(shares(held, self._setup.terms.partitions)[self.name])
        ended = {number for number, task in self._holders.items() if task.done()}
        for number in ended:
            self._holders[number].result()
        await self._drop(ended | (self._holders.keys() - share))
        for number in share - theirs - ended - self._holders.keys():
            holding = hold(self._setup, number, self.name, self._stalls)
            self._holders[number] = asyncio.create_task(holding)

    async def _drop(self, partitions: set[int]) -> None:
        for number in partitions & self._holders.keys():
            await stop([self._holders.pop(number)])
            log.info("no longer holding", partition=number)

    async def _renew(self) -> None:
        lease = pack((self.name, list(self._holders)))
        await self._setup.streams.append("leases", self._key, lease)
