"""What a user sees, the same of `serve` and of the cluster, by the bus and by HTTP."""

import asyncio
import csv
import json
import math
import random
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from datetime import datetime
from urllib.request import urlopen

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deciban import Model, Producer
from tests.brokers import packet, pipeline
from tests.contract.doors import bus_only
from tests.endpoint import Endpoint
from tests.payloads import MESSAGES
from tests.programs import ROOT, Bus, free_port, until

DEVICES = ROOT / "examples" / "devices"


def inputs_of(example, tmp_path):
    """An example's config without its model, which a gateway does not take."""
    text = (DEVICES / example).read_text()
    (path := tmp_path / example).write_text(text[text.index("[[inputs]]") :])
    return ["--config", path]


@bus_only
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
    assert (total["topic"][-7:], total["payload"][:16]) == ("/throws", '{"die": "twenty"')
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
@bus_only
def test_throws_sent_while_it_is_down_count(service, mosquitto, bus, how, status):
    service.start()
    assert service.front.stop(how) == status
    until(lambda: bus.raw("deciban/status")[-1:] == [b"offline"])
    for _ in range(3):
        bus.throw("red", 6)
    service.front.start()
    assert bus.ask("get", die="red")["throws"] == 3
    assert bus.raw("deciban/status")[-1] == b"online"


@bus_only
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


def test_a_retraction_outlives_a_crash_and_a_resend(service, bus):
    service.start()
    bus.throw("red", *[6] * 14, source="s", seq=1)
    [decision] = bus.heard("decisions/red", 1)
    assert bus.ask("retract", die="red", source="s", seq=3, transaction="t")["code"] == 0
    service.crash()
    bus.throw("red", *[6] * 14, source="s", seq=1)
    assert bus.ask("retract", die="red", source="s", seq=3, transaction="t")["code"] == 0
    assert bus.ask("retract", die="red", source="s", seq=9, transaction="u")["code"] == 0
    assert bus.ask("get", die="red")["counts"]["6"] == 12
    withdrawals = {each.get("withdraws") for each in bus.heard("alerts/red", 1)}
    assert decision["id"] in withdrawals


def test_alerts_fire_once_survive_a_restart_and_fill_the_history(service, bus):
    service.start()
    bus.throw("red", 1, 1, 1, 1, *[6] * 10)
    bus.metrics(rejected=1, throws=14)
    service.front.stop()
    service.front.start()
    bus.throw("red", *[6] * 30)
    # 0.35 to the power 20 is the first under 1e-9; 2.1 + 2.1^2 + ... passes 1e9 at the 28th six.
    alerts = bus.heard("alerts/red", 2)
    assert [(each["kind"], each["throw"]) for each in alerts] == [("stuck", 25), ("changed", 32)]
    assert bus.history() == [*bus.heard("decisions/red"), *alerts]
    assert bus.ask("get", die="red")["alerts"][1] == {"kind": "changed", "throw": 32}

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


@bus_only
def test_pixels_dice_count_only_when_they_land(service, bus, tmp_path):
    service.start("d20", options=inputs_of("pixels.toml", tmp_path))
    for state, val in [(2, 4), (3, 9), (4, 11), (1, 17), (5, 17), (3, 2), (1, 17)]:
        bus.publish("wled/table/dice/roll", {"name": "Red", "state": state, "val": val, "time": 9})
    bus.metrics(throws=2, skipped=5, invalid=0)
    assert bus.ask("get", die="Red")["counts"]["17"] == 2


