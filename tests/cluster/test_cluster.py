"""What only a cluster does. tests/test_contract.py holds it to the single worker's contract."""

import asyncio
import json
import os
import subprocess

import nats as nats_py
import pytest
import trustme

from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.programs import until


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
        await client.jetstream().publish(f"{cluster.options[3]}.batches.0", b"\xc1 nonsense")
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
