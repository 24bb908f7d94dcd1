"""How a cluster is doing."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import msgspec

from deciban.cluster.presence import roll_call
from deciban.cluster.setup import Setup
from deciban.present.terminal import table


class Partition(msgspec.Struct):
    partition: int
    backlog: int
    """Batches that wait, or are being worked on."""
    dice: int
    throws: int


class Status(msgspec.Struct):
    log: str
    models: list[str]
    replicas: int
    leader: str | None
    """The server that leads the bucket of dice."""
    partitions: list[Partition]
    workers: dict[str, int]
    """The batches that each of the latest workers has finished."""
    gateways: dict[str, list[str]]
    running: list[str]
    """The workers and gateways that answer now."""
    set_aside: int

    def lines(self) -> Iterator[str]:
        rows = [[f"{n:,}" for n in msgspec.structs.astuple(each)] for each in self.partitions]
        yield from [f"Models: {', '.join(self.models)}. Replicas: {self.replicas}.", ""]
        yield from [*table([Partition.__struct_fields__, *rows], "rrrr"), ""]
        states = dict.fromkeys(self.running, "running")
        for name, topics in self.gateways.items():
            taken = ", ".join(topics) or "no throws"
            yield f"Gateway {name} ({states.pop(name, 'stopped')}) takes {taken}."
        for name, batches in (dict.fromkeys(states, 0) | self.workers).items():
            yield f"Worker {name} ({states.get(name, 'stopped')}): {batches:,} batches."
        if not states:
            yield "No worker is running. Start one with: deciban cluster worker"
        yield f"Batches set aside: {self.set_aside:,}."


async def status(setup: Setup) -> Status:
    streams, terms = setup.streams, setup.terms
    partitions, workers = [], Counter[str]()
    for number in range(terms.partitions):
        queue = await streams.patiently(
            partial(streams.js.consumer_info, streams.stream("batches"), f"p{number}")
        )
        ledger = (await setup.last_page(number))[1].ledger
        backlog = (queue.num_pending or 0) + (queue.num_ack_pending or 0)
        partitions.append(Partition(number, backlog, ledger.dice, ledger.totals.throws))
        workers.update(ledger.workers)
    bucket = await streams.patiently(partial(streams.js.stream_info, streams.stream("dice")))
    return Status(
        log=terms.log,
        models=[(await setup.model(digest)).name for digest in terms.served if digest],
        replicas=terms.replicas,
        leader=bucket.cluster.leader if bucket.cluster else None,
        partitions=partitions,
        workers=dict(workers),
        gateways={stored.name: stored.wanted for stored in await setup.gateways()},
        running=[*await roll_call(streams, "gateway"), *await roll_call(streams, "worker")],
        set_aside=await streams.length("aside"),
    )