@bus_only
def test_only_the_new_input_topic_counts_after_a_change(service, mosquitto, bus, tmp_path):
    def listening_to(topic):
        (path := tmp_path / "inputs.toml").write_text(
            f'[[inputs]]\ntopic = "{topic}/+"\ndie = {{ level = 0 }}\nface = "rolls.*.top"'
        )
        return ["--config", path]

    def throw_both():
        for topic in ("old", "new"):
            bus.publish(f"{topic}/table", {"rolls": [{"top": 6}, {"TOP": 1}]})

    service.start(options=listening_to("old"))
    throw_both()
    bus.metrics(throws=1, invalid=1)
    assert "the item '1' has no 'rolls.*.top'" in bus.heard("errors", 1)[0]["reason"]
    service.front.stop()
    service.start(options=listening_to("new"))
    throw_both()
    assert [bus.ask("get", die=die)["throws"] for die in ("old", "new")] == [1, 1]
    bus.metrics(throws=2, invalid=2, skipped=0)


@bus_only
def test_a_fair_pixels_die_is_cleared_with_no_alert(service, bus, tmp_path):
    service.start("d20", options=inputs_of("pixels.toml", tmp_path))
    rolls = random.Random(0).choices(range(1, 21), k=15_000)
    messages = (json.dumps({"name": "Red", "state": 1, "val": val}).encode() for val in rolls)
    pipeline(bus, [packet(n, b"wled/table/dice/roll", each) for n, each in enumerate(messages)])
    bus.metrics(throws=15_000, rejected=1, alerts=0)


@bus_only
def test_a_hundred_producers_of_one_die_count_once_each(service, broker, bus):
    async def rig(together):
        async with Producer(broker.url) as producer:
            await together.wait()
            for _ in range(30):
                await producer.throw("red", 3)

    async def main():
        together = asyncio.Barrier(100)
        await asyncio.gather(*(rig(together) for _ in range(100)))

    service.start()
    asyncio.run(main())
    bus.metrics(throws=3_000, missing=0)


def test_no_source_is_forgotten_however_many_there_are(service, bus):
    def throw_from_each():
        throws = [{"die": "red", "face": 3, "source": n, "seq": 1} for n in range(2_000)]
        bus.publish("deciban/throws", throws)

    service.start()
    throw_from_each()
    bus.metrics(throws=2_000)
    service.front.kill()
    service.front.start()
    throw_from_each()
    bus.metrics(throws=2_000, duplicates=2_000)
    bus.ask("reset", die="red", forget=True)
    throw_from_each()
    throw_from_each()
    bus.metrics(throws=4_000, duplicates=4_000)


@bus_only
def test_a_dozen_files_of_one_die_each_count_once(service, broker, bus, deciban, tmp_path):
    service.start()
    rng = random.Random(2)
    files = [tmp_path / f"day {day}.csv" for day in range(12)]
    for extra in (0, 0, 1):
        for path in files:
            if not path.exists():
                path.write_text(
                    "die,face\n" + "".join(f"red,{rng.randint(1, 6)}\n" for _ in range(30))
                )
            path.write_text(path.read_text() + "red,1\n" * extra)
        assert deciban("replay", *files, "--model=d6", "--broker", broker.url).returncode == 0
    bus.metrics(throws=12 * 31, duplicates=0)


def test_a_reset_keeps_the_dies_model_and_counts_once_for_that_die(service, bus):
    service.start("d20")
    for die in ("red", "blue"):
        bus.throw(die, 1, model="d6")
        assert bus.ask("reset", die=die, transaction=1) == {
            "die": die, "forgotten": False, "round": 2, "transaction": 1
        }  # fmt: skip
    bus.throw("red", *[1, 2, 3, 4, 5, 6] * 10)
    bus.throw("blue", 7, model="d8")
    reports = [bus.ask("get", die=die) for die in ("red", "blue")]
    assert [(r["model"], r["decision"]) for r in reports] == [("d6", "open"), ("d8", "open")]


def test_huge_numbers_get_an_answer_or_a_refusal(service, bus):
    service.start()
    bus.throw("red", 6)
    assert bus.ask("get", die="red", transaction=2**127)["throws"] == 1
    assert [bus.ask("reset", die="red", transaction=-(2**127))["round"] for _ in range(2)] == [2, 2]
    for seq in (2**53, 2**53 - 1):
        throws = [{"die": "red", "face": 3, "source": n, "seq": seq} for n in range(2_100)]
        bus.publish("deciban/throws", throws)
    bus.metrics(throws=2_101, invalid=2_100, missing=2**53, losses=0)
    assert "from 1 to 2^53 - 1" in bus.heard("errors", 1)[0]["reason"]


