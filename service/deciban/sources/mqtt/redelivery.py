"""Recognises the messages that a broker sends again after a crash between commit and acknowledge.

Two equal throws are two throws, and the DUP flag is also set on messages that never arrived. So a
message is dropped only when it has DUP set and both its packet id and its digest were committed.
Where the broker does not keep ids and set DUP, nothing is dropped: a message that equals one whose
acknowledgement may have been lost is counted, and marked as doubtful.
"""

import asyncio
import contextlib
import secrets
import zlib
from array import array
from collections import Counter
from collections.abc import Sequence

from deciban.bus.dispatch import Publication
from deciban.bus.inbox import BATCH_MESSAGES, Message
from deciban.bus.link import Link
from deciban.bus.quirks import Quirks
from deciban.engine.stalls import Stalls
from deciban.storage.session import MEMORY, Packets, Session

STRETCH, STRETCH_BATCHES = MEMORY // 2 - BATCH_MESSAGES, 100
"""Two stretches and their last batches can be unconfirmed at once."""
NOT_PASSED_ON = "no more throws can be taken until the broker passes on the worker's message on"


class Redeliveries:
    """One for each connection."""

    def __init__(self, remembered: Sequence[Packets], session: Session, quirks: Quirks) -> None:
        self.serial = session.last_serial(remembered)
        self.doubts: Counter[int] = Counter()
        """The digests of the messages that may come again unrecognised."""
        self._faithful, self._flags = quirks.redelivers_faithfully, not quirks.omits_dup
        self._serials = array("q", [-MEMORY]) * 2**16
        self._digests = array("q", [0]) * 2**16
        for packets in remembered:
            first = packets.count - len(packets.ids) + 1
            for serial, (packet_id, digest) in enumerate(
                zip(packets.ids, packets.digests, strict=True), first
            ):
                if self._faithful and serial > session.since:
                    self._serials[packet_id], self._digests[packet_id] = serial, digest
                elif not self._faithful and serial > session.confirmed:
                    self.doubts[digest] += 1

    def number(self, messages: list[Message]) -> Packets:
        """Give each QoS 1 message its `serial`, and leave `resent` set only on those seen before.

        Returns the record of the new ones, to commit with their effects.
        """
        ids, digests = [], []
        serial, serials, known = self.serial, self._serials, self._digests
        faithful = self._faithful
        for message in messages:
            if not (packet_id := message.packet_id):
                continue
            digest = zlib.crc32(message.payload, zlib.crc32(message.topic))
            if not faithful:
                message.doubtful, message.resent = self._is_doubtful(message, digest), False
            elif known[packet_id] != digest or serial - serials[packet_id] >= MEMORY:
                message.resent = False
            elif not message.resent:  # A broker that crashed has gone back to an earlier state.
                message.doubtful = True
            if not message.resent:
                serial += 1
                serials[packet_id], known[packet_id] = serial, digest
                ids.append(packet_id)
                digests.append(digest)
            message.serial = serials[packet_id]
        self.serial = serial
        return Packets(serial, ids, digests)

    def _is_doubtful(self, message: Message, digest: int) -> bool:
        if digest not in self.doubts or (self._flags and not message.resent):
            return False
        self.doubts[digest] -= 1
        if not self.doubts[digest]:
            del self.doubts[digest]
        return True


class Barrier:
    """Keeps the worker near what the broker has read of one connection's acknowledgements.

    Mosquitto sends a resumed session its whole backlog, and may read the acknowledgements more
    slowly than the worker writes them. A crash discards those that it has not read, and it sends
    the messages again. They are recognised only while they are among the latest `MEMORY`.

    MQTT does not confirm an acknowledgement. But a broker reads a connection in order, so once it
    has passed on something published after them, it has them. That is heard on the worker's other
    connection, because on this one it would wait behind the backlog.
    """

    def __init__(self, link: Link, topic: str, stalls: Stalls) -> None:
        self.topic = topic
        self._link, self._stalls = link, stalls
        self._messages = self._batches = 0
        self._stretches: asyncio.Queue[None] = asyncio.Queue()
        self._awaited: dict[bytes, asyncio.Event] = {}

    async def keep_pace(self, acknowledged: int) -> None:
        """At the end of a stretch, wait until the broker has the one before it."""
        self._messages += acknowledged
        self._batches += 1
        if self._messages >= STRETCH or self._batches >= STRETCH_BATCHES:
            self._messages = self._batches = 0
            await self._stretches.join()
            self._stretches.put_nowait(None)

    async def run(self) -> None:
        while True:
            await self._stretches.get()
            with self._stalls.watching("intake", f"{NOT_PASSED_ON} {self.topic}."):
                await self.cross()
            self._stretches.task_done()

    async def cross(self) -> None:
        """Wait until the broker has read all the acknowledgements so far."""
        token = secrets.token_hex(8).encode()
        heard = self._awaited[token] = asyncio.Event()
        while not heard.is_set():
            self._link.send(Publication(self.topic, token, qos=0))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await heard.wait()

    def hear(self, messages: list[Message]) -> None:
        """Take what came in on the other connection."""
        for message in messages:
            if heard := self._awaited.pop(message.payload, None):
                heard.set()
