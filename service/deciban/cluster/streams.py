"""The few things that we ask of JetStream, each safe to try again."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.js.api import PubAck
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from deciban.errors import StorageTrouble
from deciban.tasks import together

T = TypeVar("T")
U = TypeVar("U")

Stream = Literal["batches", "results", "kept", "events", "packets", "aside", "dice", "config"]
BUCKETS = ("dice", "config")

TIMEOUT, PATIENCE = 2.0, 20.0
LANES, BULK_JOBS = 32, 8
_WRONG_LAST_SEQUENCE = (10071, 10164)
_NO_SUCH_STREAM, _NOT_CLUSTERED = 10059, 10074
_NOT_FOR_THE_ACCOUNT, _NEEDS_MAX_BYTES = 10039, 10113


class Conflict(Exception):
    """Someone else wrote first."""


class NotClustered(Exception):
    """A lone server was asked for replicas."""


@dataclass
class Record:
    seq: int
    data: bytes
    subject: str = ""
    time: float = 0.0
    """When it was stored."""


class Streams:
    """One cluster's streams and key-value buckets. A bucket is a stream with one message a key."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name = client, name
        self.js = client.jetstream(timeout=TIMEOUT)
        self._bulk_jobs = asyncio.Semaphore(BULK_JOBS)

    def stream(self, stream: Stream) -> str:
        return f"{'KV_' * (stream in BUCKETS)}{self.name}_{stream}"

    def subject(self, stream: Stream, key: object) -> str:
        return (
            f"$KV.{self.name}_{stream}.{key}"
            if stream in BUCKETS
            else f"{self.name}.{stream}.{key}"
        )

    @property
    def bell(self) -> str:
        """Under this plain subject, each partition announces the batch that it has finished."""
        return f"{self.name}.bell"

    async def append(
        self, stream: Stream, key: object, data: bytes, *, once: str | None = None
    ) -> int:
        """Store a message, and give its sequence. One with the same `once` is not stored again."""
        return (await self._publish(stream, key, data, {"Nats-Msg-Id": once} if once else {})).seq

    async def swap(self, stream: Stream, key: object, data: bytes, *, after: int) -> int:
        """Store a message, if the key's last one is still `after` (0 for none)."""
        headers = {"Nats-Expected-Last-Subject-Sequence": str(after)}
        # NATS 2.9 lets two writers through if they come at once, but never one id twice. The
        # dice need none: all who race for a die's key write the same.
        if after and stream != "dice":
            headers["Nats-Msg-Id"] = f"{key}@{after}"
        with contextlib.suppress(Conflict):
            if not (ack := await self._publish(stream, key, data, headers)).duplicate:
                return ack.seq
        # Our own first try may have landed, or another worker's identical one.
        if (last := await self.last(stream, key)) and last.data == data:
            return last.seq
        raise Conflict

    async def last(
        self, stream: Stream, key: object, *, any_replica: bool = False
    ) -> Record | None:
        """A key's last message. A replica answers faster than the leader, but may be behind."""
        return await self._get(stream, subject=self.subject(stream, key), direct=any_replica)

    async def following(self, stream: Stream, key: object, after: int) -> Record | None:
        """The first message of a key, or of a wildcard, past a sequence."""
        return await self._get(stream, seq=after + 1, subject=self.subject(stream, key), next=True)

    async def all(self, stream: Stream, key: object) -> list[Record]:
        records: list[Record] = []
        while found := await self.following(stream, key, records[-1].seq if records else 0):
            records.append(found)
        return records

    async def read(self, stream: Stream, after: int, limit: int) -> list[Record]:
        """Up to `limit` consecutive messages past a sequence."""
        records = await self.at(stream, range(after + 1, after + 1 + limit))
        return [each for each in records[: [*records, None].index(None)] if each]

    async def at(self, stream: Stream, sequences: Sequence[int]) -> list[Record | None]:
        return await self.each(partial(self._get, stream), sequences)

    async def length(self, stream: Stream) -> int:
        """The sequence of the stream's last message."""
        return (await self.span(stream))[1]

    async def span(self, stream: Stream) -> tuple[int, int]:
        """The sequences of the stream's first and last messages."""
        info = await self.patiently(lambda: self.js.stream_info(self.stream(stream)))
        return max(info.state.first_seq, 1), info.state.last_seq

    async def keys(self, stream: Stream) -> set[str]:
        """Those that have messages."""
        name, every = self.stream(stream), self.subject(stream, "*")
        info = await self.patiently(lambda: self.js.stream_info(name, subjects_filter=every))
        return {subject.rpartition(".")[2] for subject in info.state.subjects or ()}

    async def last_before(self, stream: Stream, time: float) -> int:
        """The sequence up to which the stream's messages were stored before a time."""
        low, high = await self.span(stream)
        while low <= high:
            middle = (low + high) // 2
            record = await self.following(stream, ">", middle - 1)
            low, high = (middle + 1, high) if record and record.time < time else (low, middle - 1)
        return high

    async def purge(
        self, stream: Stream, key: object = None, *, through: int | None = None
    ) -> None:
        """Remove the messages of a key, a wildcard or the whole stream, up to a sequence."""
        if through != 0:  # The server would take that for all of them.
            subject = None if key is None else self.subject(stream, key)
            end = through and through + 1
            await self.patiently(partial(self.js.purge_stream, self.stream(stream), end, subject))

    async def exists(self, stream: Stream) -> bool:
        try:
            return await self.length(stream) >= 0
        except NotFoundError:
            return False

    async def each(self, call: Callable[[U], Awaitable[T]], items: Sequence[U]) -> list[T]:
        """A call for each item, a few at a time: thousands at once would time each other out."""
        waiting, done = enumerate(items), dict[int, T]()

        async def lane() -> None:
            for place, item in waiting:
                done[place] = await call(item)

        async with self._bulk_jobs:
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
        self, stream: Stream, key: object, data: bytes, headers: dict[str, str]
    ) -> PubAck:
        subject = self.subject(stream, key)
        return await self.patiently(lambda: self.js.publish(subject, data, headers=headers or None))

    async def _get(
        self,
        stream: Stream,
        seq: int | None = None,
        subject: str | None = None,
        direct: bool = False,
        next: bool = False,
    ) -> Record | None:
        try:
            found = await self.patiently(
                lambda: self.js.get_msg(self.stream(stream), seq, subject, direct, next)
            )
        except NotFoundError as error:
            if error.err_code == _NO_SUCH_STREAM:
                raise StorageTrouble(
                    f"NATS has no cluster named {self.name}. Create it with: deciban cluster init"
                ) from None
            return None
        stored = found.time.timestamp() if found.time else 0.0
        return Record(found.seq or 0, found.data or b"", found.subject or "", stored)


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
