import json

import msgspec
import pytest
from hypothesis import given, settings

from deciban import Model, Tracker
from deciban.bus.codec import Message
from deciban.protocol.inputs import Input, Level
from deciban.protocol.router import Router
from deciban.protocol.topics import Topics
from deciban.worker.intake import Intake
from tests.payloads import MESSAGES

TUB = Model.load("tub")


def taken(payload, topic="deciban/throws", inputs=()):
    """The faces counted by die, and the reasons for what was refused."""
    payload = payload if isinstance(payload, bytes) else payload.encode()
    delivery = Intake(Router(Topics("deciban"), inputs)).read([Message(topic.encode(), payload, 1)])
    outcome = Tracker(TUB).apply(delivery.commands)
    faces = {}
    for entry in outcome.journal:
        faces.setdefault(entry.die, []).extend(symbol + 1 for symbol in entry.symbols)
    reasons = [reason for _, reason in delivery.faults] + [r.reason for r in outcome.refusals]
    msgspec.json.encode([outcome.receipts, outcome.journal, reasons, delivery.requests])
    return faces, reasons


@pytest.mark.parametrize("payload", ["6", '"6"', " 06\n", "6.0", "[6]", '{"face": 6, "other": {}}'])
def test_a_bare_face_is_enough_on_a_dies_topic(payload):
    assert taken(payload, "deciban/throws/a%2Fb") == ({"a/b": [6]}, [])


def test_good_throws_around_bad_ones_count():
    payload = '[{"die": 7, "face": 2}, {"die": 7, "face": NaN}, 5, '
    payload += '{"die": "7", "faces": [3, 1e999, true, 4]}]'
    faces, reasons = taken(payload)
    assert (faces, len(reasons)) == ({"7": [2, 3, 4]}, 4)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ("", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b'{"die": "a", "face": 6}\0', "ends in a NUL byte"),
        (b"6\0", "ends in a NUL byte"),
        ("6".encode("utf-16-be"), "holds a NUL byte"),
        ("6", "names no die"),
        ('{"face": 6}', "`die` is missing"),
        ('{"die": "a"}', "`face` is missing"),
        ('{"die": "a", "face": 6, "faces": [6]}', "not both"),
        ('{"die": "a", "face": 6, "seq": 1}', "needs a `source`"),
        ('{"die": "a", "face": 6, "seq": 0, "source": "s"}', "`seq` must be"),
        ('{"die": "a", "face": 6, "time": "noon"}', "`time` must be"),
        ('{"die": "a", "face": 6, "model": "../secret.toml"}', "neither served nor a preset"),
        ('{"die": "\\ud800", "face": 6}', "not valid Unicode"),
        (json.dumps({"die": "a" * 201, "face": 6}), "limit of 200 characters"),
        (json.dumps({"die": "a", "face": 6, "source": "s" * 201}), "limit of 200 characters"),
        (json.dumps({"die": "a", "faces": [1] * 100_001}), "limit of 100,000 throws"),
        ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_message_is_refused_with_its_cause(payload, reason):
    faces, [given_reason] = taken(payload)
    assert not faces
    assert reason in given_reason


def test_the_topic_and_the_payload_must_name_the_same_die():
    assert "the topic names" in taken('{"die": "b", "face": 6}', "deciban/throws/a")[1][0]


def test_two_devices_in_one_message_stay_apart():
    mapping = Input("hub", die="*.id", face="*.side", where={"*": {"moved": True}})
    payload = {
        "x": {"id": "a", "side": 1, "moved": True},
        "y": {"id": "b", "side": 2, "moved": 1},
        "z": {"id": "c", "side": 3, "moved": True},
    }
    assert taken(json.dumps(payload), "hub", [mapping]) == ({"a": [1], "c": [3]}, [])


def test_the_first_input_that_matches_takes_the_message():
    inputs = [
        Input("lab/+", die=Level(1), face="a", where={"kind": ["x", "y"]}),
        Input("lab/#", die=Level(0), face="b"),
    ]
    assert taken('{"kind": "Y", "a": 1, "b": 2}', "lab/red", inputs)[0] == {"red": [1]}
    assert taken('{"kind": "z", "a": 1, "b": 2}', "lab/red", inputs)[0] == {"lab": [2]}
    assert "has no 'a'" in taken('{"kind": "x"}', "lab/red", inputs)[1][0]


@settings(max_examples=600)
@given(MESSAGES.filter(lambda message: not message[0].endswith(("get", "history", "ping"))))
def test_any_payload_is_counted_or_refused(message):
    topic, payload = message
    faces, reasons = taken(payload, topic, [Input("x/+", die="die", face="faces.*")])
    assert faces or reasons or message == ("x/y", b"")
