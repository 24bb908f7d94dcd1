"""Cuts a delivery into batches, by partition, that each fit one NATS message."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from deciban.bus.inbox import EXCERPT
from deciban.cluster.records import Piece, Terms, partition_of, question_of
from deciban.engine.interface import Delivery, Excerpt
from deciban.errors import shown
from deciban.protocol.commands import Bundle, Command, Faces, Reading, Wrong
from deciban.protocol.messages import GetRequest, Totals
from deciban.storage.store import pack

LAST = 2**31
"""A place after every piece of a message."""
ENVELOPE = 4_096
"""Bytes for all of a batch but its one command."""
_NESTED = {list, dict}
_NO_FACE = "that is not a face, nor a reading of evidence."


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
    for packed, stop in _parts(command, 0, command.size, room):
        yield msgspec.Raw(packed), 1 - stop / command.size if stop < command.size else 0


def _parts(whole: Command, start: int, stop: int, room: int) -> Iterator[tuple[bytes, int]]:
    """Each is small and flat, and comes with where it stops. What cannot be made so is no face."""
    part = whole if stop - start == whole.size else whole.part(start, stop)
    # What has one number cannot be cut, and may fill a message by itself.
    limit = room // 4 if stop - start > 1 else room - ENVELOPE
    what = part.what
    if isinstance(what, Bundle):
        part = msgspec.structs.replace(part, what=Bundle(list(map(_storable, what.parts))))
    with contextlib.suppress(OverflowError, UnicodeError):
        values: Iterable[object] = what.faces if isinstance(what, Faces) else ()
        values = what.evidence.values() if isinstance(what, Reading) else values
        if _NESTED.isdisjoint(map(type, values)) and len(packed := pack(part)) <= limit:
            yield packed, stop
            return
    if stop - start > 1:
        middle = (start + stop) // 2
        yield from _parts(whole, start, middle, room)
        yield from _parts(whole, middle, stop, room)
        return
    wrong = what if isinstance(what, Wrong) else Wrong(_NO_FACE)
    if isinstance(what, Bundle):
        wrong = Wrong("that is too large for one `seq`.")
    yield pack(Command(part.die, wrong, part.source, part.seq, settled=part.settled)), stop


def _storable(command: Command) -> Command:
    """With text for a value that MessagePack cannot hold, and that no model has as a face."""
    if not isinstance(command.what, Faces):
        return command
    faces = list(command.what.faces)
    for place, face in enumerate(faces):
        try:
            pack(face)
        except (OverflowError, UnicodeError):
            faces[place] = shown(face)
    return msgspec.structs.replace(command, what=Faces(faces))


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
