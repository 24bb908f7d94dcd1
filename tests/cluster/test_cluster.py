"""What only a cluster does. tests/contract/ holds it to the single worker's contract."""

import asyncio
import json
import os
import subprocess

import nats as nats_py
import pytest
import trustme

from deciban.storage.store import Reader
from tests.brokers import packet, pipeline
from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.programs import Bus, caught_up, until


def test_init_is_safe_to_repeat_and_a_backlog_waits_for_a_worker(cluster, broker, bus):
    assert "cluster init" in cluster.run("worker").stderr
    first = cluster.output("init", "--model=tub", "--partitions=2")
    cluster.node("gateway", "--broker", broker.url).start()
    bus.throw("red", *[6] * 14)
    log = bus.ask("ping")["log"]
    assert cluster.output("init", "--model=tub") == first
    for change in (["--model=d6"], ["--model=tub", "--partitions=3"]):
        assert cluster.run("init", *change).returncode == 2
    status = cluster.status()
    assert (status["log"], status["replicas"]) == (log, 3)
    assert sorted(each["backlog"] for each in status["partitions"]) == [0, 1]
    assert "No worker is running" in cluster.output("status")
    cluster.node("worker").start()
    assert bus.heard("decisions/red", 1)[0]["verdict"] == "loaded"
    assert "(running): 1 batch" in cluster.output("status")


def test_a_batch_that_cannot_be_processed_is_set_aside(cluster, nats, broker, bus):
    async def poison():
        client = await nats_py.connect(nats.url.split(","))
        await client.jetstream().publish(f"{cluster.options[3]}.log0.batch.main", b"\xc1 nonsense")
        await client.close()

    cluster.output("init", "--model=tub", "--partitions=1")
    asyncio.run(poison())
    cluster.node("gateway", "--broker", broker.url).start()
    cluster.node("worker").start()
    bus.throw("red", 6)
    bus.metrics(throws=1)
    assert "set aside" in bus.heard("errors", 1)[0]["reason"]
    assert cluster.status()["set_aside"] == 1


def test_a_single_workers_state_moves_in_with_its_open_rounds(mosquitto, cluster, serve, bus):
    worker = serve()
    bus.throw("done", 1, 1, 1, 1)
    bus.throw("open", *[6] * 10, source="s", seq=1)
    bus.throw("twenty", 20, model="d20")
    bus.ask("reset", die="twenty", transaction="t")
    cluster.output("init", "--model=tub", "--partitions=2")
    assert "another worker is using" in cluster.run("import", worker.state).stderr
    worker.stop()
    bus.throw("open", *[6] * 5, source="s", seq=10)  # The broker keeps these meanwhile.
    assert "Moved 3 dice" in cluster.output("import", worker.state)

    cluster.node("worker").spawn()
    cluster.node("gateway", "--broker", mosquitto.url).start()
    bus.metrics(throws=19, duplicates=1, dice=3, open=1)
    assert bus.ask("reset", die="twenty", transaction="t")["round"] == 2
    history = bus.history()
    assert [(each["number"], each["throws"]) for each in history] == [(1, 4), (2, 14)]
    assert history[0]["log"] == history[1]["log"]
    assert campaign.decisions(campaign.replayed(cluster.output("export"))) == campaign.decisions(
        history
    )
    assert "has been used" in cluster.run("import", worker.state).stderr


def test_gateways_share_the_input_by_topic(mosquitto, cluster, bus):
    def gateway(name, topic):
        return "--broker", mosquitto.url, f"--name={name}", f"--topic=deciban/throws/{topic}"

    cluster.output("init", "--model=tub", "--partitions=2")
    cluster.node("worker").spawn()
    cluster.node("gateway", *gateway("main", "red")).start()
    east = cluster.node("gateway", *gateway("east", "blue")).start()
    assert "which the gateway" in cluster.run("gateway", *gateway("west", "+")).stderr
    east.kill()
    for die in ("red", "blue"):
        bus.publish(f"deciban/throws/{die}", [6] * 14)
    bus.metrics(throws=14)
    east.start()
    bus.metrics(throws=28)
    assert [each["die"] for each in bus.heard("decisions/#", 2)] == ["red", "blue"]
    assert bus.raw("deciban/status") == [b"online"]
    assert "is running" in cluster.run("retire", "east").stderr
    assert "another gateway" in cluster.run("gateway", *gateway("east", "blue")).stderr
    east.stop()
    cluster.output("retire", "east")
    cluster.node("gateway", *gateway("west", "blue")).start()


