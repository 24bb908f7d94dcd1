"""Partitions move between workers, and are the single worker's tracker wherever they are."""

import json
import signal
from random import Random

import pytest

from deciban.cluster.records import partition_of
from deciban.cluster.worker import shares
from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.faults.fuzzing import MODELS, odd_message
from tests.over_http import Web
from tests.programs import Bus, Serve, until

DEVICES = """
[[inputs]]
topic = "rolls/+"
die = { level = 1 }
face = "rolls.*"
seq = "n"
"""


@pytest.fixture
def nats(lone_nats):
    return lone_nats


def test_shares_are_even_and_move_no_more_than_they_must():
    rng, held = Random(0), {}
    for turn in range(300):
        if len(held) > 1 and rng.random() < 0.5:
            must_move = len(held.pop(rng.choice(list(held))))
        else:
            held[f"worker {turn}"] = []
            must_move = 20 // len(held)
        before, held = held, shares(held, 20)
        assert sorted(number for share in held.values() for number in share) == list(range(20))
        assert max(map(len, held.values())) - min(map(len, held.values())) <= 1
        assert sum(len(set(held[name]) - set(before[name])) for name in held) == must_move


def test_a_frozen_worker_that_wakes_commits_nothing(cluster, broker, bus):
    cluster.output("init", "--model=tub", "--partitions=1")
    frozen = cluster.node("worker").start()
    cluster.node("gateway", "--broker", broker.url).start()
    bus.throw("red", 6, 6)
    bus.metrics(throws=2)
    frozen.process.send_signal(signal.SIGSTOP)
    bus.throw("red", *[6] * 12)  # Its bell waits in the frozen worker's socket.
    other = cluster.node("worker").start()
    assert bus.heard("decisions/red", 1)[0]["throws"] == 14
    frozen.process.send_signal(signal.SIGCONT)
    frozen.wait_for("no longer holding")
    report = bus.ask("get", die="red")
    assert (report["throws"], report["late"], len(bus.history())) == (14, 0, 1)
    assert cluster.status()["workers"] == {frozen.name: 1, other.name: 2}


def test_all_that_a_partition_knows_outlives_compactions_and_its_worker(cluster, broker, bus):
    def throw_from_each():
        bus.publish("deciban/throws", [crowded | {"source": n} for n in range(40)])

    crowded, web = {"die": "crowded", "face": 3, "seq": 1}, Web()
    cluster.output("init", "--model=tub", "--partitions=1")
    worker = cluster.node("worker").start()
    cluster.node("gateway", "--broker", broker.url, *web.writable).start()
    throw_from_each()
    assert bus.ask("reset", die="crowded", transaction="once")["round"] == 2
    for turn in range(250):  # A commit each, which makes two compactions.
        web.call("/v1/throws", {"die": turn % 7, "faces": [6, 2, 3, 4, 5, 2, 3, 4]})
    before, exported = web.call("/v1/dice"), cluster.output("export")
    until(lambda: cluster.records("log0", "commit") < 150)
    worker.stop()
    cluster.node("worker").start()
    assert (web.call("/v1/dice"), cluster.output("export")) == (before, exported)
    throw_from_each()
    assert bus.ask("reset", die="crowded", transaction="once")["round"] == 2
    bus.metrics(throws=2_040, duplicates=40)


@pytest.mark.waits
def test_a_log_that_has_been_cut_outlives_a_crash_of_idle_servers(broker, bus, started, tmp_path):
    """NATS 2.9 would repeat a purge as one of the whole stream."""
    nats, web = started(Nats(tmp_path)), Web()
    cluster = started(Cluster(nats.url, tmp_path))
    cluster.output("init", "--model=tub", "--partitions=1")
    cluster.node("worker").start()
    cluster.node("gateway", "--broker", broker.url, *web.writable).start()
    for turn in range(150):
        web.call("/v1/throws", {"die": turn % 7, "faces": [6, 2, 3, 4, 5, 2, 3, 4]})
    until(lambda: cluster.records("log0", "commit") < 100)
    before = cluster.output("export")
    cluster.kill()
    nats.kill()
    nats.start()
    assert until(lambda: cluster.run("export").stdout, 60) == before


