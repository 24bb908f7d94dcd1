"""The cluster's throughput, balance and cost per die: python -m benchmarks.cluster"""

import asyncio
import json
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import nats

from benchmarks.backlog import Bench, open_faces, packets, throws, worker_rate
from deciban.cluster.records import partition_of
from deciban.cluster.setup import PARTITIONS
from tests.brokers import packet, pipeline
from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.programs import Bus, until


def cluster_on(bench, *options, workers=3):
    servers = bench.own(Nats(bench.folder)).start()
    cluster = bench.own(Cluster(servers.url, bench.folder))
    cluster.output("init", *options)
    for _ in range(workers):
        cluster.node("worker").start()
    return servers, cluster, cluster.node("gateway", "--broker", bench.mosquitto.url)


def with_questions(made):
    """One `get` for each partition, in place of the last request: each waits for its throws."""
    dice = {partition_of(f"die-{n}", PARTITIONS): f"die-{n}" for n in range(100)}
    asked = (json.dumps({"die": die}).encode() for die in dice.values())
    return [
        *made[:-1],
        *(packet(len(made) + n, b"deciban/request/get", each) for n, each in enumerate(asked)),
    ]


def cluster_rate(made, count):
    with Bench() as bench:
        _, _, gateway = cluster_on(bench, "--model=tub")
        seconds = bench.drain(gateway, with_questions(made), answers=PARTITIONS)
        bench.bus.metrics(throws=count, late=0)
    return count / seconds


def throughput():
    for dice in (1_000, 10_000):
        faces = open_faces(dice, 5_000_000 // dice)
        made = packets(throws(faces, 100))
        pairs = [(cluster_rate(made, faces.size), worker_rate(made, faces.size)) for _ in range(3)]
        ours, single = (statistics.median(column) for column in zip(*pairs, strict=True))
        print(
            f"{dice:,} dice: {ours:,.0f} throws/s, one worker {single:,.0f}: {ours / single:.2f}",
            flush=True,
        )


def balance():
    with Bench() as bench:
        _, cluster, gateway = cluster_on(bench, *campaign.OVERRIDES, workers=2)
        gateway.start()
        before = Counter()

        def add_a_worker():
            cluster.node("worker").start()
            before.update(cluster.status()["workers"])

        campaign.send(bench.mosquitto.url, campaign.throws_of(500, 1_000), [add_a_worker])
        since = Counter(cluster.status()["workers"]) - before
        shares = ", ".join(f"{count / since.total():.1%}" for count in since.values())
        print(f"of {since.total():,} batches after a third worker joined: {shares}", flush=True)


def cost(dice=100_000):
    def resident(servers):
        statuses = (
            Path(f"/proc/{s.process.pid}/status").read_text() for s in servers.servers.values()
        )
        return statistics.mean(1024 * int(text.split("VmRSS:")[1].split()[0]) for text in statuses)

    async def stored(url):
        client = await nats.connect(url.split(","))
        sizes = [
            (await client.jetstream().stream_info(name)).state.bytes
            for name in ("KV_deciban_dice", "deciban_results")
        ]
        await client.close()
        return sizes

    with Bench() as bench:
        servers, _, gateway = cluster_on(bench, "--model=d6")
        gateway.start()
        bus, empty = bench.own(Bus(bench.mosquitto.port, "deciban/metrics")), resident(servers)
        faces, began = open_faces(dice, 2), time.monotonic()
        for turn in (1, 2):  # A die has its full size from its second batch on.
            messages = list(throws(faces, numbered=True))[(turn - 1) * dice : turn * dice]
            pipeline(bench.mosquitto, packets(messages))
            until(lambda n=turn * dice: bus.metrics()["throws"] == n, 900)
        rate = 2 * dice / (time.monotonic() - began)
        bucket, results = asyncio.run(stored(servers.url))
        print(
            f"{dice:,} d6 dice, on each server: {bucket / dice:,.0f} B a die on disk, "
            f"{(resident(servers) - empty) / dice:,.0f} B in memory, "
            f"{results / faces.size:,.0f} B of results a one-throw message; "
            f"{rate:,.0f} dice touched a second"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, balance, cost)}
    for name in sys.argv[1:] or parts:
        parts[name]()
