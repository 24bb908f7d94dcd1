"""Keeps the worker from getting too far ahead of the broker.

Mosquitto sends a resumed session its whole backlog, and may read the acknowledgements more slowly
than the worker writes them. A crash discards those that it has not read, and it sends the messages
again. They are recognised only while they are among the latest `MEMORY`.

MQTT does not confirm an acknowledgement. But a broker reads a connection in order, so once it has
passed on something published after them, it has them. That is heard on a second connection,
because on the first it would wait behind the backlog.
"""

import asyncio
import contextlib
import itertools
import secrets

import structlog

from deciban.bus.link import Link, Publication, connect
from deciban.tracking.outcome import Outcome
from deciban.worker.answers import answer
from deciban.worker.engine import Engine
from deciban.worker.intake import Request
from deciban.worker.redelivery import MEMORY

log = structlog.get_logger()

STRETCH = MEMORY * 2 // 5
"""Two of these and their last batches can be unconfirmed at once."""


class Fence:
    """One for each connection."""

    def __init__(self, link: Link, engine: Engine) -> None:
        self._link, self._engine = link, engine
        self._count = 0
        self._stretches: asyncio.Queue[None] = asyncio.Queue()

    async def after(self, acknowledged: int) -> None:
        """At the end of a stretch, wait until the broker has the one before it."""
        self._count += acknowledged
        if self._count >= STRETCH:
            self._count = 0
            await self._stretches.join()
            self._stretches.put_nowait(None)

    async def run(self) -> None:
        await self._stretches.get()
        async with connect(self._link.broker) as witness:
            # A ping's reply needs no topic or permission that the worker lacks, and upsets nobody.
            topic = witness.broker.topics("response", "ping")
            await witness.listen([topic])
            while True:
                reply = await answer(Request("ping", secrets.token_hex(8)), self._engine, Outcome())
                await self._pass(Publication(topic, reply, qos=0), witness)
                self._stretches.task_done()
                await self._stretches.get()

    async def _pass(self, marker: Publication, witness: Link) -> None:
        for tries in itertools.count():
            if tries == 15:
                reason = f"the broker is not passing on {marker.topic}. May this user read it?"
                log.warning("waiting", reason=reason)
            self._link.send(marker)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    while True:
                        messages = await witness.take()
                        witness.acknowledge(messages)
                        if any(message.payload == marker.payload for message in messages):
                            return
