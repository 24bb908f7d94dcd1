"""Recognises the messages that a broker sends again after a crash between commit and acknowledge.

Two equal throws are two throws, and the DUP flag is also set on messages that never arrived. So a
message is dropped only when it has DUP set and both its packet id and its digest were committed.
"""

import zlib
from array import array

import msgspec

from deciban.bus.sieve import Message

MEMORY = 20_000
"""Packet ids wrap at 65,535, so each is forgotten after this many later messages."""


class Packets(msgspec.Struct, array_like=True):
    """The QoS 1 messages of one commit."""

    count: int
    """How many there have been, these included."""
    ids: list[int]
    digests: list[int]


class Redeliveries:
    def __init__(self, remembered: list[Packets] | None = None) -> None:
        self._count = 0
        self._counts = array("q", [-MEMORY]) * 2**16
        self._digests = array("q", [0]) * 2**16
        for packets in remembered or ():
            self._count = packets.count - len(packets.ids)
            for packet_id, digest in zip(packets.ids, packets.digests, strict=True):
                self._count += 1
                self._counts[packet_id], self._digests[packet_id] = self._count, digest

    def number(self, messages: list[Message]) -> Packets:
        """Give each QoS 1 message its `serial`, and leave `resent` set only on those seen before.

        Returns the record of the new ones, to commit with their effects.
        """
        ids, digests = [], []
        count, counts, known = self._count, self._counts, self._digests
        for message in messages:
            if packet_id := message.packet_id:
                digest = zlib.crc32(message.payload, zlib.crc32(message.topic))
                if message.resent:
                    message.resent = (
                        known[packet_id] == digest and count - counts[packet_id] < MEMORY
                    )
                if not message.resent:
                    count += 1
                    counts[packet_id], known[packet_id] = count, digest
                    ids.append(packet_id)
                    digests.append(digest)
                message.serial = counts[packet_id]
        self._count = count
        return Packets(count, ids, digests)