def test_a_narrowed_gateway_still_takes_what_was_queued_for_it(mosquitto, cluster, bus):
    cluster.output("init", "--model=tub", "--partitions=1")
    cluster.node("worker").spawn()
    cluster.node("gateway", "--broker", mosquitto.url).start().stop()
    bus.publish("deciban/throws/red", [6, 6])
    cluster.node("gateway", "--broker", mosquitto.url, "--topic=deciban/throws").start()
    bus.publish("deciban/throws/red", 6)
    assert bus.ask("get", die="red")["throws"] == 2


def test_a_gateway_is_offline_while_nats_is(mosquitto, bus, started, tmp_path):
    nats = started(Nats(tmp_path, 1))
    cluster = started(Cluster(nats.url, tmp_path))
    cluster.output("init", "--model=tub", "--partitions=1")
    cluster.node("worker").start()
    cluster.node("gateway", "--broker", mosquitto.url).start()
    until(lambda: b"online" in bus.raw("deciban/status"))
    nats.kill()
    until(lambda: bus.raw("deciban/status")[-1] == b"offline", timeout=15)
    bus.throw("red", *[6] * 14)
    nats.start()
    assert bus.heard("decisions/red", 1)[0]["throws"] == 14


def test_unnumbered_throws_count_once_through_kills_of_the_gateway(mosquitto, cluster, bus):
    cluster.output("init", "--model=tub", "--partitions=4")
    cluster.node("worker").spawn()
    gateway = cluster.node("gateway", "--broker", mosquitto.url).start()
    line = json.dumps([{"die": die, "face": 3} for die in "abcdefgh"]).encode() + b"\n"
    publish = mosquitto.client("mosquitto_pub", "-q", 1, "-t", "deciban/throws", "-l")
    for _ in range(5):
        heard = len(bus.messages)
        with subprocess.Popen(publish, stdin=subprocess.PIPE) as publisher:
            publisher.stdin.write(line * 300)
            publisher.stdin.close()
            until(lambda heard=heard: len(bus.messages) > heard + 50)
            gateway.kill()
        gateway.start()
    reports = [bus.ask("get", die=die) for die in "abcdefgh"]
    assert [each["throws"] + each["late"] for each in reports] == [1_500] * 8


def test_nothing_exceeds_a_small_payload_limit(started, broker, bus, tmp_path):
    cluster = started(Cluster(started(Nats(tmp_path, 1, "max_payload: 32768")).url, tmp_path))
    cluster.output("init", "--model=tub", "--repeat")
    cluster.node("worker").spawn()
    cluster.node("gateway", "--broker", broker.url).start()
    bus.throw("lots", *[1] * 2_000, source="s", seq=1)
    bus.throw("many", *[6] * 14, *[2] * 30_000, model="d20", source="s", seq=1)
    bus.metrics(throws=32_014, rejected=500, missing=0)
    assert [each["round"] for each in bus.heard("decisions/lots", 500)] == list(range(1, 501))
    assert cluster.status()["set_aside"] == 0