def test_no_message_stops_the_service(service, bus, tmp_path):
    (config := tmp_path / "inputs.toml").write_text(
        '[[inputs]]\ntopic = "x/+"\ndie = "die"\nface = "faces.*"'
    )
    service.start(options=["--config", config])

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(st.lists(MESSAGES, min_size=5, max_size=10))
    def send(messages):
        for topic, payload in messages:
            bus.publish(topic, payload)
        assert "no die" in bus.ask("get", die="nobody")["error"]

    send()
    # Garbled numbers may rightly count as a loss, but the broker must have lost nothing.
    assert "miscounted" not in service.front.output()
    assert service.front.output().count('"online"') == 1


async def test_counts_are_looked_at_once_and_exported_as_counts(service, broker, bus, deciban):
    service.start()
    bus.throw("red", 6, 6)
    # In order, the ones would clear the die before any six came.
    block = {"die": "red", "counts": {"1": 10, "6": 20}, "source": "minutely", "seq": 1}
    for message in (block, block, {"die": "red", "face": 6, "count": 30}):
        bus.publish("deciban/throws", message)
    bus.publish("deciban/throws", {"die": "red", "counts": {"6": 30}, "arm": "a"})
    report = bus.ask("get", die="red")
    odds = math.log(1 / 99) + 22 * math.log(2.1) + 10 * math.log(0.3)
    assert (report["throws"], report["log_odds"]) == (32, pytest.approx(odds, abs=1e-6))
    reasons = " ".join(error["reason"] for error in bus.heard("errors", 2))
    assert "use `counts`" in reasons
    assert "has no arms" in reasons

    async with Producer(broker.url) as rig:
        await rig.tally("red", {6: 30})
    [decision] = bus.heard("decisions/red", 1)
    assert (decision["verdict"], decision["throws"]) == ("loaded", 62)
    assert bus.heard("alerts/red") == []  # Thirty sixes in a row would be `stuck`.
    exported = service.export()
    assert exported.count('"counts"') == 2
    audited = json.loads(deciban("replay", "-", "--json", input=exported).stdout)
    assert (audited["throws"], audited["log_odds"]) == (62, decision["log_odds"])


def test_max_dice_holds_and_idle_dice_are_forgotten_to_make_room(service, bus):
    service.start(limits=["--max-dice=5", "--forget-after=4s"])
    bus.publish("deciban/throws", [{"die": n, "faces": [1] * 4} for n in range(20)])
    assert "max_dice is 5" in bus.heard("errors", 15)[0]["reason"]
    assert bus.heard("decisions/#", 10).count(None) == 5
    bus.publish("deciban/throws", [{"die": n, "face": 1} for n in range(20, 40)])
    bus.metrics(throws=25, invalid=75)


def test_pruning_drops_whole_finished_rounds_and_removals_and_no_open_round(service, bus, deciban):
    def replayed():
        exported = service.export()
        lines = deciban("replay", "-", "--json", input=exported).stdout.splitlines()
        rounds = sorted((r["die"], r["round"], r["throws"]) for r in map(json.loads, lines))
        return '"reset"' not in exported and rounds

    service.start(limits=["--prune-after=0.4s"])
    bus.throw("open", 6, 6)
    for die, forget in [("again", False), ("anew", True)]:
        bus.throw(die, 1, 1, 1, 1)
        bus.ask("reset", die=die, forget=forget)
        bus.throw(die, 3)
    bus.throw("done", 1, 1, 1, 1)
    until(lambda: replayed() == [("again", 2, 1), ("anew", 1, 1), ("open", 1, 2)])
    bus.throw("open", 6)
    bus.throw("again", 1, 1, 1, 1)
    until(lambda: replayed() == [("anew", 1, 1), ("open", 1, 3)])
    assert bus.ask("get", die="done")["decision"] == "reject"
    assert len(bus.history()) == 4


