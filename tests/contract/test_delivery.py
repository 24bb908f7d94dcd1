"""Ordinary use that must lose and double nothing: replays, restarts, filters and corrections."""

import asyncio
import json
import shutil

import pytest

from deciban import Producer
from tests.contract.doors import bus_only, http_only
from tests.endpoint import Endpoint
from tests.programs import ROOT, until

LOOT = ROOT / "examples" / "loot"
CHEST = {"gold": 600, "potion": 250, "rare_gem": 100, "epic_armour": 44, "legendary_sword": 6}


def config_of(tmp_path, text):
    (path := tmp_path / "config.toml").write_text(text)
    return ["--config", path]


@pytest.fixture
def loot(service, bus, tmp_path):
    """Serves the loot example. Returns what sends one server's report."""
    inputs = (LOOT / "deciban.toml").read_text().partition("\n")[2]
    service.start(LOOT / "tables", options=config_of(tmp_path, inputs))

    def report(number, **fields):
        usual = {"table": "boss_chest", "build": 7, "pity": False, "items": CHEST}
        bus.publish("game/eu/drops", usual | {"report": number} | fields)

    return report


@bus_only
@pytest.mark.parametrize("runs", [9, 20])
async def test_a_capture_of_many_runs_is_replayed_and_nothing_counts_twice(
    service, broker, bus, deciban, tmp_path, runs
):
    service.start("d6")
    for run in range(runs):
        async with Producer(broker.url) as rig:
            for throw in range(30):
                await rig.throw("red", 1 + (run + throw) % 6)
    bus.metrics(throws=30 * runs)
    lines = (b"deciban/throws %s\n" % each for each in bus.raw("deciban/throws"))
    (capture := tmp_path / "capture.txt").write_bytes(b"".join(lines))
    done = deciban("replay", capture, "--model=d6", "--json", "--broker", broker.url, timeout=40)
    report = json.loads(done.stdout)
    assert report["throws"] + report["late"] == 30 * runs


def test_a_wrong_replayed_costs_only_its_own_throw(service, bus):
    service.start()
    good = [{"die": "red", "face": 3, "source": n, "seq": 1} for n in range(200)]
    wrong = {"die": "red", "face": 3, "source": "s", "seq": 1, "replayed": ["x", True]}
    bus.publish("deciban/throws", [*good[:100], wrong, *good[100:]])
    bus.metrics(throws=200, invalid=1, losses=0)
    [error] = bus.heard("errors", 1)
    assert "`replayed` must be" in error["reason"]


@bus_only
@pytest.mark.parametrize(
    ("faces", "valid"),
    [([1, 1e30, 2], 2), ([1, 10**30, 2], 2), ([1.0, 2.0] * 18_000, 36_000)],
    ids=["a huge float", "a huge integer", "36,000 floats"],
)
def test_the_items_of_a_numbered_device_message_count_once(service, bus, tmp_path, faces, valid):
    inputs = '[[inputs]]\ntopic = "rig/+"\ndie = { level = 1 }\nface = "rolls.*"\nseq = "n"'
    service.start(options=config_of(tmp_path, inputs))
    for _ in range(2):
        bus.publish("rig/red", {"n": 1, "rolls": faces})
    bus.metrics(throws=valid, invalid=len(faces) - valid, duplicates=1)


@bus_only
@pytest.mark.parametrize("timed", [False, True])
def test_a_server_that_restarts_its_reports_is_counted_and_watched(service, loot, bus, timed):
    def run(began, items):
        for number in range(1, 101):
            loot(number, items=items, **{"at": began + 60 * number} if timed else {})

    run(1_772_000_000, CHEST)
    bus.metrics(throws=100_000)
    service.crash()
    run(1_772_100_000, CHEST | {"legendary_sword": 0})
    bus.metrics(throws=199_400, missing=0, losses=0)
    [alert] = bus.heard("alerts/boss_chest", 1)
    assert (alert["kind"], alert["face"]) == ("changed", "legendary_sword")


def test_a_device_that_numbers_its_faces_afresh_is_counted_or_admitted(service, bus):
    def run(faces):
        throws = enumerate(faces, 1)
        bus.publish("deciban/throws/red", [{"face": f, "source": "s", "seq": n} for n, f in throws])

    service.start()
    run([1, 2, 3, 4] * 10)
    run([2, 3, 4, 5] * 10)
    bus.metrics(throws=80, losses=0)
    run([2, 5, 5, 5] * 10)
    bus.metrics(throws=80, losses=1)
    until(lambda: [e for e in bus.heard("errors") if "started its numbers again" in e["reason"]])


@bus_only
@pytest.mark.parametrize("first_is_filtered", [False, True])
def test_what_an_input_filters_out_is_not_missing_and_what_is_lost_is(loot, bus, first_is_filtered):
    for number in range(1, 601):
        loot(number, pity=number % 2 == first_is_filtered)
    bus.metrics(throws=300_000, skipped=300, missing=0, invalid=0)
    loot(1, table="fishing", pity=True)
    loot(601, items=None)
    loot(604)
    bus.metrics(throws=301_000, missing=2, invalid=1, dice=1)


