"""Small versions of benchmarks/crashes.py."""

import pytest

from deciban.storage.store import Reader
from tests.brokers import packet, pipeline
from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.faults.campaign import OVERRIDES, crash
from tests.programs import Bus, until


def test_killing_the_worker_leaves_the_decisions_of_a_replay(mosquitto, serve, bus):
    worker, throws = serve(*OVERRIDES), campaign.throws_of(100, 1_000)
    campaign.send(mosquitto.url, throws, [crash(worker)] * 10)
    campaign.audit(bus, throws, campaign.export(worker), in_order=True)


def test_killing_the_broker_too_loses_and_doubles_nothing(mosquitto, serve, bus):
    worker, throws = serve(*OVERRIDES), campaign.throws_of(50, 1_000)
    campaign.send(mosquitto.url, throws, [crash(worker), crash(mosquitto)] * 2)
    campaign.audit(bus, throws, campaign.export(worker), in_order=False)


def test_unnumbered_throws_count_once_through_kills(mosquitto, serve, bus):
    assert campaign.unnumbered(mosquitto, serve(), bus, 20_000, kills=10) == 20_000
    bus.metrics(throws=20_000)


@pytest.mark.deep_backlog
@pytest.mark.long
def test_kills_deep_in_a_backlog_of_equal_throws_double_none(mosquitto, serve, started):
    worker = serve()
    worker.stop()
    pipeline(mosquitto, [packet(n, b"deciban/throws/red", b"3") for n in range(300_000)])
    bus = started(Bus(mosquitto.port, "deciban/response/get"))

    def committed():
        with Reader.snapshot(worker.state) as reader:
            return reader.totals().throws

    for depth in (100_000, 200_000):
        worker.spawn()
        until(lambda depth=depth: committed() > depth, 60)
        worker.kill()
    worker.start()
    report = bus.ask("get", die="red")
    assert report["throws"] + report["late"] == 300_000


@pytest.mark.waits
def test_the_cluster_outlives_workers_its_gateway_and_a_server(mosquitto, bus, started, tmp_path):
    nats = started(Nats(tmp_path))
    cluster = started(Cluster(nats.url, tmp_path))
    cluster.output("init", *OVERRIDES, "--partitions=4")
    workers = [cluster.node("worker").start() for _ in range(3)]
    gateway = cluster.node("gateway", "--broker", mosquitto.url).start()
    throws = campaign.throws_of(100, 1_000)
    faults = campaign.cluster_faults(cluster, nats, gateway, workers, freeze=6)
    campaign.send(mosquitto.url, throws, faults)
    campaign.audit(bus, throws, cluster.output("export"), in_order=True)
