"""Cuts a delivery into batches, by partition, that each fit one NATS message."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from deciban.bus.codec import EXCERPT
from deciban.cluster.records import Piece, Terms, partition_of
from deciban.protocol.commands import Command, Throws
from deciban.protocol.reports import Totals
from deciban.storage.store import pack
from deciban.worker.intake import Delivery

LAST = 2**31
"""A place after every piece of a message."""
_NESTED = {list, dict}


def batches(
    delivery: Delivery, terms: Terms, gateway: str, now: float, serial: int
) -> dict[int, list[bytes]]:
    """`serial` is that of the delivery's last message."""
    pieces: defaultdict[int, list[bytes]] = defaultdict(list)
    resets = {each.command: each for each in delivery.requests if each.command is not None}
    message, place = None, 0
    for index, (command, origin) in enumerate(
        zip(delivery.commands, delivery.origins, strict=True)
    ):
        if origin is not message:
            message, place = origin, 0
        queue = pieces[partition_of(command.die, terms.partitions)]
        topic, excerpt = origin.topic[: 4 * EXCERPT], origin.payload[:EXCERPT]
        for part in _fitted(command, terms.room // 4):
            mark = origin.serial, place
            queue.append(pack((mark, part, resets.get(index), topic, excerpt)))
            place += 1
    for request in delivery.requests:
        if request.verb == "get" and not request.error:  # It waits for the throws before it.
            pieces[partition_of(request.die, terms.partitions)].append(
                pack(Piece((0, 0), None, request))
            )
    if delivery.totals != Totals():
        pieces[0].append(pack(Piece((serial, LAST), None, totals=delivery.totals)))
    return {
        partition: [
            pack((terms.served, gateway, now, group, terms.max_dice))
            for group in _grouped(queue, terms.room // 2)
        ]
        for partition, queue in pieces.items()
    }


def _fitted(command: Command, room: int) -> Iterator[msgspec.Raw]:
    """The command in parts that are small and flat. What cannot be made so is no face."""
    if not isinstance(command, Throws):
        yield msgspec.Raw(pack(command))
        return
    faces, evidence, replace = command.faces, command.evidence, msgspec.structs.replace
    try:
        values = [*faces, *evidence.values()] if evidence else faces
        if _NESTED.isdisjoint(map(type, values)) and len(packed := pack(command)) <= room:
            yield msgspec.Raw(packed)
            return
    except (OverflowError, UnicodeError):
        pass
    size = len(faces) + (evidence is not None)
    if size == 1:
        fault = command.fault or "that is not a face, nor a reading of evidence."
        yield msgspec.Raw(pack(replace(command, faces=[None], evidence=None, fault=fault)))
        return
    half = size // 2
    yield from _fitted(replace(command, faces=faces[:half], evidence=None, check=None), room)
    yield from _fitted(
        replace(command, faces=faces[half:], seq=command.seq and command.seq + half), room
    )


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