@bus_only
def test_a_report_may_share_its_number_with_one_that_is_filtered_out(loot, bus):
    for number in (1, 2, 2):
        loot(number, pity=True)
        loot(number)
    bus.metrics(throws=2_000, duplicates=1, missing=0)


@bus_only
async def test_a_die_that_is_forgotten_under_a_live_producer_misses_nothing(service, broker, bus):
    service.start(limits=["--forget-after=1s"])
    async with asyncio.timeout(60), Producer(broker.url) as rig:
        await rig.throw("red", [3] * 10)
        await rig.flush()
        bus.metrics(throws=10, dice=0)
        service.front.stop()
        service.front.start()
        await rig.throw("red", [3] * 10)
    assert bus.metrics(throws=20)["missing"] == 0


@http_only
def test_a_refused_block_counts_when_it_is_corrected_and_is_refused_again_if_not(service, web, bus):
    def post(counts, **more):
        block = {"die": "red", "counts": counts, "source": "minutely", "seq": 1, **more}
        status, reply = web.call("/v1/throws", block)
        return status, len(reply["errors"]), reply["reports"][0]["throws"]

    service.start()
    assert [post({"6": 2, "1": 1}, arm="a") for _ in range(2)] == [(400, 1, 0)] * 2
    service.crash()
    assert [post({"6": 2, "1": 1}) for _ in range(2)] == [(200, 0, 3)] * 2
    assert bus.heard("receipts/minutely")[-1]["dice"]["red"]["refused"] == 1


@bus_only
@pytest.mark.parametrize("before", [{"pass": 500}, {"pass": 5}], ids=["lot over", "lot open"])
def test_counts_with_a_face_that_a_reload_has_added_go_to_the_next_lot(
    service, bus, deciban, tmp_path, before
):
    def write_model(faces, good, bad):
        (tmp_path / "line.toml").write_text(
            f"faces = {faces}\nhypotheses.good.pmf = {good}\nhypotheses.bad.pmf = {bad}\n"
            "stop = { alpha = 0.05, beta = 0.1, repeat = true }"
        )
        return tmp_path / "line.toml"

    service.start(write_model(["pass", "fail"], [0.99, 0.01], [0.9, 0.1]))
    bus.publish("deciban/throws/lot", {"counts": before})
    bus.metrics(throws=before["pass"])
    edited = write_model(["pass", "fail", "rework"], [0.98, 0.01, 0.01], [0.8, 0.1, 0.1])
    service.reload(edited).wait_for('"reloaded"')
    bus.publish("deciban/throws/lot", {"counts": {"pass": 500, "rework": 3}})
    report = bus.ask("get", die="lot")
    assert (report["round"], report["verdict"], report["counts"]["rework"]) == (2, "good", 3)
    audited = deciban("replay", "-", "--json", input=service.export()).stdout.splitlines()
    assert [json.loads(each)["throws"] for each in audited] == [before["pass"], 503]


@bus_only
def test_a_huge_block_that_is_off_by_a_hair_pages_nobody(
    service, broker, bus, deciban, started, tmp_path
):
    hook = started(Endpoint())
    model = shutil.copy(LOOT / "tables" / "boss_chest.toml", tmp_path)
    service.start(model, options=config_of(tmp_path, f'[[webhooks]]\nurl = "{hook.url}"'))
    drops = {face: 1_000 * weight for face, weight in CHEST.items()}
    bus.publish("deciban/throws/near", {"counts": drops | {"gold": 604_000, "potion": 246_000}})
    bus.publish("deciban/throws/far", {"counts": drops | {"legendary_sword": 3_000}})
    assert [each["die"] for each in hook.events(1)] == ["far"]
    assert bus.ask("get", die="near")["verdict"] == "as_published"
    assert "It is not exact" in deciban("get", "near", "--broker", broker.url).stdout
    audit = deciban("replay", "-", input=service.export())
    assert "off by less than the tolerance: 'near'" in " ".join(audit.stderr.split())


@bus_only
def test_a_capture_of_restarts_and_a_reset_that_were_all_heard_changes_nothing(
    service, broker, bus, deciban, tmp_path
):
    def run(faces):
        throws = [
            {"die": "red", "source": "rig", "seq": n, "face": f} for n, f in enumerate(faces, 1)
        ]
        return [("deciban/throws", each) for each in throws]

    def replay(messages):
        lines = (f"{topic} {json.dumps(body)}\n" for topic, body in messages)
        (capture := tmp_path / f"{len(messages)}.txt").write_text("".join(lines))
        return deciban("replay", capture, "--model=tub", "--json", "--broker", broker.url)

    service.start()
    before = [each for first in range(1, 6) for each in run([first, 3])]
    reset = "deciban/request/reset", {"die": "red", "transaction": "t1"}
    for topic, body in [*before, reset, *run([6] * 14)]:
        bus.publish(topic, body)
    bus.metrics(throws=24)

    refused = replay([*before, (reset[0], {"die": "red"})])
    assert (refused.returncode, "no `transaction`" in refused.stderr) == (2, True)
    report = json.loads(replay([*before, reset, *run([6] * 14)]).stdout)
    assert (report["round"], report["verdict"], report["late"]) == (2, "loaded", 0)
    bus.metrics(throws=24, losses=0)
