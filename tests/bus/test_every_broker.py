"""One suite, on every broker that can be had. Each test has a prefix of its own."""

import json
import random
import secrets
import signal
import subprocess
import threading
import time

import pytest

from tests.brokers import Aedes, Rabbit, newer_mosquitto, packet, pipeline
from tests.faults import campaign
from tests.programs import ROOT, Bus, Mosquitto, Serve, assert_no_alarm, caught_up, until

CONDA = ("newer mosquitto", "rabbitmq")
BROKERS = {
    "mosquitto": Mosquitto,
    "newer mosquitto": newer_mosquitto,
    "rabbitmq": Rabbit,
    "aedes": Aedes,
}


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.conda] * (name in CONDA)) for name in BROKERS],
)
def server(request, tmp_path_factory):
    server = BROKERS[request.param](tmp_path_factory.mktemp("broker"))
    request.addfinalizer(server.kill)
    return server.start()


@pytest.fixture
def prefix(monkeypatch):
    monkeypatch.setenv("DECIBAN_PREFIX", prefix := f"lab{secrets.token_hex(3)}")
    return prefix


@pytest.fixture
def bus(started, server, prefix):
    heard = ["decisions/+", "response/+", "metrics", "errors", "status"]
    return started(Bus(server.port, [f"{prefix}/{each}" for each in heard], prefix))


@pytest.fixture
def serve(started, server, prefix, tmp_path):
    return lambda *arguments: started(Serve(server.url, tmp_path / "state.db", *arguments))


def test_the_quick_start_feed_get_and_reset(server, prefix, serve, bus, deciban):
    def run(*arguments):
        done = deciban(*arguments, "--broker", server.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    worker = serve("--model=d6", "--model=tub")
    publish = server.client("mosquitto_pub", "-q", 1, "-t", f"{prefix}/throws/red")
    subprocess.run([*publish, "-m", "[6, 6, 2, 6, 6, 6]"], check=True)
    assert "red: undecided after 6 throws" in run("get", "red")
    assert run("reset", "red") == "red starts round 2.\n"
    assert json.loads(run("get", "red", "--json"))["throws"] == 0
    found = json.loads(run("feed", "--dice=3", "--seed=1", "--json"))
    assert found["right"]
    until(lambda: found["accepted"] in [each["die"] for each in bus.heard("decisions/+") if each])
    assert_no_alarm(bus, worker)


def test_a_device_is_heard(serve, bus):
    serve("--config", ROOT / "examples" / "devices" / "pixels.toml")
    for state, val in [(3, 9), (1, 17), (1, 17)]:
        bus.publish("wled/table/dice/roll", {"name": "Red", "state": state, "val": val})
    bus.metrics(throws=2, skipped=1)
    assert bus.ask("get", die="Red")["counts"]["17"] == 2


def test_a_die_with_a_dot_in_its_name_is_one_die_with_one_decision(prefix, serve, bus):
    serve("--model=tub")
    bus.throw("a.b", *[6] * 7)
    bus.publish(f"{prefix}/throws/a.b", [6] * 7)
    assert [(each["die"], each["throws"]) for each in bus.heard("decisions/+", 1)] == [("a.b", 14)]


def test_numbered_throws_are_exact_through_stops_and_kills(server, prefix, serve, bus):
    worker, throws = serve(*campaign.OVERRIDES), campaign.throws_of(20, 1_000)
    faults = [campaign.crash(worker, signal.SIGTERM), campaign.crash(worker)] * 5
    campaign.send(server.url, throws, faults, batch=1, prefix=prefix)
    assert campaign.audit(bus, throws, campaign.export(worker), in_order=False)["uncertain"] == 0


def test_unnumbered_throws_are_never_lost_and_any_excess_is_admitted(server, prefix, serve, bus):
    worker, topic = serve("--model=tub"), f"{prefix}/throws/plain".encode()
    logs = []

    def count_after_five(how):
        journal = worker.state.with_name("state.db-wal")
        for _ in range(5):
            written = caught_up(worker) and journal.stat().st_mtime_ns
            packets = [packet(n, topic, b"3") for n in range(2_000)]
            sender = threading.Thread(target=pipeline, args=[server, packets])
            sender.start()
            deadline = time.monotonic() + 30
            while journal.stat().st_mtime_ns == written:
                assert time.monotonic() < deadline
            time.sleep(random.uniform(0, 0.003))
            worker.stop(how)
            sender.join()
            logs.append(worker.output())
            worker.start()
        logs.append(caught_up(worker).output())
        report = bus.ask("get", die="plain")
        return report["throws"] + report["late"]

    count = count_after_five(signal.SIGTERM)
    # Under load aedes may hang up as a session resumes, and then that was no ordinary restart.
    if not (isinstance(server, Aedes) and "was lost" in "".join(logs)):
        assert count == 10_000
        assert_no_alarm(bus, worker)
    count = count_after_five(signal.SIGKILL)
    metrics = bus.metrics(throws=count, losses=0)
    print(f"counted {count:,} of 20,000, with {metrics['uncertain']:,} uncertain")
    assert 20_000 <= count <= 20_000 + metrics["uncertain"]
    if isinstance(server, Mosquitto):
        assert metrics["uncertain"] == 0
    elif metrics["uncertain"]:
        assert "may have counted twice" in bus.heard("errors", 1)[0]["reason"]


def test_a_reset_never_overtakes_a_backlog(server, prefix, serve, bus, deciban):
    (worker := serve("--model=tub")).stop()
    pipeline(server, [packet(n, f"{prefix}/throws/red".encode(), b"6") for n in range(15_000)])
    worker.start()
    assert deciban("reset", "red", "--broker", server.url).returncode == 0
    bus.metrics(throws=15_000)
    assert bus.ask("get", die="red")["throws"] == 0


def test_a_kill_when_idle_raises_no_alarm(serve, bus):
    worker = serve("--model=tub")
    bus.throw("red", 3)
    bus.heard("metrics", len(bus.heard("metrics")) + 3)
    worker.kill()
    bus.throw("red", 3)
    assert_no_alarm(bus, worker.start())
    bus.metrics(throws=2)
