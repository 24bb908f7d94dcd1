import json

import msgspec
import pytest
from hypothesis import given, settings

from deciban import Model, Tracker
from deciban.bus.inbox import Message
from deciban.errors import InputError
from deciban.protocol.inputs import Input
from deciban.protocol.paths import Pointer
from deciban.protocol.router import Router
from deciban.protocol.topics import Topics
from deciban.sources.mqtt.intake import Intake
from tests.payloads import MESSAGES
from tests.programs import cases

TUB = Model.load("tub")


def taken(payload, topic="deciban/throws", inputs=()):
    """The faces counted by die, and the reasons for what was refused."""
    payload = payload if isinstance(payload, bytes) else payload.encode()
    delivery = Intake(Router(Topics("deciban"), inputs)).read([Message(topic.encode(), payload, 1)])
    outcome = Tracker(TUB).apply(delivery.commands)
    faces = {}
    for entry in outcome.journal:
        faces.setdefault(entry.die, []).extend(symbol + 1 for symbol in entry.what.symbols)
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
        Input("lab/+", die=Pointer(1), face="a", where={"kind": ["x", "y"]}),
        Input("lab/#", die=Pointer(0), face="b"),
    ]
    assert taken('{"kind": "Y", "a": 1, "b": 2}', "lab/red", inputs)[0] == {"red": [1]}
    assert taken('{"kind": "z", "a": 1, "b": 2}', "lab/red", inputs)[0] == {"lab": [2]}
    assert "has no 'a'" in taken('{"kind": "x"}', "lab/red", inputs)[1][0]


@settings(max_examples=cases(600))
@given(MESSAGES.filter(lambda message: not message[0].endswith(("get", "history", "ping"))))
def test_any_payload_is_counted_or_refused(message):
    topic, payload = message
    faces, reasons = taken(payload, topic, [Input("x/+", die="die", face="faces.*")])
    assert (
        faces or reasons or (topic == "x/y" and (not payload or json.loads(payload)["faces"] == []))
    )


def through(payload, model="d6", **mapping):
    """The reports and the refusals, after a device has sent a payload twice."""
    router = Router(Topics("deciban"), [msgspec.convert({"topic": "x"} | mapping, Input)])
    tracker, reasons = Tracker(model if isinstance(model, Model) else Model.load(model)), []
    for _ in range(2):
        found = router.reader(b"x")(json.dumps(payload).encode())
        reasons = [str(each) for each in found if isinstance(each, InputError)]
        outcome = tracker.apply(each for each in found if not isinstance(each, InputError))
        reasons += [each.reason for each in outcome.refusals]
    return {each.die: list(each.counts.values()) for each in tracker.reports()}, reasons


def test_one_number_for_a_whole_message_counts_each_of_its_throws_once():
    rolls = [{"id": "a", "v": 1}, {"id": "b", "v": 2}, {"id": "a", "v": 1}, {"id": "a", "v": 9}]
    counts, _ = through({"n": 5, "rolls": rolls}, die="rolls.*.id", face="rolls.*.v", seq="n")
    assert counts == {"a": [2, 0, 0, 0, 0, 0], "b": [0, 1, 0, 0, 0, 0]}


def test_booleans_and_measurements_are_faces():
    tables = {
        "hypotheses": {"fair": {"pmf": "uniform"}},
        "stop": {"tolerance": 0.5, "alpha": 0.01, "beta": 0.01},
    }
    flags = Model.from_dict(
        "flags", tables | {"faces": ["pass", "fail"], "aliases": {"true": "pass", "false": "fail"}}
    )
    assert through({"id": 1, "ok": [True, False, True]}, flags, die="id", face="ok.*") == (
        {"1": [4, 2]},
        [],
    )
    assert "1 is not a face" in through({"id": 1, "ok": 1}, flags, die="id", face="ok")[1][0]
    gauge = Model.from_dict(
        "gauge", tables | {"faces": ["low", "ok", "high"], "limits": [9.5, 10.5]}
    )
    counts, [reason] = through(
        {"id": 1, "mm": [9.49, 9.5, "10.49", 10.5, 1e3, "ok", True]}, gauge, die="id", face="mm.*"
    )
    assert (counts, "true is not a face" in reason) == ({"1": [2, 6, 4]}, True)


def test_jmespath_reaches_the_rest_and_never_shifts_a_list():
    rolls = [{"id": "a", "v": 1, "ok": True}, {"id": "b", "v": 2}, {"id": "c", "v": 3, "ok": True}]
    places = {"die": {"jmespath": "rolls[?ok].id"}, "face": {"jmespath": "rolls[?ok].v"}}
    assert list(through({"rolls": rolls}, **places)[0]) == ["a", "c"]
    assert through({"rolls": rolls}, **places, where={"jmespath": "length(rolls) > `3`"}) == (
        {},
        [],
    )
    del rolls[0]["id"]
    counts, reasons = through({"rolls": rolls}, **places)
    assert not counts and "gives 1 values for 2 items" in reasons[0]
    with pytest.raises(msgspec.ValidationError, match="is not JMESPath"):
        through({}, die="id", face={"jmespath": "rolls[?"})
