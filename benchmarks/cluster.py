"""The cluster's speed, room, takeovers and cost per die: python -m benchmarks.cluster"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks.backlog import Bench, open_faces, packets, throws, worker_rate
from deciban.cluster.layout import PARTITIONS
from deciban.cluster.records import partition_of
from tests.brokers import packet, pipeline
from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.programs import Bus


def cluster_on(bench, *options, workers=3, servers=3, up=None):
    nats = bench.own(Nats(bench.folder, servers)).start(0, up)
    cluster = bench.own(Cluster(nats.url, bench.folder))
    cluster.output("init", *options)
    for _ in range(workers):
        cluster.node("worker").start()
    cluster.shares(workers)
    return nats, cluster, cluster.node("gateway", "--broker", bench.mosquitto.url)


def fill(bench, dice, turns=1):
    """A numbered throw for each die, so many times."""
    bus, faces = bench.own(Bus(bench.mosquitto.port, "deciban/metrics")), open_faces(dice, turns)
    pipeline(bench.mosquitto, packets(throws(faces, numbered=True)))
    bus.metrics(600, throws=faces.size)


def usage(program):
    """Its seconds of processor time, and its bytes of memory."""
    fields = Path(f"/proc/{program.process.pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")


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
        nats, cluster, gateway = cluster_on(bench, "--model=tub")
        parts = {"a server": list(nats.servers.values()), "the workers": cluster.nodes[:3]}
        before = {name: sum(usage(each)[0] for each in part) for name, part in parts.items()}
        seconds = bench.drain(gateway, with_questions(made), answers=PARTITIONS)
        bench.bus.metrics(throws=count, late=0)
        spent = {
            name: sum(usage(e)[0] for e in part) - before[name] for name, part in parts.items()
        }
        spent |= {"a server": spent["a server"] / 3, "the gateway": usage(gateway)[0]}
    costs = (f"{name} {1e6 * each / len(made):.1f}" for name, each in spent.items())
    print("  microseconds a message:", ", ".join(costs))
    return count / seconds


def throughput():
    for dice, each, batch in ((100_000, 4, 1), (10_000, 1_000, 100), (1_000, 10_000, 100)):
        faces = open_faces(dice, each)
        made = packets(throws(faces, batch))
        pairs = [(cluster_rate(made, faces.size), worker_rate(made, faces.size)) for _ in range(3)]
        ours, single = (statistics.median(column) for column in zip(*pairs, strict=True))
        print(
            f"{batch} a message, {dice:,} dice: {ours:,.0f} throws/s, "
            f"one worker {single:,.0f}: {ours / single:.2f}",
            flush=True,
        )


def show_shares(cluster, when):
    servers = cluster.status()["servers"]
    held = [sum(each["dice"] for each in share) for share in cluster.shares(3).values()]
    print(
        f"{when}: the fullest of {len(servers)} servers has "
        f"{3 * max(servers.values()) / sum(servers.values()):.2f} of the data, "
        f"and the fullest worker {max(held) / sum(held):.2f} of the dice",
        flush=True,
    )


def room():
    with Bench() as bench:
        _, cluster, gateway = cluster_on(bench, "--model=d6", "--partitions=20", servers=5)
        gateway.start()
        fill(bench, 100_000)
        show_shares(cluster, "five servers from the start")


def growth():
    """Two servers join three, while throws come."""
    with Bench() as bench:
        options = *campaign.OVERRIDES, "--partitions=10"
        nats, cluster, gateway = cluster_on(bench, *options, servers=5, up=3)
        gateway.start()
        heard = [f"deciban/{each}/#" for each in ("decisions", "metrics", "response")]
        bus, sent = bench.own(Bus(bench.mosquitto.port, heard)), campaign.throws_of(1_000, 1_000)

        def add_servers():
            show_shares(cluster, "three servers")
            nats.join(3)
            nats.join(4)
            cluster.output("spread")

        wait = campaign.send(bench.mosquitto.url, sent, [add_servers])
        campaign.audit(bus, sent, cluster.output("export"), in_order=True)
        show_shares(cluster, "after two have joined")
        print(f"every check holds; the slowest receipt took {wait:.1f} s")


def takeover(each=100_000):
    with Bench() as bench:
        _, cluster, gateway = cluster_on(bench, "--model=d6")
        gateway.start()
        fill(bench, each * PARTITIONS, turns=2)
        name, share = max(cluster.shares(3).items(), key=lambda item: len(item[1]))
        dice = {partition_of(f"die-{n}", PARTITIONS): f"die-{n}" for n in range(100)}
        bus = bench.own(Bus(bench.mosquitto.port, "deciban/response/get"))
        next(node for node in cluster.nodes[:3] if node.name == name).kill()
        began = time.monotonic()
        for partition in share:
            bus.publish("deciban/throws", {"die": dice[partition["partition"]], "face": 1})
            bus.publish("deciban/request/get", {"die": dice[partition["partition"]]})
        replies = bus.heard("response/get", len(share), timeout=120)
        assert all(reply["throws"] == 3 for reply in replies)
        print(f"{len(share)} partitions of {each:,} dice: back in {time.monotonic() - began:.1f} s")


def cost(dice=200_000):
    with Bench() as bench:
        nats, cluster, gateway = cluster_on(bench, "--model=d6")
        gateway.start()
        parts = list(nats.servers.values()), cluster.nodes[:3]
        empty = [sum(usage(each)[1] for each in part) for part in parts]
        fill(bench, dice, turns=6)
        time.sleep(15)  # Until NATS has let go of its caches.
        servers, workers = (
            (sum(usage(each)[1] for each in part) - before) / dice
            for part, before in zip(parts, empty, strict=True)
        )
        stored = max(cluster.status()["servers"].values()) / dice
        print(
            f"a d6 die of six numbered throws: {workers:,.0f} B of a worker's memory; on each "
            f"replica, {stored:,.0f} B on disk and {servers / 3:,.0f} B of memory"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, room, growth, takeover, cost)}
    for name in sys.argv[1:] or parts:
        parts[name]()
