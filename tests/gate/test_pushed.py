"""The gate over counts that are sent to the worker, and the commands' `--url`."""

import json
import time

import pytest

from tests import forks
from tests.gate.rig import MODELS, Worker, fetch
from tests.programs import ROOT, Process


@pytest.fixture
def worker(started, tmp_path):
    return started(Worker(tmp_path, f"model = {MODELS}", "--http-write"))


def minutes(worker, first, errors=100, count=12):
    times = (time.time() + 60 * each for each in range(first, first + count))
    sent = [
        {"arm": arm, "counts": {"ok": 10_000 - bad, "error": bad}, "time": when}
        for place, when in enumerate(times)
        for arm, bad in (("baseline", 100 + place % 3), ("canary", errors + place % 2))
    ]
    worker.ask("throws/api", sent)


def test_a_revision_counts_nothing_from_before_it(worker):
    assert worker.gate("api", revision=1)["status"] == "wait"
    minutes(worker, -12)
    gated = worker.gate("api", revision="1")
    assert gated["status"] == "wait"
    assert "first whole period: 240,000 throws" in gated["text"]
    minutes(worker, 1)
    assert worker.gate("api", revision=1)["status"] == "pass"
    assert worker.gate("api", "other", revision=1)["status"] == "wait"
    assert worker.gate()["status"] == "wait"
    assert worker.ask("gate?die=api&revision=2")["status"] == "wait"
    worker.stop()
    assert worker.start().gate("api", revision=1)["status"] == "pass"


def test_the_rise_of_totals_that_straddles_two_revisions_is_set_aside(worker):
    def send(errors):
        worker.ask("throws/api", {"arm": "canary", "source": "pod", "totals": {"error": errors}})

    send(5)
    worker.gate("api", revision="next")
    send(905)
    send(907)
    gated = worker.gate("api", revision="next")
    assert gated["reports"][0]["throws"] == 2
    assert "900 throws" in gated["text"]


@pytest.mark.parametrize(
    ("options", "key"), [(["--repeat"], "stop.repeat"), (["--set", "stop.side=both"], "stop.side")]
)
def test_a_model_that_cannot_gate_is_refused_and_its_round_stays(options, key, started, tmp_path):
    canary = (ROOT / "examples/models/canary.toml").read_text()
    (tmp_path / "model.toml").write_text(canary.replace("negligible", "# "))
    worker = started(Worker(tmp_path, 'model = "model.toml"', "--http-write", *options))
    minutes(worker, 0, count=2)
    status, text = fetch(f"{worker.url}/v1/gate", {"dice": ["api"], "revision": "v2"})
    assert (status, key in text) == (400, True)
    assert worker.ask("dice/api")["round"] == 1


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("gate", {"dice": ["api"], "revison": "v2"}),
        ("gate", {"dice": ["api"], "revision": ""}),
        ("gate", ["api"]),
        ("gate", {"dice": "api"}),
        ("gate", {}),
        ("flagger/promote", {"checksum": "", "metadata": {"dice": "api"}}),
        ("flagger/rollback", {"checksum": "c", "metadata": {}}),
    ],
)
def test_a_request_that_might_be_answered_from_an_old_round_is_refused(worker, path, body):
    status, text = fetch(f"{worker.url}/v1/{path}", body)
    assert (status, "Unicode" in text) == (400, False)


def test_a_waiting_gate_whose_round_is_taken_exits_with_1(worker, started, tmp_path):
    command = [*forks.DECIBAN, "gate", "api", "--revision", "a", "--url", worker.url]
    waiting = started(Process(command, tmp_path / "gate.log")).spawn().wait_for("wait: for api")
    worker.stop()
    waiting.wait_for("no worker answered")
    worker.start().gate("api", revision="b")
    assert waiting.process.wait(30) == 1
    assert "was taken by another revision" in waiting.output()


def test_the_commands_ask_a_worker_at_its_url(worker, deciban):
    def run(*words):
        return deciban(*words, "--url", worker.url)

    minutes(worker, 0, errors=500)
    worker.ask("throws", {"die": "../a b?#%", "model": "tub", "faces": [6, 6]})
    assert run("get", "../a b?#%").stdout.startswith("../a b?#%: undecided after 2")
    assert run("gate", "api").returncode == 3
    assert "api" in run("shortlist").stdout
    assert json.loads(run("history", "api", "--flagged", "--json").stdout)["verdict"] == "higher"
    assert run("close", "api").stdout.startswith("api: higher")
    assert run("reset", "api").stdout == "api starts round 2.\n"
    assert run("gate", "api", "--timeout", "0").returncode == 4
    assert (run("get", "nobody").returncode, run("get", "api", "--broker", "x").returncode) == (
        2,
        2,
    )
    worker.stop()
    assert run("get", "api").returncode == 1
