"""Fills a broker's queue, and times a program that works it off, with no sender on the cores."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.brokers import packet, pipeline
from tests.programs import ROOT, Bus, Mosquitto, Serve, until

BASELINES = Path(__file__).parent / "baselines"
MODELS = ROOT / "examples" / "models"
DICE = 10_000
LEVEL = [6, 2, 3, 4, 5, 2, 3, 4]
"""Under `tub` these eight throws nearly cancel, so a die that keeps showing them stays open."""


def open_faces(dice, each, seed=0):
    """By die and throw."""
    blocks = np.tile(LEVEL, (dice, -(-each // len(LEVEL)), 1))
    return np.random.default_rng(seed).permuted(blocks, axis=2).reshape(dice, -1)[:, :each]


def interleaved(faces):
    """Each die's throws in order, with the dice in a new random order each time round."""
    dice, each = faces.shape
    which = np.random.default_rng(1).permuted(np.tile(np.arange(dice), (each, 1)), axis=1)
    return which.ravel(), faces[which, np.arange(each)[:, None]].ravel()


def throws(faces, batch=1, *, numbered=False, names=None):
    """Messages that go round the dice, so that neighbours are never of the same die."""
    for at in range(0, faces.shape[1], batch):
        for die, some in zip(
            names or range(len(faces)), faces[:, at : at + batch].tolist(), strict=True
        ):
            message = {"die": f"die-{die}"} | ({"face": some[0]} if batch == 1 else {"faces": some})
            yield message | {"source": "rig", "seq": at + 1} if numbered else message


def timed_counts(dice, minutes):
    """Of a canary and its baseline, with 500 requests each a minute."""
    random = np.random.default_rng(5)
    for minute in range(minutes):
        for die in range(dice):
            for arm in ("baseline", "canary"):
                errors = int(random.binomial(500, 0.01))
                counts, time = {"ok": 500 - errors, "error": errors}, 1_772_359_440 + 60 * minute
                yield {"die": f"die-{die}", "arm": arm, "counts": counts, "time": time}


def packets(messages):
    """Made ahead. The last is a request, which is answered after all the throws."""
    made = [packet(n, b"deciban/throws", json.dumps(m).encode()) for n, m in enumerate(messages)]
    return [*made, packet(len(made), b"deciban/request/get", b'{"die": "die-0"}')]


class Bench(contextlib.ExitStack):
    """A folder and a broker for one run."""

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        # A broker that saves a huge queue every five seconds would add only noise.
        self.mosquitto = self.own(
            Mosquitto(self.folder, without=["persistence", "autosave"])
        ).start()
        return self

    def own(self, program):
        self.callback(program.kill)
        return program

    def drain(self, front, made, answers=1):
        """Seconds from a stopped program's connecting to its having dealt with a backlog."""
        front.start().stop()
        pipeline(self.mosquitto, made)
        bus = self.own(Bus(self.mosquitto.port, ["deciban/metrics", "deciban/response/#"]))
        front.spawn()
        # It sends its metrics as soon as it connects.
        began = until(lambda: [each for each in bus.messages if not each.retain], 120)[0]
        bus.heard("response/get", answers, timeout=300)
        ended = [each for each in bus.messages if each.topic.endswith("/get")][-1]
        self.bus = bus
        return ended.timestamp - began.timestamp


def worker_rate(made, count, model="tub", state=None, *, has_slow_disk=False):
    """Throws a second. Checks that every throw counted, and that few came late."""
    with Bench() as bench:
        worker = bench.own(
            Serve(bench.mosquitto.url, state or bench.folder / "s.db", "--model", model)
        )
        if has_slow_disk:
            worker.command[1:3] = [str(BASELINES / "slow_disk.py")]
        seconds = bench.drain(worker, made)
        before = bench.bus.heard("metrics")[0]["throws"]
        worker.stop()
        assert bench.bus.metrics(throws=before + count)["late"] < count / 100
    return count / seconds


def peer_rate(made, command):
    """Messages a second of another client, which gets the port and the count."""
    with Bench() as bench:
        session = bench.mosquitto.client("mosquitto_sub", "-c", "-i", "peer", "-q", 1)
        session += ["-t", "deciban/throws"]
        subprocess.run([*session, "-E"], check=True)
        pipeline(bench.mosquitto, made)
        count = len(made) - 1
        if command == "mosquitto_sub":
            began = time.perf_counter()
            subprocess.run([*session, "-C", str(count)], stdout=subprocess.DEVNULL, check=True)
            return count / (time.perf_counter() - began)
        script = [sys.executable, BASELINES / command, str(bench.mosquitto.port), str(count)]
        return count / float(subprocess.check_output(script))
