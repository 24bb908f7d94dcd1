"""The other real brokers, which `.ci/brokers` installs in the folder `.brokers`."""

import os
import socket
import struct
import subprocess
import threading

from tests.programs import (
    ROOT,
    Mosquitto,
    Process,
    Server,
    free_port,
    listening,
    program,
    require,
    until,
)

HOME = ROOT / ".brokers"
CONDA = HOME / "conda"
CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"


def newer_mosquitto(folder, **options):
    return Mosquitto(folder, binary=program("mosquitto", CONDA / "sbin"), **options)


class Aedes(Server):
    """It speaks only MQTT 3.1.1. `rules` name what tests/aedes.mjs may add of a hosted broker."""

    def __init__(self, folder, *rules):
        self.port = free_port()
        require((HOME / "node_modules" / "aedes").is_dir(), "aedes")
        command = [program("node"), ROOT / "tests" / "aedes.mjs", HOME, self.port, *rules]
        super().__init__(command, folder / f"aedes-{self.port}.log")


class Rabbit(Server):
    def __init__(self, folder, websockets=""):
        """`websockets` are the settings of that listener, if there is to be one."""
        self.port, names, peers = free_port(), free_port(), free_port()
        folder = folder / f"rabbit-{self.port}"
        folder.mkdir()
        (folder / "plugins").write_text(f"[rabbitmq_{'web_' * bool(websockets)}mqtt].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"distribution.listener.interface = 127.0.0.1\nlog.console = true\n{websockets}\n"
        )
        self.environment = os.environ | {
            "PATH": f"{CONDA / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(names),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(peers),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder),
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_ALLOW_INPUT": "true",  # Makes the script become the server, not its parent.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-noinput -start_epmd false",
            "RABBITMQ_CTL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        }
        self.scripts = CONDA / "lib" / "rabbitmq" / "sbin"
        server = program("rabbitmq-server", self.scripts)
        super().__init__([server], folder / "server.log", env=self.environment)
        self._names = Process([CONDA / "bin" / "epmd"], folder / "epmd.log", env=self.environment)
        self._names_port = names

    def start(self):
        if not listening(self._names_port):
            self._names.spawn()
            until(lambda: listening(self._names_port))
        return super().start()

    def control(self, *arguments):
        command = [self.scripts / "rabbitmqctl", *arguments]
        subprocess.run(command, env=self.environment, check=True, capture_output=True, timeout=60)

    def kill(self):
        super().kill()
        self._names.kill()


def packet(number, topic, payload):
    """A PUBLISH of MQTT 3.1.1 at QoS 1, of under 16 KiB."""
    body = struct.pack(f">H{len(topic)}sH", len(topic), topic, number % 65_535 + 1) + payload
    size = len(body)
    return bytes([0x32, size] if size < 128 else [0x32, size % 128 + 128, size // 128]) + body


def pipeline(broker, packets):
    """Sends packets without waiting in between. Returns when the broker has acknowledged all."""
    with socket.create_connection(("127.0.0.1", broker.port), timeout=120) as sender:
        sender.sendall(CONNECT)
        assert sender.recv(4) == b"\x20\x02\x00\x00"
        writer = threading.Thread(target=sender.sendall, args=[b"".join(packets)])
        writer.start()
        awaited = 4 * len(packets)
        while awaited:
            answers = sender.recv(2**16)
            assert answers, "the broker closed the connection"
            awaited -= len(answers)
        writer.join()