def test_a_pruned_history_keeps_its_numbers_and_forgets_old_resets(service, bus):
    service.start(limits=["--prune-history-after=1s"])
    bus.throw("red", 1, 1, 1, 1)
    assert bus.ask("reset", die="red", forget=True, transaction="t")["forgotten"]
    until(lambda: bus.ask("history")["first"] == 2)
    assert {"events": [], "last": 1, "more": False}.items() <= bus.ask("history").items()
    for _ in range(10):
        if "error" in bus.ask("reset", die="red", forget=True, transaction="t"):
            break
        time.sleep(2)  # In a cluster, to ask again is to be remembered for longer.
    else:
        pytest.fail("the reset is still remembered")
    service.front.stop()
    service.front.start()
    bus.throw("blue", 1, 1, 1, 1)
    assert bus.heard("decisions/blue", 1)[0]["number"] == 2


@bus_only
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


@bus_only
def test_the_monitoring_endpoints_show_the_dice(service, bus):
    port = free_port()
    service.start(options=["--http", f"127.0.0.1:{port}"])
    bus.throw("red", *[6] * 14)
    bus.throw("blue", 3)
    bus.metrics(throws=15)
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        assert 'deciban_dice{code="1",model="tub",verdict="loaded"} 1.0' in page.read().decode()
    with urlopen(f"http://127.0.0.1:{port}/api/events", timeout=20) as events:
        listing = next(line for line in events if b'"rows"' in line)
    assert listing.index(b'"red"') < listing.index(b'"blue"')


def test_bad_good_bad_is_told_through_a_kill_in_each_spell(
    service, bus, deciban, started, tmp_path
):
    (config := tmp_path / "hooks.toml").write_text(
        f'[[webhooks]]\nurl = "{(hook := started(Endpoint())).url}"'
    )
    service.start("d6", options=["--config", config])
    rng, sent = random.Random(3), 1
    bus.publish("deciban/throws/red", {"counts": dict.fromkeys("123456", 1_000)})
    for weights in ([3, 3, 3, 3, 3, 8], [1] * 6, [3, 3, 3, 3, 3, 8]):
        for size in (40, 900):
            bus.throw("red", *rng.choices("123456", weights, k=size), source="s", seq=sent)
            sent += size
            if size == 40:
                service.crash()
    report = bus.ask("get", die="red")
    assert (report["verdict"], report["watch"], report["late"]) == ("fair", "changed", 2_820)
    told = hook.events(3)
    assert [each["kind"] for each in told] == ["changed", "recovered", "changed"]
    assert (told[0]["face"], told[0]["before"]) == ("6", pytest.approx(1 / 6, abs=0.002))
    assert abs(told[2]["began"] - 7_881) < 100

    def audited():
        [line] = deciban("replay", "-", "--json", input=service.export()).stdout.splitlines()
        return [json.loads(line)[key] for key in ("watch", "late_counts", "alerts")]

    assert audited() == [report["watch"], report["late_counts"], report["alerts"]]
    bus.ask("reset", die="red")
    assert audited() == [report["watch"], report["late_counts"], report["alerts"]]


