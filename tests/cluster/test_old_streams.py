"""A released cluster, stopped at its worst, moves to the new streams however often that fails."""

import asyncio
import itertools
import secrets
import sys

from deciban.cluster.layout import open_cluster
from deciban.cluster.servers import Servers
from deciban.cluster.streams import Streams
from tests.cluster_programs import Cluster
from tests.faults import campaign
from tests.programs import Process

DIES_BEFORE_ITS_RESULT = """
import os, runpy
from deciban.cluster import results
results.write = lambda *_: os._exit(0)
runpy.run_module("deciban", run_name="__main__")
"""


class CutShort(Exception):
    pass


async def upgrade_by_fits_and_starts(url, name, monkeypatch):
    """Each try gets one write further. Returns how many it took."""
    publish = Streams._publish
    async with Servers.at(url, name).connect(wait=False) as streams:
        for tries in range(1, 200):
            writes = itertools.count(1)

            async def failing(*arguments, tries=tries, writes=writes):
                stored = await publish(*arguments)
                if next(writes) == tries:
                    raise CutShort
                return stored

            monkeypatch.setattr(Streams, "_publish", failing)
            try:
                await open_cluster(streams)
                return tries
            except CutShort:  # Its lease would run out in three seconds.
                await streams.drop("leases", await streams.last_seq("leases"))
    raise AssertionError("it never finishes")


def test_an_unfinished_batch_counts_once_and_keeps_its_ids(
    released, lone_nats, mosquitto, bus, started, tmp_path, monkeypatch
):
    monkeypatch.setattr("deciban.cluster.calls.LISTEN", 0.01)
    cluster = started(Cluster(lone_nats.url, tmp_path, name := secrets.token_hex(4)))
    cluster.environment = released
    cluster.output("init", "--model=tub", "--partitions=2")
    worker = cluster.node("worker").start()
    gateway = cluster.node("gateway", "--broker", mosquitto.url).start()
    bus.throw("done", 1, 1, 1, 1)
    bus.throw("red", *[6] * 10)
    bus.metrics(throws=14)
    worker.stop()
    bus.throw("red", *[6] * 5)
    bus.ask("history")
    command = [sys.executable, "-c", DIES_BEFORE_ITS_RESULT, "cluster", "worker", *cluster.options]
    assert Process(command, tmp_path / "dying.log", env=released).spawn().process.wait(60) == 0
    numbered = bus.history()
    assert [each["die"] for each in numbered] == ["done", "red"]
    bus.throw("red", 6)
    bus.ask("history")
    gateway.stop()

    assert asyncio.run(upgrade_by_fits_and_starts(lone_nats.url, name, monkeypatch)) > 10
    assert "Upgrade deciban" in cluster.run("status").stderr
    cluster.environment = None
    cluster.node("worker").spawn()
    cluster.node("gateway", "--broker", mosquitto.url).start()
    report = bus.ask("get", die="red")
    assert (report["throws"], report["late"]) == (14, 2)
    assert [each["id"] for each in bus.history()] == [each["id"] for each in numbered]
    assert bus.heard("decisions/red", 1)[0]["id"] == numbered[1]["id"]
    bus.metrics(throws=20, dice=2, open=0, accepted=1, rejected=1, losses=0)
    replayed = campaign.replayed(cluster.output("export"))
    assert campaign.decisions(replayed) == campaign.decisions(numbered)
