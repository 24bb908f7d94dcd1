"""A worker with a long backlog before it, or a slow link to its broker."""

import asyncio
import contextlib
import json
import socket
import threading
import time

import pytest

from deciban import Broker, Producer
from deciban.bus.connection import connect
from deciban.bus.dispatch import Publication
from tests.brokers import packet, pipeline
from tests.programs import Bus, Mosquitto, Serve, assert_no_alarm, free_port


class SlowLink:
    """Passes on what the broker sends at `rate` bytes a second, on each connection."""

    def __init__(self, broker, rate):
        self.port, self._broker, self.rate = free_port(), broker, rate
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._door = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._door.accept()
                far = socket.create_connection(("127.0.0.1", self._broker.port))
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, slowly):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with source, contextlib.suppress(OSError):
            while data := source.recv(2_000):
                sink.sendall(data)
                time.sleep(slowly * len(data) / self.rate)
            sink.shutdown(socket.SHUT_WR)

    def kill(self):
        self._door.close()


@pytest.mark.deep_backlog
@pytest.mark.long
def test_decisions_flow_and_get_waits_while_a_backlog_drains(mosquitto, serve, started, deciban):
    (worker := serve()).stop()
    throws = [b'{"die": %d, "face": 1}' % (n // 4) for n in range(8_000)]
    throws += [b'{"die": "red", "face": 3}'] * 292_000
    pipeline(mosquitto, [packet(n, b"deciban/throws", each) for n, each in enumerate(throws)])
    bus = started(Bus(mosquitto.port, ["deciban/decisions/+", "deciban/metrics"]))
    worker.start()
    bus.heard("decisions/+", 2_000)
    assert bus.heard("metrics")[-1]["throws"] < 300_000
    report = json.loads(deciban("get", "red", "--json", "--broker", mosquitto.url).stdout)
    assert report["throws"] + report["late"] == 292_000
    assert_no_alarm(bus, worker)


@pytest.mark.waits
def test_a_slow_link_with_a_backlog_stays_up_and_is_not_taken_for_dead(started, deciban, tmp_path):
    # The broker shortens the keep-alive time, so that two of them pass within the test.
    mosquitto = started(Mosquitto(tmp_path, "allow_anonymous true\nmax_keepalive 10"))
    link = started(SlowLink(mosquitto, 20_000))
    (worker := started(Serve(link.url, tmp_path / "state.db", "--model=tub"))).stop()
    asyncio.run(queue(mosquitto, b'{"face": 3, "padding": "%s"}' % (b"x" * 950), 550))
    worker.start()

    async def enter():
        async with Producer(mosquitto.url):
            pass

    asyncio.run(enter())
    done = deciban("get", "red", "--json", "--broker", mosquitto.url)
    assert done.stderr == "The worker is catching up on a backlog. Waiting for it.\n"
    assert json.loads(done.stdout)["late"] == 550 - 44
    assert "waiting" not in worker.output()


async def queue(broker, payload, count):
    async with connect(Broker.at(broker.url)) as link:
        await link.deliver([Publication("deciban/throws/red", payload)] * count)
