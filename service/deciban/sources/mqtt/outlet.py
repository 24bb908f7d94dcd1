"""Publishing within what the broker takes, so that one refused message never blocks the rest.

MQTT 5 states a limit on packets, and gives a reason for a refusal. Other brokers hang up. So after
a connection has been lost, the longest topic and the largest packet that it carried are tried out
with padding, on a topic of our own, which finds any limit exactly.
"""

import math
from collections.abc import Callable, Sequence

from deciban.bus.broker import Broker
from deciban.bus.dispatch import Pace, Publication
from deciban.bus.link import ROOMY, Link
from deciban.bus.quirks import Quirks, takes


class _Limit:
    """What is known of one limit. `padded` makes a harmless message of a given measure."""

    def __init__(self, taken: int, padded: Callable[[int], Publication]) -> None:
        self.most: float = math.inf
        self.tried = self._taken = taken
        self._padded = padded

    async def learn(self, broker: Broker) -> None:
        if self.tried > self._taken and not await takes(broker, self._padded(self.tried)):
            low, high = self._taken, self.tried
            while high - low > 1:
                middle = (low + high) // 2
                if await takes(broker, self._padded(middle)):
                    low = middle
                else:
                    high = middle
            self.most = self.tried = low
        self._taken = self.tried


class Outlet:
    """Outlives its connections. `scratch` is a topic that nobody reads."""

    link: Link

    def __init__(self, broker: Broker, quirks: Quirks, scratch: str) -> None:
        self._broker, self._quirks = broker, quirks
        empty, stem = Publication(scratch, b"").size, len(scratch.encode())
        self._packet = _Limit(2_048, lambda size: Publication(scratch, b" " * (size - empty)))
        self._topic = _Limit(
            max(stem, 128), lambda length: Publication(scratch + "-" * (length - stem), b"")
        )
        self._interruptions, self._pace = 0, Pace()

    @property
    def room(self) -> int:
        """The payload that a page of something may have."""
        largest = min(ROOMY, self._packet.most, self.link.largest)
        return int(largest) - len(self._broker.topics.prefix.encode()) - 40

    @property
    def is_crowded(self) -> bool:
        return self.link.dispatcher.is_crowded

    @property
    def delivered(self) -> int:
        """Rises while `deliver` gets on."""
        return self.link.dispatcher.delivered

    def attach(self, link: Link) -> None:
        self.link, link.dispatcher.pace = link, self._pace

    async def learn_limits(self) -> None:
        """Before each connection."""
        await self._topic.learn(self._broker)
        await self._packet.learn(self._broker)

    def topic_of(self, kind: str, die: str) -> str:
        """Where something about a die goes: one level under `kind`, on any broker."""
        topic = self._broker.topics(kind, die)
        return topic.replace(".", "%2E") if self._quirks.splits_at_dots else topic

    def send(self, publication: Publication) -> str | None:
        """Publish without waiting, or say why the broker would not take it."""
        reason = self._objection(publication)
        if reason is None:
            self.link.send(self.fitted(publication))
        return reason

    async def deliver(self, publications: Sequence[Publication]) -> dict[Publication, str]:
        """Publish all that the broker will take. Returns the reason for each of the others."""
        refused = {each: reason for each in publications if (reason := self._objection(each))}
        rest = [self.fitted(each) for each in publications if each not in refused]
        self._interruptions += 1
        if self._interruptions <= 2:
            refused |= await self.link.deliver(rest)
        else:  # No limit explains it, so each goes on a connection of its own.
            for each in rest:
                if not await takes(self._broker, each):
                    refused[each] = "it closes the connection of whoever sends this"
        self._interruptions = 0
        return refused

    def fitted(self, publication: Publication) -> Publication:
        return publication if self._quirks.retains else publication._replace(retain=False)

    def _objection(self, publication: Publication) -> str | None:
        length, size = len(publication.topic.encode()), publication.size
        if length > self._topic.most:
            return f"the topic is past the broker's limit of {self._topic.most:,} bytes"
        if size > (largest := min(self._packet.most, self.link.largest)):
            return f"the message is past the broker's limit of {largest:,} bytes"
        self._topic.tried = max(self._topic.tried, length)
        if self.link.largest == math.inf:
            self._packet.tried = max(self._packet.tried, size)
        return None
