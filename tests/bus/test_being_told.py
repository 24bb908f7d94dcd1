"""A `Consumer` and a webhook miss nothing."""

import asyncio
import json
import signal
import sys
import threading

import pytest
from standardwebhooks import Webhook

from deciban import Consumer, ServiceError
from tests.endpoint import Endpoint
from tests.programs import Process, until

SECRET = "whsec_" + "c2VjcmV0" * 4
LISTEN = """
import asyncio, pathlib, sys
from deciban import Consumer
async def main(url, path):
    ids = path.read_text().split()
    with path.open("a", buffering=1) as out:
        async with Consumer(url, after=ids[-1] if ids else None) as events:
            async for event in events:
                print(event.id, file=out)
asyncio.run(main(sys.argv[1], pathlib.Path(sys.argv[2])))
"""


def hooked(tmp_path, *endpoints, more=""):
    text = "".join(f'[[webhooks]]\nurl = "{each.url}"\n{more}\n' for each in endpoints)
    (path := tmp_path / "hooks.toml").write_text(text)
    return "--model=tub", "--config", path


def decide(bus, names, face=1):
    bus.publish(
        "deciban/throws",
        [{"die": name, "faces": [face] * (14 if face == 6 else 4)} for name in names],
    )


@pytest.mark.long
def test_ten_thousand_events_come_through_every_kind_of_failure(
    serve, mosquitto, bus, started, tmp_path
):
    released = threading.Event()

    def answer(number):
        if number == 3_000:
            released.wait(60)
        return 500 if number % 1_500 == 0 else 200

    endpoint = started(Endpoint(answer))
    worker = serve(*hooked(tmp_path, endpoint, more='on = ["decisions"]'))
    (heard := tmp_path / "heard").touch()
    command = [sys.executable, "-c", LISTEN, mosquitto.url, heard]
    consumer = started(Process(command, tmp_path / "consumer.log").spawn())

    def restart(program):
        program.kill()
        (program.spawn if program is consumer else program.start)()

    for part, victim in enumerate(
        [worker, consumer, mosquitto, endpoint, worker, consumer, mosquitto, worker]
    ):
        decide(bus, range(1_250 * part, 1_250 * part + 1_250))
        assert bus.ask("get", die=1_250 * part)["code"] == -1
        restart(victim)
        if victim is mosquitto:
            until(lambda: bus.subscribed.is_set() and worker.output().count('"online"') > 1)
            until(lambda: worker.output().count('"caught up"') > 1)
    until(lambda: len(endpoint.requests) >= 3_000, 60)
    released.set()

    log = bus.ask("ping")["log"]
    ids = [f"{log}-{number}" for number in range(1, 10_001)]
    assert [each["id"] for each in endpoint.events(10_000, 120)] == ids
    until(lambda: heard.read_text().split()[-1:] == ids[-1:])
    assert heard.read_text().split() == ids


def test_a_webhook_is_signed_keeps_names_as_text_and_holds_up_nothing(
    serve, bus, started, tmp_path
):
    stuck, moved, good = (
        Endpoint(lambda _: threading.Event().wait(60)),
        Endpoint(lambda _: 307),
        Endpoint(),
    )
    for each in (stuck, moved, good):
        started(each)
    worker = serve(*hooked(tmp_path, stuck, moved, good, more=f'secret = "{SECRET}"'))
    name = "<!channel> @all `[pay](https://example.com)` & *more*"
    decide(bus, ["fair"])
    decide(bus, [name], 6)
    bus.throw("fair", *[6] * 30)
    events = good.events(3)
    assert [each.get("kind") or each["die"] for each in events] == [name, "stuck", "changed"]
    assert events[0]["text"] == (
        "`&lt;!channel&gt; @\u2060all '(pay)(https:\u2060//example.com)' &amp; *more*`: "
        "loaded after 14 throws (model tub). `6 came up in 100%, not 16.7%`"
    )
    _, headers, body = good.requests[0]
    assert Webhook(SECRET).verify(body, headers) == events[0]
    worker.wait_for("it answered 307")
    assert {path for path, *_ in moved.requests} == {"/hooks/s3cr3t"}
    worker.stop()
    kept = worker.output().encode() + worker.state.read_bytes()
    assert b"s3cr3t" not in kept and SECRET[6:].encode() not in kept


def test_a_corrected_url_gets_what_the_wrong_one_missed(serve, bus, started, tmp_path):
    worker = serve(*hooked(tmp_path, Endpoint()))
    decide(bus, ["red"], 6)
    worker.wait_for("cannot be reached")
    hooked(tmp_path, right := started(Endpoint()))
    worker.process.send_signal(signal.SIGHUP)
    assert right.events(1)[0]["die"] == "red"


async def first(url, count, after=None):
    async with asyncio.timeout(30), Consumer(url, after=after) as events:
        return [await anext(events) for _ in range(count)]


async def test_a_consumer_goes_on_into_the_log_of_a_restored_backup(
    serve, broker, bus, deciban, tmp_path
):
    worker = serve()
    decide(bus, "ab")
    bus.ask("get", die="b")
    assert deciban("backup", tmp_path / "copy.db", "--state", worker.state).returncode == 0
    decide(bus, "cd")
    *_, last = await first(broker.url, 4)
    worker.stop()
    serve(state="copy.db")
    decide(bus, "xyz")
    assert [each.die for each in await first(broker.url, 3, last.id)] == list("xyz")
    assert [each.die for each in await first(broker.url, 4, f"{last.log}-1")] == list("bxyz")


async def test_a_consumer_says_when_its_events_have_been_pruned(serve, broker, bus):
    serve("--model=tub", "--prune-history-after=0.2s")
    decide(bus, "abc")
    until(lambda: bus.ask("history")["first"] == 4)
    with pytest.raises(ServiceError, match="from 2 to 3 have been pruned"):
        await first(broker.url, 1, json.loads(bus.raw("deciban/decisions/a")[0])["id"])
