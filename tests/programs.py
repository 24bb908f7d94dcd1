"""Real programs on loopback, for tests and benchmarks: Mosquitto, its clients, and the worker."""

import asyncio
import contextlib
import getpass
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections import defaultdict
from pathlib import Path

import paho.mqtt.client as paho
import pytest

from tests import forks

ROOT = Path(__file__).parent.parent
SEARCH_PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
NO_DELAY = socket.IPPROTO_TCP, socket.TCP_NODELAY, 1


def require(installed, name):
    """Without it the test is skipped, or in CI fails."""
    if not installed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return installed


def program(name, path=SEARCH_PATH):
    return require(shutil.which(name, path=path), name)


# Below the ports that outgoing connections take, and apart from those of parallel test processes.
_PORTS = (12_000 + (os.getpid() % 40 * 500 + step) % 20_000 for step in itertools.count())


def free_port():
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            break
    return port


def cases(count):
    """How many a property test tries. CI tries a third."""
    return count // 3 if os.environ.get("CI") else count


def long(*parameters):
    """A test's parameters, with which it runs only under `-m long`."""
    return pytest.param(*parameters, marks=pytest.mark.long)


def until(condition, timeout=30):
    """The condition's first true value."""
    deadline, pause = time.monotonic() + timeout, 0.004
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(pause := min(pause * 1.3, 0.1))
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program whose output goes to a file, and that can be stopped and started again.

    deciban is forked, unless a test that looks at its memory or its imports wants it `fresh`.
    """

    def __init__(self, command, log, fresh=False, **options):
        self.command, self.log, self.options = [str(word) for word in command], log, options
        self.process, self._fresh = None, fresh

    def spawn(self):
        with self.log.open("wb") as log:
            if forks.suits(self.command, self.options) and not self._fresh:
                self.process = forks.Fork(self.command, self.log, self.log, **self.options)
            else:
                options = {"stdout": log, "stderr": log, **self.options}
                self.process = subprocess.Popen(self.command, **options)
        return self

    def output(self):
        return self.log.read_text()

    def wait_for(self, text, timeout=60):
        until(lambda: text in self.output() or self.process.poll() is not None, timeout)
        assert text in self.output(), self.output()
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Server(Process):
    """A broker."""

    port = None

    @property
    def url(self):
        return f"mqtt://127.0.0.1:{self.port}"

    def start(self):
        self.spawn()
        until(lambda: listening(self.port) or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.output()
        return self

    def client(self, name, *arguments):
        """The command line of mosquitto_pub or mosquitto_sub, aimed at this broker."""
        return [program(name), "-h", "127.0.0.1", "-p", str(self.port), *map(str, arguments)]


class Mosquitto(Server):
    """With the settings that the project ships, less any that `without` names; or with none."""

    def __init__(self, folder, extra="allow_anonymous true", without=(), stock=False, binary=None):
        self.port = free_port()
        shipped = "" if stock else (ROOT / "deploy" / "mosquitto.conf").read_text()
        config = folder / f"mosquitto-{self.port}.conf"
        lines = [
            *(line for line in shipped.splitlines() if not line.startswith(tuple(without))),
            f"user {getpass.getuser()}",
            f"persistence_location {folder}/",
            f"persistence_file mosquitto-{self.port}.db",
            f"listener {self.port} 127.0.0.1",
            extra,
        ]
        config.write_text("\n".join(lines) + "\n")
        super().__init__([binary or program("mosquitto"), "-c", config], config.with_suffix(".log"))


class Embedded:
    """The demo's broker, in a thread."""

    def start(self):
        self._done = threading.Event()
        self.port = None
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True)
        self._thread.start()
        self.url = f"mqtt://127.0.0.1:{until(lambda: self.port)}"
        return self

    async def _serve(self):
        from deciban.bus.embedded import embedded_broker

        async with embedded_broker() as broker:
            self.port = broker.port
            await asyncio.to_thread(self._done.wait)

    def kill(self):
        self._done.set()
        self._thread.join(10)


