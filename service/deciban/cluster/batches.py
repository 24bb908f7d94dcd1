"""A delivery's way to the partitions: a gateway splits it, and a worker joins what has piled up."""

import bisect
import contextlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from deciban.bus.inbox import EXCERPT
from deciban.cluster.records import Batch, News, Piece, Result, partition_of
from deciban.engine.delivery import MAX_FAULTS, Delivery, Excerpt
from deciban.protocol.commands import Command
from deciban.protocol.events import Cleared, OutboxEntry, event_in
from deciban.protocol.messages import REQUESTS, GetRequest, Totals
from deciban.protocol.router import Asked
from deciban.storage.log import pack, unpack
from deciban.storage.old_streams import identity_of
from deciban.tracking.outcome import Outcome

NESTING = b"\x91" * 200
"""In MessagePack, each of these bytes opens a list of one item."""


def split(delivery: Delivery, blank: Batch, partitions: int) -> dict[int, tuple[Batch, list[int]]]:
    """By partition: its batch, and the places of that batch's pieces among the commands."""
    places: defaultdict[int, list[int]] = defaultdict(list)
    for place, command in enumerate(delivery.commands):
        places[partition_of(command.die, partitions)].append(place)
    requests: defaultdict[int, list[tuple[bytes, int | None]]] = defaultdict(list)
    for asked in delivery.requests:
        if asked.command is not None or isinstance(asked.request, GetRequest):
            fields = {"verb": asked.verb, **msgspec.structs.asdict(asked.request)}
            number = partition_of(str(fields["die"]), partitions)
            own = places[number]
            piece = None if asked.command is None else bisect.bisect_left(own, asked.command)
            requests[number].append((msgspec.json.encode(fields), piece))
    has_totals = delivery.totals != Totals()
    if has_totals:
        places.setdefault(0, [])
    origins = delivery.origins or [Excerpt()] * len(delivery.commands)
    pieces = [
        Piece(command, origin.topic[: 4 * EXCERPT], origin.payload[:EXCERPT], origin.serial)
        for command, origin in zip(delivery.commands, origins, strict=True)
    ]
    batches = {}
    for number, own in places.items():
        batch = msgspec.structs.replace(blank, serial=delivery.serial, requests=requests[number])
        batch.pieces = [pieces[place] for place in own]
        batch.totals = delivery.totals if has_totals and number == 0 else None
        batches[number] = batch, own
    return batches


def packed(batch: Batch) -> bytes:
    with contextlib.suppress(OverflowError, UnicodeError, RecursionError):
        return _readable(batch)
    for piece in batch.pieces:
        try:
            _readable(piece)
        except (OverflowError, UnicodeError, RecursionError):  # Such as 1e30, written out.
            piece.command = json.dumps(msgspec.to_builtins(_shallow(piece.command, depth=20)))
    return pack(batch)


def _readable(value: object) -> bytes:
    """Raises RecursionError for what a worker, which is deeper in its calls, might fail to read."""
    data = pack(value)
    unpack(NESTING + data, msgspec.Raw)
    return data


def _shallow(value: Any, depth: int) -> Any:
    """What is nested is no face, and an error shows only the top of it."""
    if isinstance(value, msgspec.Struct):
        return type(value)(*_shallow(list(msgspec.structs.astuple(value)), depth))
    if isinstance(value, dict):
        return {key: _shallow(each, depth - 1) for key, each in value.items() if depth}
    return [_shallow(each, depth - 1) for each in value if depth] if type(value) is list else value


class Work:
    """Some batches as one delivery, less what a gateway had sent already before it crashed."""

    def __init__(
        self, delivery: Delivery, batches: Sequence[Batch], serials: Mapping[str, int]
    ) -> None:
        self.batches, self.serials, self.delivery = batches, dict(serials), delivery
        self._sources: list[tuple[int, int]] = []
        """For each command: its batch's place, and its own in that."""
        for number, batch in enumerate(batches):
            taken = self.serials.get(batch.gateway, 0)
            self.serials[batch.gateway] = max(taken, batch.serial)
            if batch.totals and not 0 < batch.serial <= taken:
                self.delivery.totals.add(batch.totals)
            for place, piece in enumerate(batch.pieces):
                if not 0 < piece.serial <= taken:
                    self._add(piece, batch.time)
                    self._sources.append((number, place))

    def news_of(self, outcome: Outcome) -> News:
        results = [Result() for _ in self.batches]
        for refusal in outcome.refusals if self.batches else ():
            number, place = self._sources[refusal.command]
            results[number].refusals.append(refusal._replace(command=place))
        for command, reply in outcome.resets.items() if self.batches else ():
            number, place = self._sources[command]
            results[number].resets[place] = reply
        faults = self.delivery.faults_with(outcome)[:MAX_FAULTS]
        news = News(
            events=self._entries(outcome),
            receipts=outcome.receipts,
            faults=[(origin.topic, origin.payload, reason) for origin, reason in faults],
            changed=list(outcome.changed),
            removed=list(outcome.removed),
        )
        for batch, result in zip(self.batches, results, strict=True):
            if batch.ticket:
                news.results[batch.ticket] = result
            for request, piece_at in batch.requests:
                if piece_at is None:
                    news.requests.append((request, None))
                elif piece_at in result.resets:
                    news.requests.append((request, result.resets[piece_at]))
        return news

    def _add(self, piece: Piece, arrived: float) -> None:
        command = piece.command
        if isinstance(command, str):
            command = msgspec.convert(json.loads(command), Command)
        command.arrived = arrived
        self.delivery.commands.append(command)
        self.delivery.origins.append(piece)

    def _entries(self, outcome: Outcome) -> list[OutboxEntry]:
        stored = (event_in(each) for batch in self.batches for each in batch.numbered)
        numbered = {identity_of(event): event for event in stored}
        if not numbered:
            return list(map(OutboxEntry.of, outcome.events))
        return [OutboxEntry.of(numbered.get(identity_of(each), each)) for each in outcome.events]


def told(news: News) -> tuple[Delivery, Outcome]:
    """In the shape that a single worker's commit has."""
    delivery = Delivery()
    delivery.faults = [(Excerpt(topic, excerpt), reason) for topic, excerpt, reason in news.faults]
    outcome = Outcome(
        events=[event_in(data) if data else Cleared(die) for _, die, data in news.events],
        changed=dict.fromkeys(news.changed),
        removed=set(news.removed),
        receipts=news.receipts,
    )
    for place, (request, reply) in enumerate(news.requests):
        fields = msgspec.json.decode(request)
        asked = Asked(fields["verb"], msgspec.convert(fields, REQUESTS[fields["verb"]]))
        delivery.requests.append(asked)
        if reply:
            asked.command, outcome.resets[place] = place, reply
    return delivery, outcome
