"""What a user of the bus sees. Every test runs against `serve` and against the cluster."""

import json
import math
import signal
import subprocess
import tomllib
from collections import defaultdict
from datetime import datetime
from urllib.request import urlopen

import pytest

from tests.programs import ROOT, Bus, free_port, until

DEVICES = ROOT / "examples" / "devices"


class Single:
    def __init__(self, request):
        self._serve, self._deciban = map(request.getfixturevalue, ["serve", "deciban"])

    def start(self, *models, options=()):
        self.front = self._serve(*(f"--model={model}" for model in models or ["tub"]), *options)

    def export(self):
        return self._deciban("export", "--state", self.front.state).stdout


class Clustered:
    def __init__(self, request):
        self._cluster, self._broker = map(request.getfixturevalue, ["cluster", "broker"])

    def start(self, *models, options=()):
        named = [f"--model={model}" for model in models or ["tub"]]
        self._cluster.output("init", *named, "--partitions=2", "--change-models")
        self._cluster.node("worker").spawn()
        self.front = self._cluster.node("gateway", "--broker", self._broker.url, *options).start()

    def export(self):
        return self._cluster.output("export")


@pytest.fixture(params=[Single, Clustered], ids=["serve", "cluster"])
def service(request):
    return request.param(request)


def inputs_of(example, tmp_path):
    """An example's config without its model, which a gateway does not take."""
    text = (DEVICES / example).read_text()
    (path := tmp_path / example).write_text(text[text.index("[[inputs]]") :])
    return ["--config", path]


def test_fourteen_sixes_give_one_retained_accept(service, mosquitto, bus):
    service.start()
    publish = mosquitto.client("mosquitto_pub", "-q", 1, "-t", "deciban/throws/red", "-l")
    subprocess.run(publish, input=b"6\n" * 20, check=True, timeout=30)
    bus.metrics(throws=20, late=6, accepted=1, open=0, dice=1)
    listen = mosquitto.client("mosquitto_sub", "-t", "deciban/decisions/#", "-C", 1, "-W", 20)
    decision = json.loads(subprocess.check_output([*listen, "--retained-only"]))
    assert bus.heard("decisions/#") == [decision]
    assert {
        "die": "red", "round": 1, "model": "tub",
        "decision": "accept", "verdict": "loaded", "code": 1,
        "throws": 14, "late": 0, "counts": {"1": 0, "2": 0, "3": 0, "4": 0, "5": 0, "6": 14},
        "log_odds": 5.792003, "posterior": 0.996957, "lower": -9.210240, "upper": 5.293305,
        "number": 1, "id": f"{bus.ask('ping')['log']}-1",
    }.items() <= decision.items()  # fmt: skip
    assert datetime.fromisoformat(decision["time"]).utcoffset().total_seconds() == 0
    until(lambda: [each for each in bus.heard("dice/red") if each["late"] == 6])


def test_reports_keep_their_types_and_any_id_is_safe(service, bus):
    service.start()
    odd = "a/+#\0\x1b[2J é%"
    bus.throw(7, 3)
    bus.throw("red", *[6] * 14)
    bus.throw(odd, 1, 1, 1, 1)
    reports = [bus.ask("get", die=die) for die in (7, "red", odd)]
    assert [each["decision"] for each in reports] == ["open", "accept", "reject"]
    types = defaultdict(set)
    for report in reports:
        for key, value in report.items():
            types[key].add(type(value))
    assert all(len(found) == 1 for found in types.values())
    assert bus.heard("decisions/a%2F%2B%23%00%1B%5B2J%20%C3%A9%25", 1)[0]["die"] == odd
    assert "no die 'blue'" in bus.ask("get", die="blue")["error"]
    assert "`die` is missing" in bus.ask("reset")["error"]


def test_bad_input_goes_to_errors_and_the_rest_counts(service, bus):
    service.start()
    for face in ["NaN", "Infinity", "1e999", "true", "null", "6"]:
        bus.publish("deciban/throws", f'{{"die": "red", "face": {face}}}')
    bus.throw("twenty", 7, 43, 12, model="d20")
    bus.throw("percent", "00", 0, 90, 5, model="d%")
    bus.throw("odd", 1, [[1]], 10**30, "\ud800", "x" * 400_000, 2)
    bus.throw("red", 6, model="d20")
    bus.publish("deciban/throws", b"[" * 100_000)
    bus.publish("deciban/throws/red", b" " * 2**20 + b"6")
    bus.metrics(throws=8, invalid=14)
    errors = bus.heard("errors", 14)
    assert len(errors) == 14
    [total] = [each for each in errors if "43" in each["reason"]]
    assert total["reason"] == "die 'twenty': 43 is not a face of d20 (1 to 20)."
    assert (total["topic"], total["payload"][:16]) == ("deciban/throws", '{"die": "twenty"')
    assert sum("limit of 1 MiB" in each["reason"] for each in errors) == 1
    assert bus.ask("get", die="percent")["counts"]["00"] == 2