def test_history_goes_by_die_time_and_code(service, broker, bus, deciban):
    def numbers(**wanted):
        return [each["number"] for each in bus.ask("history", **wanted)["events"]]

    service.start(ROOT / "examples/models/lots.toml", limits=["--repeat"])
    for day, die, faces in [(1, "a", "f"), (9, "=b", "f"), (3, "a", "p"), (5, "a", "f")]:
        thrown = ["fail"] * 2 if faces == "f" else ["pass"] * 24
        bus.throw(die, *thrown, time=f"2026-03-0{day}T12:00:00Z")
        bus.ask("get", die=die)
    assert [each["decision"] for each in bus.history()] == ["reject", "reject", "accept", "reject"]
    assert numbers(flagged=True) == [1, 2, 4]
    assert numbers(die="a", since="2026-03-02") == [3, 4]
    assert numbers(flagged=True, since=1_772_409_600_000, until="2026-03-09T12:00Z") == [4]
    assert "`since` must be" in bus.ask("history", since="March")["error"]
    listed = deciban("history", "--flagged", "--since=2026-03-02", "--csv", "--broker", broker.url)
    rows = list(csv.DictReader(listed.stdout.splitlines()))
    assert [(r["die"], r["round"], r["verdict"], r["thrown_at"][:10]) for r in rows] == [
        ("'=b", "1", "bad", "2026-03-09"),
        ("a", "3", "bad", "2026-03-05"),
    ]


@bus_only
def test_a_folder_an_input_and_a_reload(service, bus, tmp_path):
    def report(table, number, **more):
        drops = {"trout": 70_000, "boot": 10_000, "salmon": 19_000, "pearl": 1_000}
        fields = {"table": table, "build": 7, "items": drops, "report": number, "pity": False}
        bus.publish("game/eu/drops", fields | more)

    folder = shutil.copytree(ROOT / "examples/loot/tables", tmp_path / "tables")
    text = (ROOT / "examples/loot/deciban.toml").read_text().partition("\n")[2]
    (config := tmp_path / "inputs.toml").write_text(text)
    service.start(folder, options=["--config", config])
    for number in (1, "1", 1.0):
        report("fishing", number, at=1_772_409_600_000)
    report("fishing", 2, pity=True)
    report("diving", 1)
    bus.throw("unnamed", "gold")
    bus.metrics(throws=100_000, duplicates=2, skipped=1, invalid=2)
    assert bus.ask("get", die="fishing")["waiting"] == 100_000
    assert bus.ask("close", die="fishing")["verdict"] == "as_published"

    shutil.copy(folder / "fishing.toml", folder / "diving.toml")
    config.write_text(text + "[[inputs]]\ntopic = 'x'\ndie = 'name'")
    service.reload(folder).wait_for("not reloaded")
    config.write_text(text.replace("game/+/drops", "game/#"))
    service.reload(folder).wait_for('"reloaded"')
    bus.publish(
        "game/us",
        {"table": "diving", "build": 1, "items": {"boot": 90}, "report": 1, "pity": False},
    )
    assert bus.heard("decisions/diving", 1)[0]["verdict"] == "loaded"


@bus_only
async def test_a_mean_and_two_arms_are_sent_judged_and_audited(service, broker, bus, deciban):
    service.start(ROOT / "examples/models/canary.toml")
    async with Producer(broker.url) as rig:
        await rig.throw("luck", [6] * 20, model=Model.load("d6:mean"))
        await rig.throw("release", ["ok", "error"], arm="canary")
        await rig.tally("release", {"ok": 68, "error": 30}, arm="canary")
        await rig.tally("release", {"ok": 90, "error": 10}, arm="baseline")
    decisions = {each["die"]: each for each in bus.history()}
    assert (decisions["luck"]["verdict"], decisions["luck"]["throws"]) == ("higher", 16)
    assert decisions["release"]["arms"]["canary"] == {"ok": 69, "error": 31}
    assert decisions["release"]["estimate"]["low"] > 1
    for line in deciban("replay", "-", "--json", input=service.export()).stdout.splitlines():
        audited, keys = json.loads(line), ("verdict", "log_odds", "estimate")
        assert [audited[k] for k in keys] == [decisions[audited["die"]][k] for k in keys]
    fed = deciban(
        "feed",
        "--model",
        ROOT / "examples/models/canary.toml",
        "--dice=2",
        "--throws=50",
        "--batch=9",
        "--broker",
        broker.url,
    )
    assert fed.returncode == 0, fed.stderr
    bus.metrics(throws=320, invalid=0)