@pytest.mark.parametrize("secure", [False, True])
def test_credentials_and_tls_are_checked(started, tmp_path, monkeypatch, secure):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "pem"
    )
    tls = f'tls {{ cert_file: "{pem}", key_file: "{pem}", ca_file: "{ca}", verify: true }}'
    login = 'authorization { user: rig, password: "s3cret" }'
    port = started(Nats(tmp_path, 1, f"{login}\n{tls * secure}")).ports[0]
    proof = ["--nats-ca-file", ca, "--nats-cert-file", pem]
    monkeypatch.setitem(os.environ, "DECIBAN_NATS_PASSWORD", "s3cret")

    def init(login, *options):
        done = Cluster(f"tls://{login}@127.0.0.1:{port}", tmp_path).run(
            "init", "--model=tub", *options
        )
        assert "s3cret" not in done.stderr
        return done.stderr

    if not secure:
        assert "does not offer TLS" in init("rig", *proof)
        return
    assert "is not trusted" in init("rig")
    assert "refused the login" in init("rig:s3cret-not", *proof)
    assert init("rig", *proof) == ""


def test_an_import_after_a_kill_of_a_busy_worker_counts_nothing_twice(mosquitto, cluster, serve):
    cluster.output("init", "--model=tub", "--partitions=2")
    (worker := serve()).stop()
    topics = [b"deciban/throws/%d" % die for die in range(4)]
    pipeline(mosquitto, [packet(n, topics[n % 4], b"3") for n in range(60_000)])

    def committed():
        with Reader.snapshot(worker.state) as reader:
            return reader.totals().throws

    worker.spawn()
    until(lambda: committed() > 20_000)
    worker.kill()
    cluster.output("import", worker.state)
    cluster.node("worker").spawn()
    caught_up(cluster.node("gateway", "--broker", mosquitto.url).start())
    bus = Bus(mosquitto.port, ["deciban/response/get", "deciban/metrics"])
    reports = [bus.ask("get", die=die) for die in range(4)]
    assert [each["throws"] + each["late"] for each in reports] == [15_000] * 4
    bus.metrics(throws=60_000, losses=0, uncertain=0)
    bus.kill()


def test_a_retired_gateways_queue_counts_once_whoever_comes_after(mosquitto, cluster, bus):
    def gateway(name, *topics):
        taken = [f"--topic=deciban/throws/{topic}" for topic in topics]
        return cluster.node("gateway", "--broker", mosquitto.url, f"--name={name}", *taken).start()

    cluster.output("init", "--model=tub", "--partitions=1")
    cluster.node("worker").spawn()
    gateway("east", "blue").stop()
    bus.publish("deciban/throws/blue", 3)
    cluster.output("retire", "east")
    main = gateway("main", "blue")
    bus.publish("deciban/throws/blue", [3] * 30)
    bus.metrics(throws=31)
    main.stop()
    gateway("main", "red")
    caught_up(gateway("east", "blue"))
    assert bus.ask("get", die="blue")["throws"] == 31
    bus.metrics(throws=31, losses=0)


def test_init_through_one_of_three_servers_that_advertise_nothing(started, tmp_path):
    nats = started(Nats(tmp_path, routing="no_advertise: true"))
    assert "Replicas: 3" in Cluster(nats.url.split(",")[0], tmp_path).output("init", "--model=tub")


def test_with_every_limit_set_the_streams_empty_again(cluster, nats, broker, bus):
    async def messages():
        client = await nats_py.connect(nats.url.split(","))
        name, js = cluster.options[3], client.jetstream()
        streams = [f"{name}_{each}" for each in ("journal0", "journal1", "history")]
        counts = [(await js.stream_info(each)).state.messages for each in streams]
        await client.close()
        return counts

    limits = ["--forget-after=2s", "--prune-after=0.5s", "--prune-history-after=1s"]
    cluster.output("init", "--model=tub", "--partitions=2", *limits)
    cluster.node("worker").spawn()
    cluster.node("gateway", "--broker", broker.url).start()
    for die in range(30):
        throws = [{"die": die, "face": 1 + die % 3, "source": n, "seq": 1} for n in range(12)]
        bus.publish("deciban/throws", throws)
    bus.metrics(throws=360, dice=0)
    until(lambda: asyncio.run(messages()) == [0, 0, 1])  # A page keeps the last number.
    assert len(cluster.output("export").splitlines()) == 1
