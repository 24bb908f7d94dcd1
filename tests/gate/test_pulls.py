"""Pulls of a past that is put into a real Prometheus, and pulls that are wrong."""

import json
import os
import sqlite3
import time
from collections import Counter

import pytest

from deciban.errors import InputError
from deciban.worker.settings import Settings
from tests.gate.rig import ARM, FACE, MODELS, Prometheus, Site, Worker, config_for, fetch
from tests.programs import until

HOSTILE = 'a"b\\c <i>{x}'


def past(end):
    """Two hours, scraped every 15 s. A scrape's rise is 100 with no error, and 1 or 5 errors."""
    lines = []

    def series(name, values, first=0, **labels):
        text = ",".join(
            f"{key}={json.dumps(each)}" for key, each in {"job": "api", **labels}.items()
        )
        for step, value in enumerate(values, first):
            lines.append(f"{name}{{{text}}} {value} {end - 7_200 + 15 * step + 7}\n")

    for service, errors in (("good", 1), (HOSTILE, 5)):
        for track, step in (("stable", 1), ("canary", errors)):
            own = {"service": service, "track": track, "instance": f"{service} {track}"}
            series("requests_total", range(0, 48_000, 100), code="200", **own)
            series("requests_total", range(0, 480 * step, step), code="500", **own)
    # At a promotion a pod's label changes, and its old requests must not count again.
    for first, track in ((0, "canary"), (400, "stable")):
        own = {"service": "moved", "track": track, "instance": "moved"}
        steps = range(first, 480 if first else 400)
        series("requests_total", (100 * each for each in steps), first, code="200", **own)
        series("up", (1 for _ in steps), first, **own)
    for track in ("stable", "canary"):
        own = {"service": "gauge", "track": track, "instance": track, "code": "200"}
        series("in_flight", (37 * each % 50 for each in range(480)), **own)
    series("summary", range(480), quantile="0.5")
    return "".join(sorted(lines, key=lambda line: line.partition("{")[0]))


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    end = int(time.time()) // 60 * 60
    server = Prometheus(tmp_path_factory.mktemp("past"), history=past(end)).start()
    server.end = end
    yield server
    server.kill()


def errors_from(url, counter="requests_total", arm=ARM, face=FACE, more=""):
    return f"""model = {MODELS}
[[pulls]]
url = "{url}"
counter = '{counter}'
die = {{ label = "service" }}
{arm}
{face}
{more}
"""


def test_a_worker_that_was_down_for_an_hour_catches_up(prometheus, started, tmp_path):
    worker = started(Worker(tmp_path, errors_from(prometheus.url)))

    def turn_back():
        worker.stop()
        with sqlite3.connect(worker.state) as state:
            [[saved]] = state.execute("SELECT value FROM settings WHERE name = 'pulls'")
            earlier = dict.fromkeys(json.loads(saved), 1000 * (prometheus.end - 3_660))
            value = json.dumps(earlier).encode()
            state.execute("UPDATE settings SET value = ? WHERE name = 'pulls'", [value])
        state.close()

    def counted(die):
        status, text = fetch(f"{worker.url}/v1/dice/{die}")
        return status == 200 and json.loads(text)["overall"]["arms"]

    until(lambda: "not been read" not in worker.ask("gate?die=good")["text"])
    steps = 4 * 60 - 1  # The first sample sets the origin, and nothing follows the last minute.
    wanted = {arm: {"ok": 100 * steps, "error": steps} for arm in ("baseline", "canary")}
    for _ in range(2):  # The second time, its bookmark is behind its dice.
        turn_back()
        worker.start()
        until(lambda: counted("good") == wanted)
        time.sleep(0.5)
        assert counted("good") == wanted
    moved = Counter({arm: each["ok"] for arm, each in counted("moved").items()})
    assert moved == {"canary": 100 * (400 - 236 - 1), "baseline": 100 * (476 - 400 - 1)}


def test_since_judges_the_past_and_labels_stay_text(prometheus, deciban, tmp_path):
    (config := tmp_path / "gate.toml").write_text(errors_from(prometheus.url))
    done = deciban("gate", "--config", config, "--since", "50m", "--timeout", 0)
    assert (done.returncode, done.stdout.splitlines()[0]) == (3, f"fail: {HOSTILE}.")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"counter": 'requests_total{job="nothing"}'}, "no series matches"),
        ({"arm": ARM.replace("track", "trak")}, "its label 'trak' is '', which is no arm's"),
        ({"face": FACE.replace('"code"', '"status"')}, "none of its series has the label 'status'"),
        ({"face": FACE.replace("5..", "5xx")}, "fits no code"),
        ({"counter": "in_flight"}, "it is no counter"),
        ({"counter": "requests_total{job=api}"}, "answered 400: invalid parameter"),
    ],
)
def test_a_pull_that_finds_nothing_to_count_says_why(prometheus, deciban, tmp_path, change, reason):
    (config := tmp_path / "gate.toml").write_text(errors_from(prometheus.url, **change))
    done = deciban("gate", "--config", config, "--since", "20m", "--timeout", 0)
    assert done.returncode == 4
    assert reason in done.stdout


def test_what_is_no_classic_histogram_is_named(prometheus, deciban, tmp_path):
    text = config_for(prometheus.url, period="1m").replace("'seconds{", "'summary{")
    (config := tmp_path / "gate.toml").write_text(text)
    done = deciban("gate", "x latency", "--config", config, "--timeout", 0)
    assert "a native histogram or a summary" in done.stdout


def test_a_refused_token_is_named_and_stays_secret(started, tmp_path):
    heard = []

    def refuse(request):
        heard.append(request.headers["Authorization"])
        return 401, json.dumps({"status": "error", "error": f"{heard[-1]} is wrong"})

    url, environment = f"http://{started(Site(refuse)).address}", {"SECRET": "sesame-street"}
    config = errors_from(url, more='token = { env = "SECRET" }')
    worker = started(Worker(tmp_path, config, env=os.environ | environment))
    worker.wait_for("pull failing")
    text = worker.ask("gate?die=api")["text"]
    worker.stop()
    assert heard[0] == "Bearer sesame-street"
    assert "answered 401" in text
    assert "sesame" not in text + worker.output()
    assert not any(b"sesame" in path.read_bytes() for path in tmp_path.glob("state.db*"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'requests_total'", "'rate(requests_total[1m])'", "no function around them"),
        ("counter =", "histogram =", "takes faces"),
        ('baseline = "stable"', 'base = "stable"', "has no arm 'base'"),
        ('error = "5..", ok = ".*"', 'ok = ".*", error = "5.."', "error can never match"),
        ('"5.."', '"5(("', "is wrong"),
        (ARM, "", "`arm` is missing"),
        ('label = "code", ', "", "needs the `label`"),
        ("http://", "ftp://", "its url must be"),
        ("[[pulls]]", '[[pulls]]\ntoken = { env = "NOT_SET" }', "NOT_SET is not set"),
    ],
)
def test_a_wrong_pull_is_refused_at_the_start(old, new, message, tmp_path):
    (config := tmp_path / "gate.toml").write_text(
        errors_from("http://127.0.0.1:1").replace(old, new)
    )
    settings = Settings.gather(config)
    with pytest.raises(InputError, match=f"^pull 1: .*{message}"):
        settings.pulls_for(settings.catalogue())
