"""Who is running now. It is for people and for guards; no throw's fate depends on it."""

import asyncio

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from deciban.cluster.streams import Streams

LISTEN = 0.3


async def attend(streams: Streams, role: str, name: str) -> Subscription:
    """Answer roll calls from now on."""

    async def answer(call: Msg) -> None:
        await call.respond(name.encode())

    return await streams.client.subscribe(f"{streams.name}.present.{role}", cb=answer)


async def roll_call(streams: Streams, role: str) -> list[str]:
    names = []

    async def note(answer: Msg) -> None:
        if answer.data:
            names.append(answer.data.decode())

    client, inbox = streams.client, streams.client.new_inbox()
    listening = await client.subscribe(inbox, cb=note)
    await client.publish(f"{streams.name}.present.{role}", reply=inbox)
    await asyncio.sleep(LISTEN)
    await listening.unsubscribe()
    return sorted(names)
