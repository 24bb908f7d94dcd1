"""The limits of AWS IoT Core and Azure Event Grid, one by one and all at once."""

import asyncio
import json

import pytest

from deciban import Consumer, Producer
from tests.hosted import AWS, Hosted
from tests.over_http import Web
from tests.programs import Bus, Mosquitto, Serve, assert_no_alarm, caught_up, until

says_why = pytest.mark.parametrize("says_why", [True, False], ids=["says why", "silent"])


@pytest.fixture
def behind(started, mosquitto, tmp_path):
    """Starts a worker with a dozen inputs behind a proxy. `bus` goes straight to the broker."""
    inputs = (f'[[inputs]]\ntopic = "rig{n}/+"\ndie = "die"\nface = "face"\n' for n in range(12))
    (config := tmp_path / "inputs.toml").write_text("".join(inputs))

    def start(*arguments, **limits):
        hosted = started(Hosted(mosquitto, **limits))
        arguments = "--model=tub", "--config", config, *arguments
        return hosted, started(Serve(hosted.url, tmp_path / "state.db", *arguments))

    return start


def decide(bus, count):
    bus.publish("deciban/throws", [{"die": n, "faces": [1] * 4} for n in range(count)])


def wait_for_decisions(bus, count):
    until(lambda: len({each["id"] for each in bus.heard("decisions/+") if each}) == count, 60)


@pytest.mark.parametrize(
    "limits",
    [
        {"connect_every": 1},
        {"connect_every": 1, "says_why": False},
        {"subscribing_takes": 0.1},
        {"filters_a_packet": 8},
    ],
    ids=str,
)
def test_a_worker_comes_online_and_misses_no_throw(behind, bus, limits):
    _, worker = behind(**limits)
    bus.throw("red", 6)
    bus.publish("rig11/a", {"die": "red", "face": 6})
    bus.metrics(throws=2)
    assert '"mqtt": "5"' in worker.output()
    assert_no_alarm(bus, worker)


@says_why
@pytest.mark.waits
def test_all_of_awss_limits_at_once(behind, bus, mosquitto, started, deciban, says_why):
    hosted, worker = behind(**AWS, says_why=says_why)
    decide(bus, 401)
    wait_for_decisions(bus, 401)
    assert hosted.enforced["publishes_a_second"] > 0
    assert len(started(Bus(mosquitto.port)).heard("decisions/+", 401)) == 401
    assert bus.heard("errors") == []
    bus.heard("dice/400", 1)

    worker.kill()
    bus.throw("red", 6)
    assert_no_alarm(bus, worker.start())
    assert json.loads(deciban("get", "red", "--json", "--broker", hosted.url).stdout)["throws"] == 1


@says_why
async def test_a_producer_and_a_consumer_keep_to_the_limits_too(behind, bus, says_why):
    hosted, _ = behind(**AWS, says_why=says_why)
    async with asyncio.timeout(90):
        async with Producer(hosted.url) as rig:
            for throw in range(400):
                await rig.throw(str(throw % 100), 1)
        async with Consumer(hosted.url) as events:
            assert [(await anext(events)).number for _ in range(100)] == list(range(1, 101))
    bus.metrics(throws=400, rejected=100, missing=0, losses=0)


@says_why
def test_a_decision_that_is_sent_again_never_outlasts_its_reset(
    behind, bus, mosquitto, started, says_why
):
    hosted, worker = behind(publishes_a_second=100, says_why=says_why)
    worker.stop()
    decide(bus, 150)
    for die in range(150):
        bus.publish("deciban/request/reset", {"die": die})
    bus.throw("last", 1, 1, 1, 1)
    worker.start()
    bus.heard("decisions/last", 1, timeout=60)
    until(lambda: all(bus.raw(f"deciban/decisions/{die}")[-1:] == [b""] for die in range(150)))
    assert hosted.enforced["publishes_a_second"] > 0
    late = started(Bus(mosquitto.port))
    late.ask("ping")
    assert [each["die"] for each in late.heard("decisions/+")] == ["last"]


@pytest.mark.parametrize("how", [{}, {"says_why": False}, {"newest_session_wins": True}], ids=str)
def test_a_login_with_one_session_is_named(started, mosquitto, deciban, how):
    hosted = started(Hosted(mosquitto, sessions=1, **how))
    done = deciban("serve", "--model=tub", "--broker", hosted.url, timeout=30)
    assert done.returncode == 1
    assert "allows this login only one session at a time" in done.stderr


def test_a_session_that_ends_at_a_hundred_messages_is_admitted(behind, bus, started):
    hosted, worker = behind(queued_messages=100)
    sender = started(Bus(hosted.port, "nothing", version=5))
    caught_up(worker).stop()
    until(lambda: len(hosted.connections) == 1)
    for _ in range(101):
        sender.throw("red", 3)
    worker.start()
    bus.metrics(losses=1, throws=0)


@pytest.mark.parametrize("command", [["serve", "--model=tub"], ["get", "red"]], ids=str)
def test_a_broker_with_only_qos_0_is_named(started, deciban, tmp_path, command):
    broker = started(Mosquitto(tmp_path, "allow_anonymous true\nmax_qos 0"))
    done = deciban(*command, "--broker", broker.url, timeout=30)
    assert done.returncode == 1
    assert "allows only QoS 0" in done.stderr


def assert_stalled(worker, web, part):
    until(lambda: web.status("/readyz") == 503, 40)
    assert f'"part": "{part}"' in worker.wait_for('"stalled"').output()
    assert b"deciban_stalls 1.0" in web.request("/metrics").read()


@says_why
@pytest.mark.waits
def test_an_outbox_that_gets_nowhere_says_so_and_goes_on_when_it_can(behind, bus, says_why):
    hosted, worker = behind("--http", (web := Web()).port, says_why=says_why)
    caught_up(worker)
    hosted.limits.publishes_a_second = 0
    decide(bus, 3)
    assert_stalled(worker, web, "outbox")
    hosted.limits.publishes_a_second = 100
    wait_for_decisions(bus, 3)
    until(lambda: web.status("/readyz") == 200)
    bus.metrics(stalls=0)


@pytest.mark.waits
def test_an_intake_that_gets_nowhere_says_so(behind, bus):
    hosted, worker = behind("--http", (web := Web()).port)
    hosted.limits.swallows = b"/read"
    # The worker checks the broker's pace every hundred batches.
    until(lambda: bus.throw("red", 3) or web.status("/readyz") == 503, 40)
    assert_stalled(worker, web, "intake")
    bus.metrics(stalls=1)