def test_a_decision_has_one_id_whenever_its_gateway_was_down(mosquitto, cluster, bus):
    """Only stored positions stand between an event and a second number; no window of time does."""
    cluster.output("init", "--model=tub", "--repeat", "--partitions=2")
    main = cluster.node("gateway", "--broker", mosquitto.url).start()
    for turn in range(1, 4):
        bus.publish("deciban/throws", [{"die": die, "faces": [1] * 4} for die in range(50)])
        bus.ask("history")
        main.kill()
        worker = cluster.node("worker").start()
        until(lambda: not any(each["backlog"] for each in cluster.status()["partitions"]))
        worker.stop()
        main.start()
        bus.heard("decisions/#", 50 * turn)
    history = bus.history()
    assert [each["number"] for each in history] == list(range(1, 151))
    assert len({(each["die"], each["round"]) for each in history}) == 150
    assert all(each == history[each["number"] - 1] for each in bus.heard("decisions/#"))
    assert len(campaign.replayed(cluster.output("export"))) == 150


def test_a_partition_with_no_worker_holds_up_no_other(cluster, broker, bus):
    dice = {partition_of(str(n), 2): n for n in range(9)}
    cluster.output("init", "--model=tub", "--partitions=2")
    workers = {each.name: each for each in (cluster.node("worker").start() for _ in range(2))}
    cluster.node("gateway", "--broker", broker.url).start()
    name, [lost] = cluster.shares(2).popitem()
    workers[name].kill()
    for die in (dice[lost["partition"]], dice[1 - lost["partition"]]):
        bus.throw(die, *[6] * 14)
    first, second = bus.heard("decisions/#", 2)
    assert (first["die"], second["die"]) == tuple(
        str(dice[number]) for number in (1 - lost["partition"], lost["partition"])
    )


def test_odd_traffic_gets_the_same_answers_as_from_serve(cluster, mosquitto, started, tmp_path):
    def answers(front, export):
        bus, rng = started(Bus(mosquitto.port)), Random(1)
        for _ in range(600):
            topic, payload = odd_message(rng)
            if topic.isascii() and topic.decode().isprintable() and not set(topic) & set(b"#+"):
                bus.publish(topic.decode() or "none", payload)
        for depth in (100, 800):
            bus.publish("deciban/throws/deep", "[6, " + "[" * depth + "]" * depth + "]")
        # Larger than a NATS message, under one number.
        bus.publish("rolls/long", {"rolls": [1, 1e30, *[2.0] * 150_000], "n": 1})
        names = [each["die"] for each in map(json.loads, export(bus).splitlines()) if "die" in each]
        reports = {die: bus.ask("get", die=die, transaction="") for die in names}
        events = sorted(
            (e["die"], e["round"], e.get("kind", ""), e.get("throws")) for e in bus.history()
        )
        heard = len(bus.heard("metrics"))
        metrics = bus.heard("metrics", heard + 2)[-1]
        front.stop()
        return reports, events, {name: metrics[name] for name in list(metrics)[:15]}

    def settled(bus):
        for die in range(9):  # Each waits for its partition's throws.
            bus.ask("get", die=die)
        return True

    models = ["--model=tub", *(f"--model={MODELS / name}.toml" for name in ("canary", "diagnosis"))]
    (config := tmp_path / "inputs.toml").write_text(DEVICES)
    single = started(Serve(mosquitto.url, tmp_path / "state.db", *models, "--config", config))
    expected = answers(single, lambda bus: settled(bus) and campaign.export(single))
    assert min(expected[2]["invalid"], expected[2]["duplicates"], expected[2]["throws"]) > 50

    cluster.output("init", "--partitions=3", *models)
    cluster.node("worker").spawn()
    gateway = cluster.node("gateway", "--broker", mosquitto.url, "--config", config, "--take-over")
    assert (
        answers(gateway.start(), lambda bus: settled(bus) and cluster.output("export")) == expected
    )
