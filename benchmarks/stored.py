"""The part of `benchmarks.speed` that times the state file."""

import asyncio
import contextlib
import functools
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.backlog import DICE, Bench, packets, throws, worker_rate
from benchmarks.timing import row, seconds
from deciban import Model, Tracker
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.protocol.commands import Command, Faces
from deciban.storage.store import Store
from tests.over_http import Web
from tests.programs import Serve
from tests.releases import checked_out

MILLION = 10**6
FOLDER = tempfile.TemporaryDirectory()


def written():
    """By the process, over commits of one throw each."""

    async def per_throw(faces):
        def so_far():
            return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

        with (
            tempfile.TemporaryDirectory() as at,
            contextlib.closing(Store(Path(at, "db"))) as store,
        ):
            engine, before = (
                LocalEngine(store, Tracker(Model.load("d6", {"faces": list(range(1, faces + 1))}))),
                so_far(),
            )
            for face in np.random.default_rng(4).integers(1, faces + 1, 1_000).tolist():
                await engine.submit(Delivery([Command("red", Faces([face]))]))
            return (so_far() - before) / 1_000

    large, small = (asyncio.run(per_throw(faces)) for faces in (1_000, 6))
    row("1,000 faces, written for a throw", large, "a d6", small, "B", most=3)


def filled(name, dice, environment=None):
    """A state file whose dice have each had about two and a half numbered throws."""
    state, web, random = Path(FOLDER.name, f"{name}.db"), Web(), np.random.default_rng(0)
    worker = Serve("none", state, "--model=d6", *web.writable, env=environment).start()
    try:
        for start in range(0, dice * 249 // 100, 10_000):
            numbered = {"source": "rig", "seq": start // dice + 1}
            faces = enumerate(random.integers(1, 7, 10_000).tolist(), start)
            some = [{"die": f"die-{n % dice}", "face": face} | numbered for n, face in faces]
            assert web.status("/v1/throws", "POST", json.dumps(some)) == 200
    finally:
        worker.stop()
    return state


@functools.cache
def state_files():
    jobs = ("many", MILLION), ("old", MILLION, checked_out("0.2.0").environment), ("few", DICE)
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda job: filled(*job), jobs))


def started(state, environment=None):
    """The seconds until a worker is online, and its most resident bytes by then."""
    with Bench() as bench:
        worker = bench.own(Serve(bench.mosquitto.url, state, "--model=d6", env=environment))
        took = seconds(worker.start)
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        return took, 1024 * int(status.split("VmHWM:")[1].split()[0])


def million():
    rng = np.random.default_rng(3)

    def rate(dice, state):
        """Each start finds more than two copies of the dice, and so begins a compaction."""
        names = rng.integers(0, dice, 100_000).tolist()
        made = packets(throws(rng.integers(1, 7, (len(names), 1)), names=names))
        return worker_rate(made, len(names), "d6", state)

    folder = Path(tempfile.mkdtemp(dir=FOLDER.name))
    many, old, few = (Path(shutil.copy(each, folder)) for each in state_files())
    (took, memory), (_, base) = started(many), started(few)
    before, _ = started(old, checked_out("0.2.0").environment)
    row("restart with a million dice", took, "0.2.0", before, "s", most=0.5)
    row("memory a die", (memory - base) / (MILLION - DICE), "the budget", 1_000, "B", most=1)
    large, small = rate(MILLION, many), rate(DICE, few)
    row("a million dice, during a compaction", large, "10,000", small, "/s", least=0.75)
    shutil.rmtree(folder)
