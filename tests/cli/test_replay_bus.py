"""`replay --broker` against a real worker, and an export of what that worker did."""

import asyncio
import io
import json
from types import SimpleNamespace

import pytest

from deciban import Model, Tracker
from deciban.cli import replay_broker
from deciban.protocol.commands import Command, Faces
from deciban.sources.sending.recording import Recording
from deciban.sources.sending.resumption import Resumption

CAPTURE = """\
deciban/throws {"die": "red", "faces": [1, 1], "source": "rig", "seq": 1}
deciban/throws {"die": "red", "faces": [1, 1, 9, 1], "source": "rig", "seq": 2}
deciban/request/reset {"die": "red"}
deciban/throws {"die": "red", "faces": [6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6]}
deciban/throws {"die": "big", "face": 20, "model": "d20", "time": "2025-03-01T12:00:00Z"}
"""


def outcomes(result):
    assert result.returncode == 0, result.stderr
    reports = map(json.loads, result.stdout.splitlines())
    return [(r["die"], r["round"], r["verdict"], r["throws"], r["late"]) for r in reports]


def test_a_file_sent_twice_counts_once_and_its_export_replays(deciban, broker, serve):
    worker = serve("--model", "tub")
    arguments = ["replay", "-", "--model=tub", "--skip-invalid", "--json", "--broker", broker.url]
    for _ in range(2):
        result = deciban(*arguments, input=CAPTURE)
        assert outcomes(result) == [("red", 2, "loaded", 14, 1), ("big", 1, "undecided", 1, 0)]
    assert "sending 0 new throws" in result.stderr

    export = deciban("export", "--state", worker.state).stdout
    assert outcomes(deciban("replay", "-", "--json", input=export)) == [
        ("red", 1, "fair", 4, 0),
        ("red", 2, "loaded", 14, 1),
        ("big", 1, "undecided", 1, 0),
    ]


def test_nothing_is_sent_unless_the_model_and_the_whole_file_are_right(deciban, broker, serve, bus):
    serve("--model", "tub")
    arguments = ["replay", "-", "--model", "tub", "--broker", broker.url]
    for extra, text, message in [
        (["--p2", "0.9"], "6\n", "defines the model tub differently"),
        ([], "6\n6\n7\n", "line 3: 7 is not a face"),
    ]:
        result = deciban(*arguments, *extra, input=text)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert bus.raw("deciban/throws") == []

    result = deciban(*arguments, input="time,face\n2025-03-01 12:00:00,6\n")
    assert "stdin: undecided after 1 throw" in result.stdout
    message = bus.heard("throws", 1)[0]
    assert (message["model"], message["seq"], message["time"]) == ("tub", 1, 1_740_830_400)


def test_nothing_is_sent_to_a_die_whose_round_follows_another_model(deciban, broker, serve):
    serve("--model", "d6", "--model", "tub")
    arguments = ["replay", "-", "--json", "--broker", broker.url, "--model"]
    outcomes(deciban(*arguments, "d6", input="die,face\nred,1\n"))
    text = "die,face\nnew,6\nred,6\nred,6\n"
    result = deciban(*arguments, "tub", input=text)
    assert result.returncode == 2
    assert "nothing was sent: at the worker, 'red' follows d6 (not tub)" in result.stderr

    assert deciban("reset", "red", "--broker", broker.url).returncode == 0
    assert outcomes(deciban(*arguments, "tub", input=text)) == [
        ("new", 1, "undecided", 1, 0),
        ("red", 2, "undecided", 2, 0),
    ]


def test_the_brokers_variable_does_not_make_a_replay_publish(deciban, broker, monkeypatch):
    monkeypatch.setenv("DECIBAN_BROKER", broker.url)  # No worker is there to answer.
    result = deciban("replay", "-", "--model", "tub", "--json", input="6\n")
    assert outcomes(result) == [("stdin", 1, "undecided", 1, 0)]


@pytest.mark.parametrize(("speed", "moments"), [(1, [0, 10, 40]), (4, [0, 2.5, 10])])
def test_throws_keep_their_recorded_pace(monkeypatch, speed, moments):
    clock, sent = [0.0], []

    async def sleep(seconds):
        clock[0] += max(seconds, 0)

    async def throw(*_, **__):
        sent.append(clock[0])

    monkeypatch.setattr(replay_broker, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(replay_broker, "asyncio", SimpleNamespace(sleep=sleep))
    tracker = Tracker(Model.load("d6"))
    recording = Recording("-", "rolls", io.BytesIO(), tracker)
    recording.add(
        tracker.apply(Command("red", Faces([6]), time=at) for at in (1_000.0, 1_010.0, 1_040.0))
    )
    sender = SimpleNamespace(send=throw)
    asyncio.run(replay_broker._send(Resumption(recording, "s"), sender, speed))
    assert sent == moments
