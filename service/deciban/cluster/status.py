"""How a cluster is doing."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from deciban.cluster.calls import roll_call
from deciban.cluster.setup import Setup
from deciban.cluster.spread import servers_of
from deciban.cluster.worker import leases
from deciban.present.terminal import table


class Partition(msgspec.Struct):
    partition: int
    backlog: int
    """Batches that wait, or are being worked on."""
    dice: int
    throws: int
    worker: str | None


class Status(msgspec.Struct):
    log: str
    models: list[str]
    replicas: int
    leader: str | None
    """The server that leads the log of partition 0."""
    servers: dict[str, int]
    """The bytes that each holds of the partitions."""
    partitions: list[Partition]
    workers: dict[str, int]
    """The batches that each of the latest workers has finished."""
    gateways: dict[str, list[str]]
    running: list[str]
    """The workers and gateways that answer now."""
    set_aside: int

    def lines(self) -> Iterator[str]:
        rows = [
            [
                *(f"{n:,}" for n in (each.partition, each.backlog, each.dice, each.throws)),
                each.worker or "none",
            ]
            for each in self.partitions
        ]
        yield from [f"Models: {', '.join(self.models)}. Replicas: {self.replicas}.", ""]
        yield from [*table([Partition.__struct_fields__, *rows], "rrrrl"), ""]
        for name, size in self.servers.items():
            yield f"Server {name} holds {size / 1e6:,.1f} MB."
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
    holders = {number: name for name, held in (await leases(setup)).items() for number in held}
    partitions, workers, servers = [], Counter[str](), Counter[str]()
    for number in setup.partitions:
        ledger = (await setup.head(number))[1].ledger
        backlog = await streams.count(f"log{number}", "batch.*", ledger.through)
        throws = ledger.totals.throws
        partitions.append(Partition(number, backlog, ledger.dice, throws, holders.get(number)))
        workers.update(ledger.workers)
    infos = await streams.each(streams.info, setup.own_streams)
    for info in infos:
        servers.update(dict.fromkeys(servers_of(info), info.state.bytes))
    return Status(
        log=terms.log,
        models=[(await setup.model(digest)).name for digest in terms.served if digest],
        replicas=terms.replicas,
        leader=infos[0].cluster.leader if infos[0].cluster else None,
        servers=dict(sorted(servers.items())),
        partitions=partitions,
        workers=dict(workers),
        gateways={stored.name: stored.wanted for stored in await setup.gateways()},
        running=[*await roll_call(streams, "gateway"), *await roll_call(streams, "worker")],
        set_aside=len([1 async for each in streams.all("aside", "*") if each.key.isdigit()]),
    )