def test_a_message_at_the_limits_counts_whole(service, bus):
    service.start()
    bus.publish("deciban/throws", {"die": "é" * 200, "faces": ["1", "2", "3", "4"] * 25_000})
    bus.publish("deciban/throws", [{"die": n % 50, "face": 3} for n in range(30_000)])
    bus.metrics(throws=130_000, invalid=0, rejected=51)


def test_duplicates_are_dropped_across_a_restart(service, bus):
    def throw(*numbers):
        for seq in numbers:
            bus.throw("penny", "H", source="rig/1", seq=seq)

    service.start("coin")
    throw(1, 2, 2)
    bus.metrics(throws=2, duplicates=1)
    assert service.front.stop() == 0
    service.front.start()
    throw(2, 3, 7)
    bus.metrics(throws=4, duplicates=2, missing=3)
    last = bus.heard("receipts/rig%2F1")[-1]["dice"]["penny"]
    assert (last["seq"], last["decision"]) == (3, "open")
    throw(4, 5, 6)
    bus.metrics(throws=7, missing=0)
    assert bus.heard("receipts/rig%2F1")[-1]["dice"]["penny"]["seq"] == 7


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_throws_sent_while_it_is_down_count(service, mosquitto, bus, how, status):
    service.start()
    assert service.front.stop(how) == status
    until(lambda: bus.raw("deciban/status")[-1] == b"offline")
    for _ in range(3):
        bus.throw("red", 6)
    service.front.start()
    assert bus.ask("get", die="red")["throws"] == 3
    assert bus.raw("deciban/status")[-1] == b"online"


def test_a_retained_throw_counts_once_and_qos_0_is_named_once(service, mosquitto, bus):
    service.start()
    bus.publish("deciban/throws/red", "6", retain=True)
    bus.metrics(throws=1)
    for _ in range(3):
        service.front.stop()
        service.front.start()
    for _ in range(2):
        bus.publish("deciban/throws/blue", "6", qos=0)
        bus.ask("ping")
    bus.metrics(throws=3, qos0=2)
    assert service.front.output().count("QoS 0") == 1


def test_a_reset_takes_effect_in_order_and_once(service, bus, broker, started, deciban):
    service.start()
    bus.throw("red", *[6] * 14, source="s", seq=1)
    assert bus.ask("reset", die="red", transaction="t")["round"] == 2
    bus.throw("red", 6, 1, source="s", seq=14)
    assert bus.ask("reset", die="red", transaction="t")["round"] == 2
    report = json.loads(deciban("get", "red", "--json", "--broker", broker.url).stdout)
    assert (report["round"], report["throws"], report["counts"]["1"]) == (2, 1, 1)
    assert [each and each["round"] for each in bus.heard("decisions/red", 2)] == [1, None]
    assert "undecided after 1 throw" in deciban("get", "red", "--broker", broker.url).stdout

    assert deciban("reset", "red", "--forget", "--broker", broker.url).returncode == 0
    missing = deciban("get", "red", "--broker", broker.url)
    assert (missing.returncode, missing.stderr) == (2, "deciban: there is no die 'red'.\n")
    late = started(Bus(broker.port))
    late.metrics(dice=0, throws=15)
    assert late.heard("decisions/#") == []


def test_alerts_fire_once_survive_a_restart_and_fill_the_history(service, bus):
    service.start()
    bus.throw("red", 1, 1, 1, 1, *[6] * 10)
    bus.metrics(rejected=1, throws=14)
    service.front.stop()
    service.front.start()
    bus.throw("red", *[6] * 30)
    # 19 sixes pass ln 1,000,000 at ln 2.1 each; 0.35 to the power 20 is the first under 1e-9.
    alerts = bus.heard("alerts/red", 2)
    assert [(each["kind"], each["throw"]) for each in alerts] == [("changed", 23), ("stuck", 25)]
    assert bus.history() == [*bus.heard("decisions/red"), *alerts]
    assert bus.ask("get", die="red")["alerts"][0] == {"kind": "changed", "throw": 23}

    bus.publish("deciban/throws", [{"die": n, "faces": [1] * 4} for n in range(700)])
    bus.metrics(rejected=701)
    assert bus.ask("history", after=0)["more"]
    assert [each["number"] for each in bus.history()] == list(range(1, 704))


