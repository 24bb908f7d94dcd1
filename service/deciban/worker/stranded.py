"""Frees the messages that Mosquitto strands in a resumed session.

When QoS 0 messages are queued behind more QoS 1 messages than may be in flight, Mosquitto 2.0.11
holds back one QoS 1 message for each of them until the client connects again. So a worker that has
met such a mix connects once more, when the backlog is done.
"""

import asyncio

from deciban.bus.link import LinkDown
from deciban.bus.sieve import Message

IN_FLIGHT = 20
"""Mosquitto's default limit. A smaller batch means that there is no backlog."""


class Stranded:
    def __init__(self) -> None:
        self._confirmed = 0
        self._mixed = self._busy = self._just_freed = False

    def note(self, messages: list[Message]) -> None:
        confirmed = len([message for message in messages if message.packet_id])
        self._confirmed += confirmed
        self._mixed |= confirmed < len(messages) and self._confirmed >= IN_FLIGHT
        self._busy |= len(messages) >= IN_FLIGHT

    async def free(self, session_present: bool) -> None:
        """Runs for one connection, and ends it if need be."""
        watching = session_present and not self._just_freed
        self._confirmed, self._mixed, self._just_freed = 0, False, False
        while watching:
            self._busy = False
            await asyncio.sleep(0.5)
            if self._mixed and not self._busy:
                self._just_freed = True
                raise LinkDown("connecting again, for any message that the broker has held back.")
