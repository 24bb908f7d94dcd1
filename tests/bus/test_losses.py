"""What a broker drops is saved where it can be, and admitted where it cannot."""

import signal
from urllib.request import urlopen

import pytest

from tests.brokers import Rabbit, newer_mosquitto, packet, pipeline
from tests.programs import Bus, Mosquitto, Serve, assert_no_alarm, caught_up, free_port, until

HEARD = ["deciban/metrics", "deciban/errors", "deciban/response/+"]


@pytest.fixture(
    params=[Mosquitto, pytest.param(newer_mosquitto, marks=pytest.mark.conda)],
    ids=["mosquitto", "newer mosquitto"],
)
def stock(request, started, tmp_path):
    return started(request.param(tmp_path, stock=True))


@pytest.fixture
def watched(started, tmp_path):
    """Starts a worker on a broker, with a client that hears no throws."""

    def start(broker, *arguments):
        worker = started(Serve(broker.url, tmp_path / "state.db", "--model=tub", *arguments))
        return caught_up(worker), started(Bus(broker.port, HEARD))

    return start


def throw(broker, count):
    pipeline(broker, [packet(n, b"deciban/throws/red", b"3") for n in range(count)])


def assert_admitted(bus, worker, cause):
    assert bus.metrics(losses=1)["uncertain"] == 0
    assert cause in bus.heard("errors", 1)[0]["reason"]
    assert cause in worker.output()


@pytest.mark.parametrize("frozen", [False, True], ids=["running", "frozen"])
def test_a_burst_on_a_mosquitto_with_no_settings_all_counts(stock, watched, frozen):
    worker, bus = watched(stock)
    worker.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)
    throw(stock, 30_000)
    worker.process.send_signal(signal.SIGCONT)
    bus.metrics(throws=30_000)
    assert_no_alarm(bus, worker)


def test_a_burst_past_even_the_window_is_admitted(stock, watched):
    worker, bus = watched(stock)
    worker.process.send_signal(signal.SIGSTOP)
    throw(stock, 150_000)
    worker.process.send_signal(signal.SIGCONT)
    assert_admitted(bus, worker, "faster than the worker took them")
    assert bus.metrics()["throws"] < 150_000


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_queue_that_overflows_while_the_worker_is_away_is_admitted(stock, watched, how):
    worker, bus = watched(stock, "--http", port := free_port())
    worker.stop(how)
    throw(stock, 500)
    assert_no_alarm(bus, worker.start())
    bus.metrics(throws=500)
    worker.stop(how)
    throw(stock, 5_000)
    assert_admitted(bus, worker.start(), "max_queued_messages")
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        assert b"deciban_losses_total 1.0" in page.read()
    worker.stop()
    caught_up(worker.start())
    assert "miscounted" not in worker.output()


@pytest.mark.conda
def test_a_queue_that_drops_its_oldest_is_found_out(started, watched, tmp_path):
    rabbit = started(Rabbit(tmp_path))
    rabbit.control("set_policy", "short", "^mqtt-subscription-", '{"max-length": 100}')
    worker, bus = watched(rabbit)
    worker.kill()
    throw(rabbit, 500)
    assert_admitted(bus, worker.start(), "its queue was full")


def test_a_session_that_the_broker_forgot_is_admitted(stock, watched):
    worker, bus = watched(stock)
    worker.stop()
    stock.stop()
    stock.start()
    until(bus.subscribed.is_set)
    assert_admitted(bus, worker.start(), "forgotten the worker's session")


def test_a_broker_that_restarts_raises_no_alarm_and_one_that_crashes_does(mosquitto, watched):
    worker, bus = watched(mosquitto)
    mosquitto.stop()
    mosquitto.start()
    until(lambda: worker.output().count('"caught up"') == 2)
    assert_no_alarm(bus, worker)
    mosquitto.kill()
    mosquitto.start()
    bus.metrics(losses=1)
    assert "or it crashed" in worker.output()


def test_a_gateway_admits_a_loss_too(started, cluster, tmp_path):
    stock = started(Mosquitto(tmp_path, stock=True))
    bus = started(Bus(stock.port, HEARD))
    cluster.output("init", "--model=tub", "--partitions=1")
    cluster.node("worker").spawn()
    gateway = cluster.node("gateway", "--broker", stock.url).start()
    gateway.kill()
    throw(stock, 500)
    assert_no_alarm(bus, gateway.start())
    gateway.stop()
    throw(stock, 5_000)
    assert_admitted(bus, gateway.start(), "max_queued_messages")
