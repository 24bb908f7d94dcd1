"""The few things that we ask of JetStream, each safe to try again."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from deciban.errors import StorageTrouble
from deciban.storage.log import Record, pack, unpack
from deciban.tasks import together

T = TypeVar("T")
U = TypeVar("U")

BUCKETS = ("config", "dice")
"""A bucket is a stream with one message a key. Only formats 1 and 2 have the second."""
TIMEOUT, PATIENCE = 2.0, 20.0
LANES = 8
HEADROOM = 4_096
MOST_RECORDS, MOST_BYTES = 256, 2**21
_IN_PARTS = "Deciban-Parts"
_WRONG_LAST_SEQUENCE = (10071, 10164)
_NO_SUCH_STREAM, _NOT_CLUSTERED = 10059, 10074
_NOT_FOR_THE_ACCOUNT, _NEEDS_MAX_BYTES = 10039, 10113


class Conflict(Exception):
    """Someone else wrote first."""


class NotClustered(Exception):
    """A lone server was asked for replicas."""


class Streams:
    """One cluster's streams. A record that is too large for one message is stored in parts."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name = client, name
        self.js = client.jetstream(timeout=TIMEOUT)

    @property
    def room(self) -> int:
        """The most bytes in one message. NATS's limit may be lowered at any time."""
        return self.client.max_payload - HEADROOM

    def stream(self, stream: str) -> str:
        return f"{'KV_' * (stream in BUCKETS)}{self.name}_{stream}"

    def subject(self, stream: str, key: str) -> str:
        if stream in BUCKETS:
            return f"$KV.{self.name}_{stream}.{key}"
        return f"{self.name}.{stream}.{key}"

    async def append(self, stream: str, key: str, data: bytes, *, once: str | None = None) -> int:
        """Store a record, and give its sequence. One with the same `once` is not stored again."""
        return (await self._publish(stream, key, data, {"Nats-Msg-Id": once} if once else {})).seq

    async def swap(self, stream: str, key: str, data: bytes, *, after: int) -> int:
        """Store a record, if the key's last one is still `after` (0 for none)."""
        headers = {"Nats-Expected-Last-Subject-Sequence": str(after)}
        if after:  # NATS 2.9 lets two writers through if they come at once, but never one id twice.
            headers["Nats-Msg-Id"] = f"{key}@{after}"
        with contextlib.suppress(Conflict):
            if not (ack := await self._publish(stream, key, data, headers)).duplicate:
                return ack.seq
        # Our own first try may have landed.
        if (last := await self.last(stream, key)) and last.data == data:
            return last.seq
        raise Conflict

    async def drop(self, stream: str, through: int) -> None:
        """Remove a stream's messages up to a sequence, one by one.

        Never purge: after a crash, NATS 2.9 repeats a purge as one of the whole stream.
        """
        first = max(1, (await self.info(stream)).state.first_seq)
        await self.each(partial(self.remove, stream), range(first, through + 1))

    async def remove(self, stream: str, seq: int) -> None:
        subject = f"$JS.API.STREAM.MSG.DELETE.{self.stream(stream)}"
        request = json.dumps({"seq": seq, "no_erase": True}).encode()
        await self.patiently(lambda: self.client.request(subject, request, TIMEOUT))

    async def at(self, stream: str, seq: int) -> Record:
        if record := await self._get(stream, seq=seq):
            return record
        raise StorageTrouble(f"record {seq} of the stream {self.stream(stream)} cannot be read.")

    async def last(self, stream: str, key: str) -> Record | None:
        return await self._get(stream, subject=self.subject(stream, key))

    async def following(self, stream: str, key: str, after: int) -> Record | None:
        """The first record of a key, or of a wildcard, past a sequence."""
        return await self._get(stream, seq=after + 1, subject=self.subject(stream, key), next=True)

    async def read(self, stream: str, key: str, after: int = 0) -> list[Record]:
        """The next records of a key, or as many of them as are good to hold at once."""
        records: list[Record] = []
        while not is_full(records) and (record := await self.following(stream, key, after)):
            records.append(record)
            after = record.seq
        return records

    async def between(self, stream: str, key: str, after: int, through: int) -> list[Record]:
        """All of a key's records in a span. Several stretches of it are read at once."""
        step = max(32, (through - after) // LANES + 1)

        async def stretch(seq: int) -> list[Record]:
            records, stop = list[Record](), min(seq + step, through)
            while seq < stop and (record := await self.following(stream, key, seq)):
                if (seq := record.seq) <= stop:
                    records.append(record)
            return records

        stretches = await self.each(stretch, range(after, through, step))
        return [record for records in stretches for record in records]

    async def all(self, stream: str, key: str, after: int = 0) -> AsyncIterator[Record]:
        while first := await self.following(stream, key, after):
            after = first.seq + MOST_RECORDS
            for record in (first, *await self.between(stream, key, first.seq, after)):
                yield record

    async def count(self, stream: str, key: str, after: int = 0) -> int:
        """Of a key's records past a sequence. The consumer that counts them soon goes by itself."""
        config = api.ConsumerConfig(
            filter_subject=self.subject(stream, key),
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=after + 1,
            inactive_threshold=1,
        )
        counted = await self.patiently(partial(self.js.add_consumer, self.stream(stream), config))
        return counted.num_pending or 0

    async def info(self, stream: str) -> api.StreamInfo:
        return await self.patiently(partial(self.js.stream_info, self.stream(stream)))

    async def last_seq(self, stream: str) -> int:
        return (await self.info(stream)).state.last_seq

    async def create(self, stream: str, replicas: int, **limits: Any) -> None:
        """Unless it is there."""
        with contextlib.suppress(NotFoundError):
            await self.info(stream)
            return
        name, subjects = self.stream(stream), [self.subject(stream, ">")]
        config = api.StreamConfig(name, subjects=subjects, num_replicas=replicas, **limits)
        await self.patiently(partial(self.js.add_stream, config))

    async def delete(self, stream: str) -> None:
        with contextlib.suppress(NotFoundError):
            await self.patiently(partial(self.js.delete_stream, self.stream(stream)))

    async def each(self, call: Callable[[U], Awaitable[T]], items: Sequence[U]) -> list[T]:
        """A call for each item, a few at a time: thousands at once would time each other out."""
        waiting, done = enumerate(items), dict[int, T]()

        async def lane() -> None:
            for place, item in waiting:
                done[place] = await call(item)

        await together(*(lane() for _ in range(min(LANES, len(items)))))
        return [done[place] for place in range(len(done))]

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """Rides out an election or a reconnect."""
        began = time.monotonic()
        while True:
            try:
                return await call()
            except NotFoundError:
                raise
            except nats.errors.MaxPayloadError:  # The next try is cut to the new limit.
                raise StorageTrouble("NATS has lowered its max_payload.") from None
            except (nats.errors.Error, OSError) as error:
                if isinstance(error, APIError) and error.err_code in _WRONG_LAST_SEQUENCE:
                    raise Conflict from None
                if isinstance(error, APIError) and error.err_code == _NOT_CLUSTERED:
                    raise NotClustered from None
                if time.monotonic() - began > _patience(error):
                    raise StorageTrouble(_explained(error)) from None
                await asyncio.sleep(0.1)

    async def _publish(
        self, stream: str, key: str, data: bytes, headers: dict[str, str]
    ) -> api.PubAck:
        if len(data) > self.room and stream not in BUCKETS:
            parts = [data[start : start + self.room] for start in range(0, len(data), self.room)]
            data = pack(await self.each(partial(self.append, stream, f"part-{key}"), parts))
            headers = headers | {_IN_PARTS: "yes"}
        subject = self.subject(stream, key)
        return await self.patiently(lambda: self.js.publish(subject, data, headers=headers or None))

    async def _get(self, stream: str, **which: Any) -> Record | None:
        try:
            found = await self.patiently(partial(self.js.get_msg, self.stream(stream), **which))
        except NotFoundError as error:
            if error.err_code == _NO_SUCH_STREAM:
                raise StorageTrouble(
                    f"NATS has no cluster named {self.name}. Create it with: deciban cluster init"
                ) from None
            return None
        data, headers = found.data or b"", found.headers or {}
        if _IN_PARTS in headers:
            parts = await self.each(partial(self.at, stream), unpack(data, list[int]))
            data = b"".join(part.data for part in parts)
        stored = found.time.timestamp() if found.time else 0.0
        return Record(found.seq or 0, data, found.subject or "", stored, headers)


def is_full(records: list[Record]) -> bool:
    return len(records) == MOST_RECORDS or sum(len(each.data) for each in records) > MOST_BYTES


def _patience(error: Exception) -> float:
    if not isinstance(error, APIError):
        return PATIENCE
    if "no suitable peers" in (error.description or ""):
        return 70  # Servers that have just started may take 30 s to hear of each other.
    return 0 if error.code == 400 or error.err_code == _NOT_FOR_THE_ACCOUNT else PATIENCE


def _explained(error: Exception) -> str:
    code, description = getattr(error, "err_code", None), getattr(error, "description", None)
    if code == _NOT_FOR_THE_ACCOUNT:
        return "JetStream is not enabled for this NATS account. Enable it, or log in to another."
    if code == _NEEDS_MAX_BYTES:
        return (
            "this NATS account has max_bytes_required, and a cluster's streams have no fixed size. "
            "Turn that off, or log in to another account."
        )
    if isinstance(error, ServiceUnavailableError) and not description:
        return "JetStream is not enabled on this NATS, or is not up. Start nats-server with -js."
    return f"JetStream cannot be used: {description or str(error) or type(error).__name__}."
