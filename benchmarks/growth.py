"""What ten times as much of a thing costs: python -m benchmarks.growth [PART...]

Dice are in `benchmarks.speed`, and the history in `benchmarks.studio`.
"""

import asyncio
import contextlib
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.backlog import Bench
from benchmarks.timing import DECIBAN, print_table, row, seconds
from deciban import Model, Tracker
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.protocol.commands import Command, Faces
from deciban.storage.store import Store
from tests.endpoint import Endpoint
from tests.over_http import Web
from tests.programs import Serve

MODEL = """faces = {}
hypotheses.fair.pmf = "uniform"
stop = {{ tolerance = {}, alpha = 0.001, beta = 0.01 }}"""


def worker(bench, *arguments):
    web = Web()
    return bench.own(Serve("none", bench.folder / "db", *arguments, *web.writable)), web


def peak(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def faces(bench, count):
    """Half a million throws of 50 dice."""
    (path := bench.folder / "die.toml").write_text(MODEL.format(list(range(count)), 0.25))
    (served, web), random = worker(bench, "--model", path), np.random.default_rng(0)
    bodies = [str(random.integers(0, count, 10_000).tolist()) for _ in range(50)]
    served.start()
    took = seconds(lambda: [web.status(f"/v1/throws/{n}", "POST", b) for n, b in enumerate(bodies)])
    assert web.get(49)["throws"] > 100
    return took, peak(served.process.pid)


def models(bench, count):
    """A start, and a throw of each."""
    (folder := bench.folder / "models").mkdir()
    for n in range(count):
        (folder / f"m{n}.toml").write_text(MODEL.format(list(range(32)), 0.2 + n / 10**4))
    served, web = worker(bench, "--model", folder)
    throws = [{"die": n, "model": f"m{n}", "face": 1} for n in range(count)]
    took = seconds(lambda: (served.start(), web.call("/v1/throws", throws)))
    return took, peak(served.process.pid)


def sources(bench, count):
    """A throw from each, of one die."""
    served, web = worker(bench, "--model=d6")
    served.start()
    began = time.perf_counter()
    for first in range(0, count, 1_000):
        some = range(first, first + 1_000)
        web.call("/v1/throws/red", [{"face": n % 6 + 1, "source": n, "seq": 1} for n in some])
    return time.perf_counter() - began, peak(served.process.pid)


def journal(bench, count):
    """An export of so many entries."""

    async def fill():
        with contextlib.closing(Store(bench.folder / "db")) as store:
            engine = LocalEngine(store, Tracker(Model.load("d20")))
            for at in range(count // 1_000):
                await engine.submit(
                    Delivery([Command(str(n), Faces([at % 20 + 1])) for n in range(1_000)])
                )

    asyncio.run(fill())
    export = [DECIBAN, "export", "--state", bench.folder / "db"]
    began, memory = time.perf_counter(), 0
    with subprocess.Popen(export, stdout=subprocess.PIPE) as running:
        while running.stdout.read(2**20):
            with contextlib.suppress(IndexError):  # It has ended.
                memory = peak(running.pid)
    return time.perf_counter() - began, memory


def webhooks(bench, count):
    """100 decisions to each."""
    endpoint = bench.own(Endpoint()).start()
    hooks = (f'[[webhooks]]\nurl = "{endpoint.url}?{n}"\n' for n in range(count))
    (config := bench.folder / "hooks.toml").write_text("".join(hooks))
    served, web = worker(bench, "--model=tub", "--config", config)
    served.start()
    began = time.perf_counter()
    web.call("/v1/throws", [{"die": n, "faces": [6] * 14} for n in range(100)])
    while len(endpoint.requests) < 100 * count:
        time.sleep(0.01)
    return time.perf_counter() - began, peak(served.process.pid)


if __name__ == "__main__":
    sizes = {faces: 100, models: 100, sources: 20_000, journal: 100_000, webhooks: 5}
    for part, size in sizes.items():
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            costs = []
            for count in (10 * size, size):
                with Bench() as bench:
                    costs.append(part(bench, count))
            for (large, small), unit in zip(zip(*costs, strict=True), ("s", "MB"), strict=True):
                row(f"{10 * size:,} {part.__name__}", large, f"{size:,}", small, unit, most=11)
    print_table()
