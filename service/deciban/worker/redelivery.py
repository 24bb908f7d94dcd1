"""Recognises the messages that a broker sends again after a crash between commit and acknowledge.

Two equal throws are two throws, and the DUP flag is also set on messages that never arrived. So a
message is dropped only when it has DUP set and both its packet id and its digest were committed.
Where the broker does not keep ids and set DUP, nothing is dropped: a message that equals one whose
acknowledgement may have been lost is counted, and marked as doubtful.
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Sequence

from deciban.bus.codec import Message
from deciban.bus.quirks import Quirks
from deciban.storage.session import MEMORY, Packets, Session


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
