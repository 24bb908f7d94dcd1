import asyncio
import contextlib

import nats as nats_py

from deciban.cluster.streams import Conflict, Streams


async def test_of_two_writers_who_swap_at_once_one_wins(cluster, nats):
    cluster.output("init", "--model=tub", "--partitions=1")
    async with contextlib.AsyncExitStack() as stack:
        urls, name = nats.url.split(","), cluster.options[3]
        clients = [await stack.enter_async_context(await nats_py.connect(url)) for url in urls[:2]]
        one, other = (Streams(client, name) for client in clients)
        for stream in ("config", "history"):
            last = 0
            for turn in range(50):
                lost, last = sorted(
                    await asyncio.gather(
                        one.swap(stream, "raced", b"one %d" % turn, after=last),
                        other.swap(stream, "raced", b"other %d" % turn, after=last),
                        return_exceptions=True,
                    ),
                    key=lambda result: isinstance(result, int),
                )
                assert isinstance(lost, Conflict)
