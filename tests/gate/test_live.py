"""Releases that are judged while a real Prometheus scrapes their pods."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gate.rig import Pod, Prometheus, Worker, config_for, exporter, fetch
from tests.gate.stand_ins import TOKEN, actions, argo, flagger
from tests.programs import until

RELEASES = {"failing": {"errors": 0.1}, "slow": {"slower": 1.3}, "healthy": {}}

pytestmark = pytest.mark.waits


def scraped(started, tmp_path, pods):
    prometheus = started(Prometheus(tmp_path, pods, started(exporter(pods)).address))
    pods[0].after_scrapes(2)
    return prometheus


def test_each_door_gives_each_release_its_verdict(started, tmp_path, deciban, mosquitto):
    pods = [Pod(name, "stable") for name in RELEASES]
    pods += [Pod(name, "canary", **how) for name, how in RELEASES.items()]
    url = scraped(started, tmp_path, pods).url
    arguments = "--http-write", "--http-token", TOKEN
    worker = started(Worker(tmp_path, config_for(url), *arguments, broker=mosquitto.url))

    def alone(name):
        (path := tmp_path / f"{name}.toml").write_text(config_for(url, f'service="{name}"'))
        return deciban("gate", "--config", path, "--timeout", "1m")

    def on_the_bus(name):
        dice = f"{name} errors", f"{name} latency"
        return deciban("gate", *dice, "--revision", "v1", "--broker", mosquitto.url, "--json")

    doors = {
        "argo": lambda name: argo(worker.url, name, "v1"),
        "flagger": lambda name: flagger(worker.url, name, "v1"),
        "actions": lambda name: actions(worker.url, name, "v1", dict(os.environ)),
        "alone": alone,
        "bus": on_the_bus,
    }
    with ThreadPoolExecutor(15) as pool:
        running = {door: pool.map(ask, RELEASES) for door, ask in doors.items()}
        ended = {door: list(each) for door, each in running.items()}

    assert ended["argo"] == ["Failed", "Failed", "Successful"]
    assert ended["flagger"] == ["Failed", "Failed", "Succeeded"]
    assert [steps for steps, _ in ended["actions"]] == [["Roll back"], ["Roll back"], ["Promote"]]
    for runs in ([done for _, done in ended["actions"]], ended["alone"], ended["bus"]):
        assert [done.returncode for done in runs] == [3, 3, 0], runs
    failing, slow, healthy = (done.stdout for done in ended["alone"])
    assert failing.startswith("fail: failing errors.\n  failing errors: higher")
    assert slow.startswith("fail: slow latency.\n  slow latency: higher")
    assert healthy.startswith("pass: healthy errors and healthy latency.")
    assert "\x1b" not in ended["alone"][0].stderr
    assert ended["alone"][0].stderr.startswith("[0:00] wait")
    lift = json.loads(ended["bus"][0].stdout)["reports"][0]["overall"]["lift"]
    assert lift["low"] < 4 < lift["high"]


def test_nothing_passes_without_fresh_data_of_its_own(started, tmp_path):
    names = "clean", "dying", "stopping", "lonely", "idle", "app"
    pods = {(name, track): Pod(name, track) for name in names for track in ("stable", "canary")}
    for track in ("stable", "canary"):
        pods["clean", track].errors, pods["clean", track].requests = 0, 2_000
        pods["idle", track].requests = 0
    pods["lonely", "canary"].is_up = False
    prometheus = scraped(started, tmp_path, list(pods.values()))
    worker = started(Worker(tmp_path, config_for(prometheus.url), "--http-write"))

    def comes_to(status, name, revision="a"):
        def reply():
            gated = worker.gate(f"{name} errors", revision=revision)
            return gated["status"] == status and gated

        return until(reply, 60)

    for name in names:
        worker.gate(f"{name} errors", revision="a")
    for name in ("clean", "dying", "stopping", "app"):
        comes_to("pass", name)
    assert "Nothing has come from canary" in comes_to("wait", "lonely")["text"]
    assert argo(worker.url, "idle", "a", 0, count=9, inconclusiveLimit=9) == "Inconclusive"
    assert flagger(worker.url, "lonely", "a", 3, 0) == "WaitingPromotion"

    pods["dying", "canary"].is_up = False
    pods["stopping", "canary"].requests = pods["stopping", "stable"].requests = 0
    pods["app", "canary"].errors = 0.2
    assert worker.gate("app errors", revision="b")["status"] == "wait"
    assert worker.ask("gate?die=app%20errors&revision=a")["reports"] == []
    assert "Set aside" in comes_to("fail", "app", "b")["text"]
    pods["app", "canary"].errors = 0.02
    assert worker.gate("app errors", revision="a")["status"] == "wait"
    assert comes_to("pass", "app")["rounds"] == {"app errors": 3}
    assert "'pod-3' cannot be scraped" in comes_to("wait", "dying")["text"]
    assert "Nothing has come from baseline for" in comes_to("wait", "stopping")["text"]

    comes_to("pass", "clean")
    prometheus.kill()
    assert "cannot be reached" in comes_to("wait", "clean")["text"]
    until(lambda: "deciban_failing_pulls 2.0" in fetch(f"{worker.url}/metrics")[1])
    worker.wait_for("pull failing")


def test_counts_equal_the_exporters_own_whatever_happens(started, tmp_path):
    stable, old = Pod("api", "stable", requests=0), Pod("api", "canary", errors=0, requests=0)
    new = Pod("api", "canary", requests=0, is_up=False)
    prometheus = scraped(started, tmp_path, [stable, old, new])
    worker = started(Worker(tmp_path, config_for(prometheus.url)))
    stable.after_scrapes(3)

    stable.requests = old.requests = 500
    old.after_scrapes(3)
    old.errors, new.is_up = 0.002, True  # Its error series appears only now.
    new.after_scrapes(2)
    new.requests = 300
    worker.stop(signal.SIGKILL)
    stable.restart()
    old.after_scrapes(3)
    old.restart()
    worker.start()
    new.is_up = False
    stable.after_scrapes(3)
    new.is_up, old.is_up = True, False
    stable.after_scrapes(2)
    prometheus.stop()
    prometheus.start()
    new.after_scrapes(2)
    worker.stop(signal.SIGKILL)
    worker.start()
    stable.requests = new.requests = 0
    new.after_scrapes(2)

    served = {"baseline": stable.served, "canary": old.served + new.served}
    wanted = {arm: {"ok": each["200"], "error": each["503"]} for arm, each in served.items()}
    timed = {arm: each.total() for arm, each in served.items()}
    # Each pull reads at its own pace, so either may be a period behind the other.
    assert comes_to_equal(lambda: worker.counted("api errors"), wanted) == wanted
    assert comes_to_equal(lambda: worker.counted("api latency"), timed) == timed


def comes_to_equal(read, wanted, seconds=30):
    """What it reads at last, so that a failure shows the difference."""
    deadline = time.monotonic() + seconds
    until(lambda: read() == wanted or time.monotonic() > deadline, seconds + 10)
    return read()
