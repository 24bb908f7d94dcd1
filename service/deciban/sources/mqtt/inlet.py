"""The connection that holds the lasting session: every throw comes in here, or is known as lost."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from deciban.bus.inbox import Message
from deciban.bus.link import Link, LinkDown
from deciban.bus.quirks import Quirks
from deciban.engine.stalls import Stalls
from deciban.sources.mqtt.markers import GRACE, LONG_RUN, Markers
from deciban.sources.mqtt.redelivery import Barrier, Redeliveries
from deciban.storage.session import Packets, SessionStore
from deciban.tasks import together

FORGOTTEN = (
    "the broker has forgotten the worker's session, so any throws sent while the worker was away "
    "are lost. Turn on the broker's persistence, and let its sessions outlast an outage."
)
DROPPED = (
    "the broker may have dropped throws while the worker was away: its queue was full, or it "
    "crashed. Raise its limit (max_queued_messages in Mosquitto), or send with a Producer, "
    "which sends them again."
)
OVERFLOWED = (
    "the broker dropped messages that came faster than the worker took them. Raise its limit "
    "(max_queued_messages in Mosquitto), or send with a Producer, which sends them again."
)
DEAF = "the broker delivers nothing to the worker's session, not even the worker's own messages."
SETTLING = 1.0
"""Seconds for a broker that subscribes late. Nobody is told `online` before it delivers."""
CONFIRM_EVERY = 0.25
MOST_GRACES = 60
IN_FLIGHT = 20
"""Mosquitto's default limit. With fewer messages than this, it strands none."""


class Inlet:
    """One for each connection. `lose` counts a loss, and tells of its cause."""

    def __init__(
        self,
        link: Link,
        outlet: Link,
        keeper: SessionStore,
        markers: Markers,
        quirks: Quirks,
        lose: Callable[[str], Awaitable[None]],
        stalls: Stalls,
    ) -> None:
        self.link = link
        self.barrier = Barrier(link, f"{markers.will.topic}/read", stalls)
        self.busy = asyncio.Lock()
        """Held from a batch's numbering to its acknowledgement."""
        self.subscribed = asyncio.Event()
        self.caught_up = asyncio.Event()
        """Set once all that was queued before this connection has come."""
        self._outlet, self._keeper, self._session = outlet, keeper, keeper.session
        self._markers, self._quirks, self._lose = markers, quirks, lose
        self._stalls = stalls
        self._acknowledged = self._unmarked = self._confirmable = 0
        self._tokens: list[bytes] = []
        self._mixed = False
        self._curious = asyncio.Event()
        self._marked_at: float | None = None

    async def resume(self) -> None:
        remembered = await self._keeper.packets()
        if not self.link.session_present:
            if self._session.filters:
                await self._lose(FORGOTTEN)
            self._session.start_afresh(remembered)
            await self._keeper.save_session()
        self._redeliveries = Redeliveries(remembered, self._session, self._quirks)
        self._acknowledged = self._redeliveries.serial

    async def run(self, filters: list[str], *, may_reconnect: bool) -> None:
        jobs = [self.subscribe(filters), self._watch(may_reconnect), self.barrier.run()]
        await together(*jobs, self._keep_confirming())

    def number(self, messages: list[Message]) -> Packets:
        self._tokens = self._markers.find(messages)
        packets = self._redeliveries.number(messages)
        if self._quirks.redelivers_faithfully:
            self._markers.follow(packets.ids)
        self._unmarked += len(messages)
        if not self.caught_up.is_set():
            self._confirmable += len(packets.ids)
            unconfirmable = not all(message.packet_id for message in messages)
            self._mixed |= unconfirmable and self._confirmable >= IN_FLIGHT
        return packets

    async def acknowledge(self, messages: list[Message]) -> None:
        await self._markers.note(self._tokens)
        self.link.acknowledge(messages)
        self._acknowledged = self._redeliveries.serial

    def is_behind(self) -> bool:
        """Whether a backlog stands between a sender and the worker. Asking again tells more."""
        self._curious.set()
        now = asyncio.get_running_loop().time()
        return self._marked_at is not None and now - self._marked_at > 0.5

    async def close(self) -> None:
        """Take nothing more, and see that nothing which was taken will come again."""
        await self.busy.acquire()
        await self.barrier.cross()
        await self._confirm(self._acknowledged)

    async def subscribe(self, filters: list[str]) -> None:
        session = self._session
        stale = [each for each in session.filters if each not in filters]
        if session.subscribed and session.filters == filters:
            self.subscribed.set()  # The broker's answer will wait behind any backlog.
        else:
            session.filters, session.subscribed = [*filters, *stale], False
            await self._keeper.save_session()
        await self.link.listen(filters, instead_of=stale)
        if not session.subscribed:
            await asyncio.sleep(SETTLING if self._quirks.subscribes_late else 0)
            await self._markers.expect_will(self._outlet)
            session.filters, session.subscribed = filters, True
            await self._keeper.save_session()
            self.subscribed.set()

    async def _watch(self, may_reconnect: bool) -> None:
        markers = self._markers
        await self.subscribed.wait()
        await self._catch_up(may_reconnect)
        if markers.missing:
            await self._outwait_the_backlog()
            await self._catch_up(may_reconnect)
        if markers.missing:
            await self._lose(DROPPED)
            await markers.give_up()
            markers.skipped = False
        self._redeliveries.doubts.clear()
        self.caught_up.set()
        while True:
            if markers.skipped:
                markers.skipped = False
                await self._lose(OVERFLOWED)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._curious.wait()
            # A jump in the ids shows only in the next message, so a burst gets one after it.
            if self._curious.is_set() or self._unmarked >= LONG_RUN:
                await self._catch_up(may_reconnect=False)

    async def _outwait_the_backlog(self) -> None:
        """Some brokers let a new marker overtake a backlog. The missing one is then still to come,
        and ends that backlog. But live throws never stop, so the wait has a limit."""
        for _ in range(1 if self._quirks.redelivers_faithfully else MOST_GRACES):
            before = self._acknowledged
            await asyncio.sleep(GRACE)
            is_flowing = self._acknowledged > before or self.busy.locked()
            if not (self._markers.missing and is_flowing):
                return

    async def _catch_up(self, may_reconnect: bool) -> None:
        self._marked_at, self._unmarked = asyncio.get_running_loop().time(), 0
        with self._stalls.watching("session", DEAF, lambda: self._unmarked):
            await self._markers.catch_up(self._outlet)
        self._marked_at = None
        self._curious.clear()
        if may_reconnect and self._mixed and self._quirks.redelivers_faithfully:
            raise Stranded("connecting again, for any message that the broker has held back.")

    async def _keep_confirming(self) -> None:
        """The less is unconfirmed at a crash, the less is in doubt after it."""
        while not self._quirks.redelivers_faithfully:
            await asyncio.sleep(CONFIRM_EVERY)
            if (serial := self._acknowledged) > self._session.confirmed:
                await self.barrier.cross()
                await self._confirm(serial)

    async def _confirm(self, serial: int) -> None:
        # Until the doubts are over, messages of an earlier connection may be still to come.
        if serial > self._session.confirmed and not self._redeliveries.doubts:
            self._session.confirmed = serial
            await self._keeper.save_session()


class Stranded(LinkDown):
    """When QoS 0 messages are queued behind more QoS 1 messages than may be in flight, Mosquitto
    holds back one QoS 1 message for each of them until the client connects again."""
