"""Numbers, many arms and the shortlist through every door."""

import json

import numpy as np
import pytest

from tests.programs import ROOT

MODELS = [ROOT / "examples" / "models" / f"{name}.toml" for name in ("bore", "latency", "revenue")]


def test_numbers_outlive_a_crash_and_their_export_replays(service, bus, door, deciban, tmp_path):
    service.start(*MODELS)
    random = np.random.default_rng(0)
    good, bad = random.normal([[74], [74.02]], 0.01, (2, 300)).round(4)
    bus.publish("deciban/throws/good", good[:150].tolist())
    bus.publish("deciban/throws", {"die": "bad", "values": [*bad[:150], "oops"]})
    for _ in range(12):
        for arm in "ABCD":
            values = random.normal(10 + 5 * (arm == "C"), 1, 40).tolist()
            bus.publish(
                "deciban/throws", {"die": "shop", "model": "revenue", "arm": arm, "values": values}
            )
    buckets = {"buckets": {"0.1": 4, "+Inf": 5}, "sum": 0.4, "time": 1e9}
    bus.publish("deciban/throws", {"die": "api", "model": "latency", "arm": "canary", **buckets})
    assert bus.ask("get", die="api")["waiting"] == 5
    assert bus.ask("get", die="shop")["throws"] and bus.ask("get", die="bad")["code"] == 1
    assert bus.ask("get", die="good")["summary"]["count"] == 150
    service.crash()

    bus.publish("deciban/throws", {"die": "good", "values": good[150:].tolist()})
    report = bus.ask("get", die="good")
    assert (report["verdict"], report["summary"]["mean"]) == ("within", pytest.approx(good.mean()))
    assert bus.ask("close", die="shop")["verdict"] == "higher"
    comparisons = bus.ask("get", die="shop")["comparisons"]
    assert {arm: each["code"] for arm, each in comparisons.items()} == {"B": -1, "C": 1, "D": -1}
    listed = bus.ask("shortlist", fdr=0.1)
    names = [each["die"] for each in listed] if "http" in door else listed["dice"]
    assert sorted(names) == ["bad", "shop"]

    (export := tmp_path / "export.jsonl").write_text(service.export())
    assert json.dumps(bad[0]) in export.read_text()
    replayed = map(json.loads, deciban("replay", export, "--json").stdout.splitlines())
    assert {each["die"]: each for each in replayed}["good"] | {"transaction": 0} == report | {
        "transaction": 0
    }
