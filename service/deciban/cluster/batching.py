"""Cuts a delivery into batches, by partition, that each fit one NATS message."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from deciban.bus.codec import EXCERPT
from deciban.cluster.records import Piece, Terms, partition_of, question_of
from deciban.errors import shown
from deciban.protocol.commands import Command, Throws
from deciban.protocol.messages import GetRequest
from deciban.protocol.receipts import Totals
from deciban.storage.store import pack
from deciban.worker.delivery import Delivery, Excerpt

LAST = 2**31
"""A place after every piece of a message."""
ENVELOPE = 4_096
"""Bytes for all of a batch but its one command."""
_NESTED = {list, dict}


def batches(
    delivery: Delivery, terms: Terms, room: int, gateway: str, now: float
) -> dict[int, list[bytes]]:
    pieces: defaultdict[int, list[bytes]] = defaultdict(list)
    resets = {a.command: question_of(a) for a in delivery.requests if a.command is not None}
    origins = delivery.origins or [Excerpt()] * len(delivery.commands)
    message, place = None, 0
    for index, (command, origin) in enumerate(zip(delivery.commands, origins, strict=True)):
        if origin is not message:
            message, place = origin, 0
        queue = pieces[partition_of(command.die, terms.partitions)]
        topic, excerpt = origin.topic[: 4 * EXCERPT], origin.payload[:EXCERPT]
        ticket = (None, (delivery.ticket, index)) if delivery.ticket else ()
        for part, share_left in _fitted(command, room):
            # However it is cut, so that a message which is sent again may be cut finer.
            mark = origin.serial, place - share_left
            queue.append(pack((mark, part, resets.get(index), topic, excerpt, *ticket)))
        place += 1
    for asked in delivery.requests:
        if isinstance(asked.request, GetRequest):  # It waits for the throws before it.
            partition = partition_of(str(asked.request.die), terms.partitions)
            pieces[partition].append(pack(Piece((0, 0), None, question_of(asked))))
    if delivery.totals != Totals():
        pieces[0].append(pack(Piece((delivery.serial, LAST), None, totals=delivery.totals)))
    return {
        partition: [
            pack((terms.served, gateway, now, group, terms.max_dice, terms.overrides))
            for group in _grouped(queue, room // 2)
        ]
        for partition, queue in pieces.items()
    }


def _fitted(command: Command, room: int) -> Iterator[tuple[msgspec.Raw, float]]:
    """The command in parts, each with the share of it that is still to come."""
    if not isinstance(command, Throws):
        yield msgspec.Raw(pack(command)), 0
        return
    for packed, stop in _parts(command, 0, command.size, room):
        yield msgspec.Raw(packed), 1 - stop / command.size if stop < command.size else 0


def _parts(whole: Throws, start: int, stop: int, room: int) -> Iterator[tuple[bytes, int]]:
    """Each is small and flat, and comes with where it stops. What cannot be made so is no face."""
    part = whole if stop - start == whole.size else whole.part(start, stop)
    # What has one number cannot be cut, and may fill a message by itself.
    limit = room // 4 if stop - start > 1 else room - ENVELOPE
    if part.bundle:
        part = msgspec.structs.replace(part, bundle=list(map(_storable, part.bundle)))
    with contextlib.suppress(OverflowError, UnicodeError):
        values = [*part.faces, *part.evidence.values()] if part.evidence else part.faces
        if _NESTED.isdisjoint(map(type, values)) and len(packed := pack(part)) <= limit:
            yield packed, stop
            return
    if stop - start > 1:
        middle = (start + stop) // 2
        yield from _parts(whole, start, middle, room)
        yield from _parts(whole, middle, stop, room)
        return
    wrong = "too large for one `seq`" if part.bundle else "not a face, nor a reading of evidence"
    blank = Throws(part.die, [None], source=part.source, seq=part.seq, settled=part.settled)
    blank.fault = part.fault or f"that is {wrong}."
    yield pack(blank), stop


def _storable(throws: Throws) -> Throws:
    """With text for a value that MessagePack cannot hold, and that no model has as a face."""
    faces = list(throws.faces)
    for place, face in enumerate(faces):
        try:
            pack(face)
        except (OverflowError, UnicodeError):
            faces[place] = shown(face)
    return msgspec.structs.replace(throws, faces=faces)


def _grouped(pieces: list[bytes], room: int) -> Iterator[list[msgspec.Raw]]:
    group: list[msgspec.Raw] = []
    size = 0
    for piece in pieces:
        if group and size + len(piece) > room:
            yield group
            group, size = [], 0
        group.append(msgspec.Raw(piece))
        size += len(piece)
    yield group
