"""Prints each decision once: `python examples/consumer.py [HOST [PORT]]`."""

import asyncio
import sys

from deciban import Consumer, Report


async def main(host="localhost", port="1883"):
    async with Consumer(f"mqtt://{host}:{port}") as events:
        async for event in events:
            if isinstance(event, Report):
                print(f"{event.die!r} is {event.verdict} ({event.throws} throws)", flush=True)


asyncio.run(main(*sys.argv[1:]))
