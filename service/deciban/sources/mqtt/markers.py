"""Notices that the broker has dropped messages, which MQTT never says.

The worker puts markers into its own queue at both ends of an absence: one is the will of a
connection, and one is published before the session is resumed. A full queue drops one or the other,
and a broker that crashes never publishes the will. So when a later marker has come through and one
of those has not, throws may have gone the same way.

Mosquitto also numbers a message before it drops it. So a jump in its packet ids shows a queue that
has overflowed while the worker was connected.
"""

import asyncio
import contextlib
import secrets

from deciban.bus.dispatch import Publication
from deciban.bus.inbox import Message
from deciban.bus.link import Link, LinkDown
from deciban.protocol.topics import overlap
from deciban.storage.session import SessionStore

GRACE = 2.0
"""For a will that the broker publishes late."""
LONG_RUN = 1_000
"""No queue overflows in fewer messages, and only a broker that counts up gives such a run."""


class Markers:
    """One for each connection."""

    def __init__(self, keeper: SessionStore, topic: str) -> None:
        self.will = Publication(topic, _token())
        self.skipped = False
        """Whether the packet ids have jumped. The reader clears it."""
        self._keeper, self._session, self._topic = keeper, keeper.session, topic
        # A marker may have been queued under another prefix.
        self._ending = f"/markers/{keeper.session.holder}".encode()
        self._awaited, self._heard = b"", asyncio.Event()
        self._last_id = self._run = 0

    @property
    def missing(self) -> list[str]:
        return [each for each in self._session.markers if each != self.will.payload.decode()]

    async def post(self, outlet: Link) -> None:
        """Mark the end of the absence. `outlet` is the connection that has the will."""
        session = self._session
        if session.subscribed and any(overlap(each, self._topic) for each in session.filters):
            token = _token()
            await outlet.deliver([Publication(self._topic, token)])
            session.markers += [token.decode(), self.will.payload.decode()]
            await self._keeper.save_session()

    async def expect_will(self, outlet: Link) -> None:
        """Once subscribed. A connection that was gone before that has left nothing in the queue."""
        await outlet.deliver([Publication(self._topic, _token())])
        if (token := self.will.payload.decode()) not in self._session.markers:
            self._session.markers.append(token)

    def find(self, messages: list[Message]) -> list[bytes]:
        tokens = [each.payload for each in messages if each.topic.endswith(self._ending)]
        if self.will.payload in tokens:  # It must stay in the queue, for the absence to come.
            raise LinkDown("the connection to the broker was lost.")
        return tokens

    async def note(self, tokens: list[bytes]) -> None:
        """Before they are acknowledged: a marker that has come must never be waited for again."""
        if self._awaited in tokens:
            self._heard.set()
        left = [each for each in self._session.markers if each.encode() not in tokens]
        if left != self._session.markers:
            self._session.markers = left
            await self._keeper.save_session()

    def follow(self, ids: list[int]) -> None:
        """Take the packet ids of new messages, from a broker that counts them up."""
        if not ids:
            return
        if (ids[-1] - (self._last_id or ids[0] - 1)) % 65_535 == len(ids):
            self._run += len(ids)
        else:
            self.skipped |= self._run + len(ids) >= LONG_RUN
            self._run = 0
        self._last_id = ids[-1]

    async def catch_up(self, outlet: Link) -> None:
        """Wait until all that the broker has queued so far has come."""
        self._awaited, patience = _token(), 0.5
        self._heard.clear()
        while not self._heard.is_set():  # A full queue drops this one too.
            outlet.send(Publication(self._topic, self._awaited))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._heard.wait()
            patience = min(2 * patience, 8)

    async def give_up(self) -> None:
        missing = self.missing
        self._session.markers = [each for each in self._session.markers if each not in missing]
        await self._keeper.save_session()


def _token() -> bytes:
    return secrets.token_hex(8).encode()