def test_an_edited_model_spares_open_rounds_and_the_export_replays(service, bus, deciban, tmp_path):
    def write_model(heads):
        (tmp_path / "bent.toml").write_text(
            'faces = ["H", "T"]\nhypotheses.fair.pmf = "uniform"\n'
            f"hypotheses.loaded.pmf = [{heads}, {1 - heads}]\n"
            "stop = { alpha = 0.05, beta = 0.05, repeat = true }"
        )
        return tmp_path / "bent.toml"

    service.start(write_model(0.75))
    bus.throw("old", *"HHHH", time=86_400)
    bus.throw("six", *[6] * 12, model="d6")
    bus.ask("reset", die="six")
    bus.throw("six", *[6] * 14, model="tub")
    bus.metrics(throws=30)
    service.front.stop()
    service.start(write_model(0.9))
    bus.throw("old", *"H" * 10)
    decisions = bus.heard("decisions/old", 2)
    assert [(each["throws"], each["log_odds"]) for each in decisions] == [
        (8, round(8 * math.log(1.5), 6)),
        (6, round(6 * math.log(1.8), 6)),
    ]

    exported = service.export()
    assert '"time":"1970-01-02T00:00:00.000Z"' in exported
    replayed = map(json.loads, deciban("replay", "-", "--json", input=exported).stdout.splitlines())
    keys = ["die", "round", "model_digest", "decision", "throws", "log_odds"]
    assert sorted([each[key] for key in keys] for each in replayed) == sorted(
        [each[key] for key in keys] for each in bus.history()
    )


def test_evidence_and_utilities_reach_the_report(service, bus):
    service.start(ROOT / "examples" / "models" / "diagnosis.toml")
    bus.throw("a", 6, 6, 6, 2, source="s", seq=1)
    bus.publish("deciban/throws/a", {"evidence": {"float_test": "tilts"}, "source": "s", "seq": 5})
    report = bus.ask("get", die="a")
    assert list(report["posteriors"].values()) == [0.455753, 0.542665, 0.001582]
    assert (report["throws"], report["action"]) == (4, "discard")
    assert bus.heard("receipts/s")[-1]["dice"]["a"]["seq"] == 5


def test_pixels_dice_count_only_when_they_land(service, bus, tmp_path):
    service.start("d20", options=inputs_of("pixels.toml", tmp_path))
    for state, val in [(2, 4), (3, 9), (4, 11), (1, 17), (5, 17), (3, 2), (1, 17)]:
        bus.publish("wled/table/dice/roll", {"name": "Red", "state": state, "val": val, "time": 9})
    bus.metrics(throws=2, skipped=5, invalid=0)
    assert bus.ask("get", die="Red")["counts"]["17"] == 2


def test_only_the_new_input_topic_counts_after_a_change(service, mosquitto, bus, tmp_path):
    gestures = [{"action": "flip90"}, {"action": ""}, {"action": "rotate_left"}, {"battery": 80}]
    cube = DEVICES / tomllib.loads((DEVICES / "tasmota.toml").read_text())["model"]

    def turn_both_cubes():
        for gesture in gestures:
            bus.publish("zigbee2mqtt/cube", gesture | {"side": 0})
            reading = {"Device": "0x1A", "AqaraCube": gesture.get("action"), "AqaraCubeSide": 0}
            bus.publish("tele/hub/SENSOR", {"ZbReceived": {"cube": reading}})

    service.start(cube, options=inputs_of("zigbee2mqtt.toml", tmp_path))
    turn_both_cubes()
    bus.metrics(throws=1, skipped=3)
    service.front.stop()
    service.start(cube, options=inputs_of("tasmota.toml", tmp_path))
    turn_both_cubes()
    assert [bus.ask("get", die=die)["counts"]["0"] for die in ("cube", "0x1A")] == [1, 1]
    bus.metrics(throws=2, skipped=6, invalid=0)


def test_each_run_of_feed_finds_its_own_loaded_die(service, broker, deciban):
    service.start()
    found = [
        json.loads(
            deciban("feed", "--dice=6", "--seed=1", "--json", "--broker", broker.url, *more).stdout
        )
        for more in ([], [], ["--strategy=suspect"])
    ]
    assert [each["right"] for each in found] == [True] * 3
    assert found[0]["throws"] == found[1]["throws"]
    assert len({each["accepted"] for each in found}) == 3

    other = deciban("feed", "--p2=0.9", "--broker", broker.url)
    assert other.returncode == 2
    assert "defines the model tub differently" in other.stderr


def test_the_monitoring_endpoints_show_the_dice(service, bus):
    port = free_port()
    service.start(options=["--http", f"127.0.0.1:{port}"])
    bus.throw("red", *[6] * 14)
    bus.throw("blue", 3)
    bus.metrics(throws=15)
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        assert 'deciban_dice{model="tub",verdict="loaded"} 1.0' in page.read().decode()
    with urlopen(f"http://127.0.0.1:{port}/api/events", timeout=20) as events:
        listing = next(line for line in events if b'"rows"' in line)
    assert listing.index(b'"red"') < listing.index(b'"blue"')
