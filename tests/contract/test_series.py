"""Periods, totals and `close` through every door, and the inputs that feed them."""

import pytest

from deciban import Model, Producer
from tests.contract.doors import bus_only
from tests.programs import ROOT
from tests.series import START

CANARY = ROOT / "examples" / "models" / "canary.toml"
INPUTS = """
[[inputs]]
topic = "game/+"
die = "table"
counts = { name = "drops.*.item", count = "drops.*.n" }
round = true
seq = "report"
also = true

[[inputs]]
topic = "game/+"
die = { level = 1 }
totals = "ever"
"""


def test_what_waits_outlives_a_crash_and_close_judges_it_once(service, bus):
    service.start(CANARY)
    for minute in range(3):
        for arm, error in (("baseline", 10), ("canary", 90)):
            totals = {"ok": 1_000 * minute + 5, "error": error * minute}
            message = {"die": "api", "arm": arm, "totals": totals, "source": "pod"}
            bus.publish("deciban/throws", message | {"time": START + 60 * minute})
    assert bus.ask("get", die="api")["waiting"] == 2_100
    service.crash()
    closed = bus.ask("close", die="api", transaction="once")
    assert (closed["verdict"], closed["round"]) == ("higher", 1)
    assert bus.ask("get", die="api")["overall"]["difference"]["value"] == pytest.approx(
        0.0727, abs=1e-3
    )
    assert bus.ask("reset", die="api", transaction="once")["round"] == 2
    assert bus.ask("close", die="api", transaction="once") == closed
    assert bus.ask("get", die="api")["decision"] == "open"
    assert [each["throws"] for each in bus.history()] == [4_200]
    assert "no die" in bus.ask("close", die="nobody")["error"]


@bus_only
async def test_a_producer_closes_a_die_after_its_counts(service, broker):
    service.start(CANARY)
    async with Producer(broker.url, Model.load(CANARY)) as rig:
        await rig.tally("api", {"ok": 990, "error": 10}, arm="baseline", time=START)
        await rig.tally("api", {"ok": 900, "error": 100}, arm="canary", time=START + 5)
        assert (await rig.close("api")).verdict == "higher"


@bus_only
def test_inputs_take_lists_of_counts_and_share_a_message(service, bus, tmp_path):
    (config := tmp_path / "inputs.toml").write_text(INPUTS)
    service.start("d6", options=["--config", config])
    for report in (1, 2):
        drops = [{"item": 6, "n": 2.4}, {"item": "1", "n": "3"}, {"item": 6, "n": 1}]
        message = {"table": "chest", "report": report, "drops": drops, "ever": {"2": 4 * report}}
        bus.publish("game/eu", message)
    counts = bus.ask("get", die="chest")["counts"]
    assert (counts["6"], counts["1"], bus.ask("get", die="eu")["throws"]) == (6, 6, 8)


def test_an_input_that_can_never_match_stops_the_start(deciban, broker, tmp_path):
    (config := tmp_path / "inputs.toml").write_text(INPUTS.replace("also = true", ""))
    done = deciban("serve", "--model=d6", "--broker", broker.url, "--config", config)
    assert (done.returncode, "input 2, for game/+, can never match" in done.stderr) == (2, True)