class Serve(Process):
    """`deciban serve`."""

    def __init__(self, url, state, *arguments, **options):
        self.state = state
        command = [*forks.DECIBAN, "serve", "--broker", url, "--state", state]
        super().__init__([*command, *arguments], state.with_suffix(".log"), **options)

    def start(self):
        return self.spawn().wait_for('"online"')


class Bus:
    """A plain paho client that records everything under one filter, or several."""

    def __init__(self, port, topic="deciban/#", prefix="deciban", version=4):
        self.port, self.prefix = port, prefix
        topics = [topic] if isinstance(topic, str) else topic
        self.messages = []
        self._by_topic = defaultdict(list)
        self.subscribed = threading.Event()
        self._asked = 0
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=version)
        client.reconnect_delay_set(0.05, 0.2)
        client.on_connect = lambda *_: client.subscribe([(each, 1) for each in topics])
        client.on_socket_open = lambda _, __, sock: sock.setsockopt(*NO_DELAY)
        client.on_subscribe = lambda *_: self.subscribed.set()
        client.on_disconnect = lambda *_: self.subscribed.clear()
        client.on_message = lambda _, __, message: self._record(message)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert self.subscribed.wait(30)

    def _record(self, message):
        self._by_topic[message.topic].append((len(self.messages), message.payload))
        self.messages.append(message)

    def kill(self):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic, payload, qos=1, retain=False):
        assert self.subscribed.wait(30)
        payload = payload if isinstance(payload, bytes | str) else json.dumps(payload)
        self._client.publish(topic, payload, qos, retain).wait_for_publish(30)

    def throw(self, die, *faces, **fields):
        self.publish(f"{self.prefix}/throws", {"die": die, "faces": faces, **fields})

    def raw(self, topic):
        wild = {"#", "+"} & set(topic)
        names = (
            [n for n in list(self._by_topic) if paho.topic_matches_sub(topic, n)]
            if wild
            else [topic]
        )
        found = sorted(each for name in names for each in self._by_topic.get(name, ()))
        return [payload for _, payload in found]

    def heard(self, topic, count=0, timeout=30):
        """The JSON payloads on a topic under the prefix, once there are at least `count`."""
        until(lambda: len(self.raw(f"{self.prefix}/{topic}")) >= count, timeout)
        return [json.loads(payload or "null") for payload in self.raw(f"{self.prefix}/{topic}")]

    def ask(self, verb, **fields):
        self._asked += 1
        transaction = fields.setdefault("transaction", f"{id(self)}-{self._asked}")

        topic = f"{self.prefix}/response/{verb}"
        before = len(self.raw(topic))

        def replies():
            fresh = map(json.loads, self.raw(topic)[before:])
            return [reply for reply in fresh if reply.get("transaction") == transaction]

        self.publish(f"{self.prefix}/request/{verb}", fields)
        return until(replies)[0]

    def history(self):
        events = []
        while (page := self.ask("history", after=len(events)))["events"]:
            events += page["events"]
        return events

    def metrics(self, timeout=30, **wanted):
        """The metrics, once they show the wanted values."""
        latest = {}

        def shown():
            latest.update((self.heard("metrics") or [{}])[-1])
            return latest and wanted.items() <= latest.items()

        try:
            until(shown, timeout)
        except AssertionError:
            raise AssertionError(f"wanted {wanted}, but the metrics are {latest}") from None
        return latest


def caught_up(worker):
    """Waits until the worker has looked for losses since it last started."""
    return worker.wait_for('"caught up"')


def assert_no_alarm(bus, worker):
    caught_up(worker)
    assert "miscounted" not in worker.output()
    heard = len(bus.heard("metrics"))
    metrics = bus.heard("metrics", heard + 1)[-1]
    assert (metrics["losses"], metrics["uncertain"]) == (0, 0)
