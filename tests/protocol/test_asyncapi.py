"""The AsyncAPI document, held to its generator, to AsyncAPI's schema and to real messages."""

import copy
import json
import os
import re
import subprocess
import sys

import pytest
from jsonschema import Draft7Validator

from deciban.protocol.asyncapi import document
from tests.programs import ROOT, Process, program, until

DOCUMENT = json.loads((ROOT / "docs" / "asyncapi.json").read_text())


def test_the_document_is_up_to_date():
    assert document() == DOCUMENT, "run: python -m deciban.protocol.asyncapi > docs/asyncapi.json"


def test_the_document_passes_asyncapis_own_schema(tmp_path):
    install = [program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit"]
    done = subprocess.run(
        [*install, "--fetch-retries=0", "@asyncapi/specs@6.11.1"], capture_output=True, timeout=120
    )
    if done.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("npm cannot fetch @asyncapi/specs")
    schema = tmp_path / "node_modules/@asyncapi/specs/schemas/3.0.0-without-$id.json"
    validator = Draft7Validator(json.loads(schema.read_text()))
    validator.validate(DOCUMENT)
    assert not validator.is_valid(DOCUMENT | {"operations": {"throws": {"action": "publish"}}})


def fitting(message):
    """The channel of a real message, and those of its messages that it fits."""
    [(name, channel)] = [
        (name, channel)
        for name, channel in DOCUMENT["channels"].items()
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", channel["address"]), message.topic)
    ]
    assert message.qos == DOCUMENT["operations"][name]["bindings"]["mqtt"]["qos"]
    # Stricter than the document, so that a field which it forgets is noticed.
    components = copy.deepcopy(DOCUMENT["components"])
    for schema in components["schemas"].values():
        schema["additionalProperties"] = False
    for kind in channel["messages"]:
        described = components["messages"][kind]
        text = message.payload.decode()
        payload = text if described.get("contentType") or not text else json.loads(text)
        if Draft7Validator({**described["payload"], "components": components}).is_valid(payload):
            yield name, kind


def test_real_messages_of_every_kind_fit_the_document(mosquitto, serve, bus):
    worker = serve("--model", "tub", "--model", ROOT / "examples/models/diagnosis.toml")
    bus.throw("a/b", *[6] * 30, source="rig 7", seq=1, time="2030-01-01T00:00:00Z")
    bus.throw("coin", "H", "T", "edge", model="coin", source="rig 7", seq=1)
    bus.publish("deciban/throws/red", 6)
    bus.publish("deciban/throws/c", [{"evidence": {"float_test": "tilts"}, "model": "diagnosis"}])
    bus.heard("dice/+", 4)
    bus.ask("ping")
    for die in ("a/b", "c", "coin", "nobody"):
        bus.ask("get", die=die, definition=True)
    bus.ask("history", after=0)
    bus.ask("shortlist")
    bus.ask("gate", dice=["a/b", "nobody"])
    bus.ask("retract", die="coin", source="rig 7", seq=1)
    bus.ask("close", die="coin")
    bus.ask("reset", die="a/b")
    bus.ask("reset", die="red", forget=True)
    bus.heard("decisions/a%2Fb", 2)
    worker.stop()
    until(lambda: b"offline" in bus.raw("deciban/status"))

    seen = set()
    for message in list(bus.messages):
        if message.topic == "deciban/request/ping" and not message.qos:
            continue  # The worker's own, as it starts.
        if re.search(r"/markers/(?!owner)|\$sample$", message.topic):
            continue
        kinds = set(fitting(message))
        assert kinds, (message.topic, message.payload)
        seen |= kinds
    assert {channel for channel, _ in seen} == set(DOCUMENT["channels"])
    assert {kind for _, kind in seen} == set(DOCUMENT["components"]["messages"])


def test_the_example_consumer_prints_each_decision_once(serve, broker, bus, started, tmp_path):
    serve()
    bus.throw("red", *[6] * 14)
    [decision] = bus.heard("decisions/red", 1)
    command = [sys.executable, ROOT / "examples" / "consumer.py", "127.0.0.1", broker.port]
    consumer = started(Process(command, tmp_path / "consumer.log")).spawn().wait_for("red")
    bus.publish("deciban/decisions/red", decision)
    bus.ask("reset", die="red")
    bus.throw("blue", 1, 1, 1, 1)
    assert consumer.wait_for("blue").output().splitlines() == [
        "'red' is loaded (14 throws)",
        "'blue' is fair (4 throws)",
    ]
