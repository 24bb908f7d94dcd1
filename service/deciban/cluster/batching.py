"""Cuts a delivery into batches, by partition, that each fit one NATS message."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from deciban.bus.codec import EXCERPT
from deciban.cluster.records import Piece, Terms, partition_of, question_of
from deciban.protocol.commands import Command, Throws
from deciban.protocol.messages import GetRequest
from deciban.protocol.receipts import Totals
from deciban.storage.store import pack
from deciban.worker.delivery import Delivery, Excerpt

LAST = 2**31
"""A place after every piece of a message."""
_NESTED = {list, dict}


def batches(delivery: Delivery, terms: Terms, gateway: str, now: float) -> dict[int, list[bytes]]:
    pieces: defaultdict[int, list[bytes]] = defaultdict(list)
    resets = {a.command: question_of(a) for a in delivery.requests if a.command is not None}
    origins = delivery.origins or [Excerpt()] * len(delivery.commands)
    message, place = None, 0
    for index, (command, origin) in enumerate(zip(delivery.commands, origins, strict=True)):
        if origin is not message:
            message, place = origin, 0
        queue = pieces[partition_of(command.die, terms.partitions)]
        topic, excerpt = origin.topic[: 4 * EXCERPT], origin.payload[:EXCERPT]
        for part in _fitted(command, terms.room // 4):
            ticket = (None, (delivery.ticket, index)) if delivery.ticket else ()
            queue.append(
                pack(((origin.serial, place), part, resets.get(index), topic, excerpt, *ticket))
            )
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
            for group in _grouped(queue, terms.room // 2)
        ]
        for partition, queue in pieces.items()
    }


def _fitted(command: Command, room: int) -> Iterator[msgspec.Raw]:
    """The command in parts that are small and flat. What cannot be made so is no face."""
    if not isinstance(command, Throws):
        yield msgspec.Raw(pack(command))
        return
    with contextlib.suppress(OverflowError, UnicodeError):
        values = [*command.faces, *command.evidence.values()] if command.evidence else command.faces
        if _NESTED.isdisjoint(map(type, values)) and len(packed := pack(command)) <= room:
            yield msgspec.Raw(packed)
            return
    if (size := command.size) > 1:
        yield from _fitted(command.part(0, size // 2), room)
        yield from _fitted(command.part(size // 2, size), room)
    else:
        wrong = (
            "is too large for one `seq`"
            if command.bundle
            else "is not a face, nor a reading of evidence"
        )
        fault = command.fault or f"that {wrong}."
        blank = msgspec.structs.replace(
            command, faces=[None], evidence=None, counts=None, origin=None, arm=None, bundle=None
        )
        yield msgspec.Raw(pack(msgspec.structs.replace(blank, fault=fault)))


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
