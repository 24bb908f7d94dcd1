"""More input, or worse input, than a worker should ever see."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import Bus, Mosquitto, Serve

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and needs prlimit")


def peak_megabytes(worker, of="VmHWM"):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split(f"{of}:")[1].split()[0]) // 1024


def test_huge_and_deep_messages_are_refused_once_in_little_memory(started, tmp_path):
    import resource

    mosquitto = started(Mosquitto(tmp_path, without=["max_packet_size"]))
    bus = started(Bus(mosquitto.port, ["deciban/errors", "deciban/metrics"]))
    worker = started(Serve(mosquitto.url, tmp_path / "state.db", "--model=tub", fresh=True))
    too_little = (peak_megabytes(worker, "VmPeak") + 90) * 2**20
    resource.prlimit(worker.process.pid, resource.RLIMIT_AS, (too_little, -1))
    before = peak_megabytes(worker)
    publish = mosquitto.client("mosquitto_pub", "-q", 1, "-t", "deciban/throws", "-s")
    for payload in (b"6" * 100_000_000, b'{"a":' * 100_000, b'{"die": "red", "face": 6}'):
        subprocess.run(publish, input=payload, check=True, timeout=60)
    bus.metrics(throws=1, invalid=2)
    assert peak_megabytes(worker) - before < 20
    worker.stop()
    worker.start()
    bus.throw("red", 6)
    bus.metrics(throws=2, invalid=2)
    assert [each["reason"] for each in bus.heard("errors")] == [
        "the message is past the limit of 1 MiB.",
        "the message is nested too deeply.",
    ]


@pytest.mark.long
def test_a_backlog_is_worked_off_in_bounded_memory(mosquitto, serve, started):
    worker = serve(fresh=True)
    idle = peak_megabytes(worker)
    worker.stop()
    line = b'{"die": "red", "face": 3, "padding": "' + b"x" * 1_000 + b'"}\n'
    publish = mosquitto.client("mosquitto_pub", "-q", 1, "-t", "deciban/throws", "-l")
    for _ in range(3):  # More than there are packet ids.
        subprocess.run(publish, input=line * 30_000, check=True, timeout=120)
    worker.start()
    started(Bus(mosquitto.port, "deciban/metrics")).metrics(throws=90_000)
    assert peak_megabytes(worker) - idle < 30


def test_a_flood_of_bad_messages_floods_neither_the_log_nor_the_bus(mosquitto, serve, started):
    bus, worker = started(Bus(mosquitto.port, ["deciban/errors", "deciban/metrics"])), serve()
    publish = mosquitto.client("mosquitto_pub", "-q", 1, "-t", "deciban/throws/red", "-l")
    subprocess.run(publish, input=b"nonsense\n" * 20_000 + b"6\n", check=True, timeout=120)
    bus.metrics(throws=1, invalid=20_000)
    assert 0 < len(bus.heard("errors")) < 500
    assert len(worker.output().splitlines()) < 50
