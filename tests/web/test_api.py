"""HTTP alone. What it shares with the bus is in tests/contract/."""

import http.client
import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import openapi_spec_validator
import pytest

from tests.endpoint import Endpoint
from tests.programs import until

TOKEN = "s3cret-0123456789abcdef"
THROW = json.dumps({"die": "red", "face": 6})


def test_a_reply_has_the_reports_and_names_what_did_not_count(alone, web):
    alone()
    status, reply = web.call("/v1/throws/red", [6] * 14)
    assert (status, reply["errors"]) == (200, [])
    assert [(r["verdict"], r["log_odds"]) for r in reply["reports"]] == [("loaded", 5.792003)]

    status, reply = web.call("/v1/throws", [{"die": "a/b", "faces": [1, 7]}, {"face": 1}])
    assert (status, [r["throws"] for r in reply["reports"]], len(reply["errors"])) == (200, [1], 2)
    assert web.get("a/b")["counts"]["1"] == 1
    for body in ({"die": "new", "face": 7}, b"{", b"", b"\xff", []):
        assert web.call("/v1/throws", body)[0] == 400
    assert web.call("/v1/throws/red", b" " * 2**20 + b"66")[0] == 413
    assert web.call("/v1/dice/new") == (404, {"error": "there is no die 'new'."})
    assert "'flaged' is unknown" in web.call("/v1/history?flaged")[1]["error"]
    assert [each["die"] for each in web.call("/v1/history?flagged")[1]["events"]] == ["red"]


@pytest.mark.parametrize("where", ["alone", "gateway"])
def test_the_pages_of_dice_hold_each_once(where, request, web):
    if where == "alone":
        request.getfixturevalue("alone")()
    else:
        cluster, broker = map(request.getfixturevalue, ["cluster", "broker"])
        cluster.output("init", "--model=tub", "--partitions=2")
        cluster.node("worker").spawn()
        cluster.node("gateway", "--broker", broker.url, *web.writable).start()
    names = [f"{number} é&" for number in range(250)]
    assert web.call("/v1/throws", [{"die": name, "face": 2} for name in names])[0] == 200
    seen, query = [], {"limit": 40}
    while query:
        page = web.call(f"/v1/dice?{urlencode(query)}")[1]
        assert len(page["dice"]) <= 40
        seen += [each["die"] for each in page["dice"]]
        query = page.get("next") and query | {"page": page["next"]}
    assert sorted(seen) == sorted(names)


def test_numbered_throws_count_once_through_kills(alone, web):
    worker, finish = alone("--model=d6"), threading.Event()

    def rig(source):
        rng, faces = random.Random(source), []
        while not finish.is_set():
            faces.append(rng.randint(1, 6))
            body = json.dumps(
                {"die": "red", "face": faces[-1], "source": source, "seq": len(faces)}
            )
            until(lambda body=body: is_taken(body), 60)
        return faces

    def is_taken(body):
        try:
            return web.status("/v1/throws", "POST", body) == 200
        except (OSError, http.client.HTTPException):
            return False

    def thrown():
        report = web.json("/v1/dice/red")
        return report.get("throws", 0) + report.get("late", 0)

    with ThreadPoolExecutor(8) as pool:
        rigs = pool.map(rig, range(8))
        try:
            for _ in range(3):
                until(lambda before=thrown(): thrown() > before + 200)  # noqa: B008
                worker.kill()
                worker.start()
        finally:
            finish.set()
        faces = [face for each in rigs for face in each]
    report = web.get("red")
    late = report.get("late_counts") or {}
    counted = {int(face): n + late.get(face, 0) for face, n in report["counts"].items()}
    assert counted == {face: faces.count(face) for face in range(1, 7)}


def test_nothing_is_written_without_leave(serve, web, bus):
    def refusals(**headers):
        paths = "/v1/throws", "/v1/throws/red", "/v1/dice/red/reset"
        return {web.status(path, "POST", THROW, **headers) for path in paths}

    reader = serve("--model=tub", "--http", web.port)
    bus.throw("red", 1)
    assert refusals() == {403}
    reader.stop()

    serve("--model=tub", *web.writable, env=os.environ | {"DECIBAN_HTTP_TOKEN": TOKEN})
    right = {"Authorization": f"Bearer {TOKEN}"}
    assert refusals() == refusals(Authorization="Bearer wrong") == {401}
    for foreign in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{web.port + 1}"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://other.example", "Host": "other.example"},
    ):
        assert refusals(**right, **foreign) == {403}
    assert [bus.ask("get", die="red")[key] for key in ("round", "throws")] == [1, 1]
    assert web.status("/v1/throws", "POST", THROW, Origin=web.url[:-1], **right) == 200


def test_another_sites_page_cannot_write(alone, web, browser, started):
    alone()
    page = browser.new_page()
    page.goto(started(Endpoint()).url)
    send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    with page.expect_request(f"{web.url}v1/throws"):
        page.evaluate(send, [f"{web.url}v1/throws", THROW])
    page.close()
    assert web.call("/v1/dice")[1]["dice"] == []


def test_with_no_broker_the_door_must_be_open(deciban):
    done = deciban("serve", "--broker=none", "--model=tub")
    assert (done.returncode, "--http-write" in done.stderr) == (2, True)


def test_the_document_is_valid_and_schemathesis_finds_no_fault(alone, web, tmp_path):
    worker = alone()
    web.throw("red", *[6] * 30)
    openapi_spec_validator.validate(web.document)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    run = f"run {web.url}v1/openapi.json -c {checks} -n 12 --seed 1 --phases fuzzing"
    command = [sys.executable, "-m", "schemathesis.cli", *run.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=200)
    assert done.returncode == 0, done.stdout
    assert "passed" in done.stdout
    assert "Traceback" not in worker.output()


def test_a_verdict_that_falls_is_withdrawn_for_all_who_heard_it(serve, web, bus, deciban, broker):
    worker = serve("--model", "tub", *web.writable)
    bus.throw("red", *[6] * 14, source="rig", seq=1)
    [decision] = bus.heard("decisions/red", 1)
    done = deciban("retract", "red", "--source", "rig", "--seq", 14, "--broker", broker.url)
    assert done.stdout.startswith("red: undecided after 13 throws")
    [alert] = bus.heard("alerts/red", 1)
    assert (alert["kind"], alert["withdraws"]) == ("withdrawn", decision["id"])
    until(lambda: bus.raw("deciban/decisions/red")[-1] == b"")

    worker.kill()
    worker.start()
    web.throw("red", 6, source="rig", seq=14)
    for status, transaction in ((200, "once"), (200, "once"), (404, "again")):
        body = {"source": "rig", "seq": 2, "transaction": transaction}
        assert web.call("/v1/dice/red/retract", body)[0] == status
    web.throw("never", *[6] * 12)
    assert web.get("red") == web.get("never") | {"die": "red"}
    exported = deciban("export", "red", "--state", worker.state).stdout
    assert json.loads(deciban("replay", "-", "--json", input=exported).stdout) == web.get("red")
