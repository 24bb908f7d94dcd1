"""What members say to each other without storing it. No throw's fate depends on any of it."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable

import nats.errors
from nats.aio.msg import Msg

from deciban.cluster.streams import Streams, is_full
from deciban.storage.log import Record

LISTEN = 0.3
_TO_COME = "Deciban-To-Come"


@contextlib.asynccontextmanager
async def answering(
    streams: Streams, topic: str, answer: Callable[[bytes], Awaitable[bytes | None]]
) -> AsyncIterator[None]:
    """An answer may be of any size. With None, the call is left to others."""

    async def reply(call: Msg) -> None:
        data, room = await answer(call.data) or b"", streams.room
        for start in range(0, len(data), room):
            headers = {_TO_COME: str(max(0, len(data) - start - room))}
            await streams.client.publish(call.reply, data[start : start + room], headers=headers)

    subject = f"{streams.name}.{topic}"
    subscription = await streams.client.subscribe(subject, cb=reply)
    try:
        yield
    finally:
        with contextlib.suppress(nats.errors.Error):
            await subscription.unsubscribe()


async def _answers(
    streams: Streams, topic: str, data: bytes, seconds: float
) -> AsyncGenerator[Msg]:
    inbox = await streams.client.subscribe(streams.client.new_inbox())
    try:
        with contextlib.suppress(TimeoutError):
            await streams.client.publish(f"{streams.name}.{topic}", data, reply=inbox.subject)
            while (answer := await inbox.next_msg(seconds)).data:  # Or else nobody listens.
                yield answer
    finally:
        await inbox.unsubscribe()


async def call(streams: Streams, topic: str, data: bytes, seconds: float) -> bytes | None:
    """The answer, if it comes whole and in time."""
    parts, to_come = list[bytes](), None
    async with contextlib.aclosing(_answers(streams, topic, data, seconds)) as answers:
        async for answer in answers:
            left = int((answer.headers or {})[_TO_COME])
            if to_come not in (None, left + len(answer.data)):
                break
            parts.append(answer.data)
            if not (to_come := left):
                return b"".join(parts)
    return None


def attending(
    streams: Streams, role: str, name: str
) -> contextlib.AbstractAsyncContextManager[None]:
    async def answer(_: bytes) -> bytes:
        return name.encode()

    return answering(streams, f"present.{role}", answer)


async def roll_call(streams: Streams, role: str) -> list[str]:
    answers = _answers(streams, f"present.{role}", b"", LISTEN)
    return sorted([answer.data.decode() async for answer in answers])


async def ring(streams: Streams, stream: str, key: str) -> None:
    """Wakes whoever follows a key."""
    bell = f"{streams.name}.bell.{stream}.{key}"
    await streams.patiently(lambda: streams.client.publish(bell))


async def follow(
    streams: Streams,
    stream: str,
    key: str,
    after: int,
    take: Callable[[list[Record]], Awaitable[None]],
) -> None:
    """Gives `take` a key's records, for ever, and those that have piled up together."""
    rung = asyncio.Event()

    async def hear(_: bytes) -> None:
        rung.set()

    async with answering(streams, f"bell.{stream}.{key}", hear):
        while True:
            rung.clear()
            if records := await streams.read(stream, key, after):
                await take(records)
                after = records[-1].seq
            if not is_full(records):
                with contextlib.suppress(TimeoutError):  # A bell can be lost.
                    async with asyncio.timeout(1):
                        await rung.wait()
