"""Finds out how far the broker has read our acknowledgements, and keeps the worker near that.

Mosquitto sends a resumed session its whole backlog, and may read the acknowledgements more slowly
than the worker writes them. A crash discards those that it has not read, and it sends the messages
again. They are recognised only while they are among the latest `MEMORY`.

MQTT does not confirm an acknowledgement. But a broker reads a connection in order, so once it has
passed on something published after them, it has them. That is heard on the worker's other
connection, because on this one it would wait behind the backlog.
"""

import asyncio
import contextlib
import secrets

from deciban.bus.codec import Message
from deciban.bus.dispatch import Publication
from deciban.bus.link import Link
from deciban.storage.session import MEMORY
from deciban.worker.stalls import Stalls

STRETCH, STRETCH_BATCHES = MEMORY * 2 // 5, 100
"""Two stretches and their last batches can be unconfirmed at once."""
NOT_PASSED_ON = "no more throws can be taken until the broker passes on the worker's message on"


class Barrier:
    """One for each connection."""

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
