"""A NATS that is not set up as the cluster needs, and a partition that gets nowhere."""

import signal

import pytest

from tests.cluster_programs import Cluster, Nats
from tests.over_http import Web
from tests.programs import until


@pytest.mark.waits
def test_a_partition_that_makes_no_progress_is_neither_silent_nor_ready(cluster, broker, bus):
    cluster.output("init", "--model=tub", "--partitions=2")
    gateway = cluster.node("gateway", "--broker", broker.url, "--http", (web := Web()).port).start()
    bus.throw("red", 6)
    bus.ask("ping")
    gateway.stop()
    gateway.start()  # It must also notice what it has not sent itself.
    until(lambda: web.status("/readyz") == 503, 40)
    assert "batches that no worker finishes" in gateway.wait_for('"stalled"').output()
    assert b"deciban_stalls 1.0" in web.request("/metrics").read()
    bus.metrics(stalls=1)
    cluster.node("worker").spawn()
    bus.metrics(throws=1, stalls=0)
    assert web.status("/readyz") == 200


@pytest.mark.parametrize("verb", ["init", "worker"])
@pytest.mark.parametrize("lacking", ["the server", "the account"])
@pytest.mark.waits
def test_a_nats_without_jetstream_is_named(started, tmp_path, lacking, verb):
    accounts = "accounts { A: { users: [{ user: a }] } }\nno_auth_user: a"
    nats = Nats(tmp_path, 1, accounts * (lacking == "the account"), lacking == "the account")
    done = Cluster(started(nats).url, tmp_path).run(verb, *["--model=tub"] * (verb == "init"))
    assert done.returncode == 1
    assert "JetStream is not enabled" in done.stderr


def test_an_account_that_wants_a_size_for_each_stream_is_named(started, tmp_path):
    limits = "jetstream: { max_file: 1GB, max_bytes_required: true }"
    accounts = f"accounts {{ A: {{ {limits}, users: [{{ user: a }}] }} }}\nno_auth_user: a"
    done = Cluster(started(Nats(tmp_path, 1, accounts)).url, tmp_path).run("init", "--model=tub")
    assert done.returncode == 1
    assert "max_bytes_required" in done.stderr


@pytest.mark.parametrize("how", ["restart", "reload"])
def test_messages_are_cut_to_a_payload_limit_that_is_lowered_later(
    started, broker, bus, tmp_path, how
):
    nats = started(Nats(tmp_path, 1))
    cluster = started(Cluster(nats.url, tmp_path))
    cluster.output("init", "--model=tub", "--repeat", "--partitions=1")
    cluster.node("worker").start()
    cluster.node("gateway", "--broker", broker.url).start()
    [server] = nats.servers.values()
    with server.log.with_suffix(".conf").open("a") as config:
        config.write("max_payload: 32768\n")
    if how == "restart":
        server.stop()
        nats.start()
    else:
        server.process.send_signal(signal.SIGHUP)
        server.wait_for("Reloaded: max_payload")
    bus.throw("lots", *[1] * 2_000, source="s", seq=1)
    bus.throw("many", *[2] * 90_000, model="d20", source="s", seq=1)
    bus.metrics(60, throws=92_000, rejected=500, missing=0, losses=0)
