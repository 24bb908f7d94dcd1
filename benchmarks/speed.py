"""deciban against what one would run in its place: python -m benchmarks.speed [PART...]

Each figure is the median of runs that take turns with their baseline's, with default settings.
"""

import asyncio
import compileall
import contextlib
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import library, over_http
from benchmarks.backlog import (
    BASELINES,
    DICE,
    Bench,
    interleaved,
    open_faces,
    packets,
    peer_rate,
    throws,
    worker_rate,
)
from benchmarks.timing import DECIBAN, command, medians, row, seconds
from deciban import Broker, Model, Tracker
from deciban.bus.connection import connect
from deciban.bus.dispatch import Publication
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.protocol.commands import Command, Faces
from deciban.storage.store import Store
from tests.programs import ROOT, Process, Serve


def bus():
    faces, many = open_faces(DICE, 16), open_faces(DICE, 300)
    plain, numbered = packets(throws(faces)), packets(throws(faces, numbered=True))
    hundreds = packets(throws(many, 100))
    ours, ours_numbered, batched, script, limit = medians(
        partial(worker_rate, plain, faces.size),
        partial(worker_rate, numbered, faces.size),
        partial(worker_rate, hundreds, many.size),
        partial(peer_rate, plain[-40_001:], "mqtt_and_dict.py"),
        partial(peer_rate, plain, "mosquitto_sub"),
    )
    row("one throw a message", ours, "aiomqtt and a dict", script, "/s", least=1.5)
    row("one throw a message", ours, "`mosquitto_sub`", limit, "/s", least=0.8)
    row(
        "the same, numbered, with receipts",
        ours_numbered,
        "`mosquitto_sub`",
        limit,
        "/s",
        least=0.6,
    )
    row("100 throws a message", batched, "`mosquitto_sub`, one a message", limit, "/s", least=45)


def numbers_on_the_bus():
    faces, bore = open_faces(DICE, 16), ROOT / "examples" / "models" / "bore.toml"
    few = open_faces(DICE // 100, 1_600)
    for thrown in (faces, few):
        noise = iter(np.random.default_rng(0).normal(74, 0.5, thrown.size).round(3).tolist())
        measured = packets({"die": each["die"], "value": next(noise)} for each in throws(thrown))
        ours, plain = medians(
            partial(worker_rate, measured, thrown.size, bore),
            partial(worker_rate, packets(throws(thrown)), thrown.size),
        )
        row(f"one value a message, {len(thrown):,} dice", ours, "a face", plain, "/s", least=0.8)


async def round_trips(url, count=3_000):
    """The 99th percentile, in ms, at 1,000 messages a second, each of which decides a new die."""
    sent, waits = {}, []

    async def listen(link):
        while len(waits) < count:
            messages = await link.take()
            waits.extend(time.perf_counter() - sent[each.topic] for each in messages)
            link.acknowledge(messages)

    async with connect(Broker.at(url)) as link:
        await link.listen(["deciban/decisions/+"])
        listening, began = asyncio.create_task(listen(link)), time.perf_counter()
        for die in range(count):
            await asyncio.sleep(began + die / 1_000 - time.perf_counter())
            sent[f"deciban/decisions/{die}".encode()] = time.perf_counter()
            link.send(Publication(f"deciban/throws/{die}", b'{"faces": [1, 1, 1, 1]}'))
        await asyncio.wait_for(listening, 60)
    return 1_000 * float(np.quantile(waits, 0.99))


def latency():
    def of(ours):
        with Bench() as bench:
            broker, state = bench.mosquitto, bench.folder / "state.db"
            echo = [sys.executable, BASELINES / "echo_and_commit.py", broker.port, state]
            program = (
                Serve(broker.url, state, "--model=tub")
                if ours
                else Process(echo, bench.folder / "log")
            )
            bench.own(program).spawn().wait_for('"online"')
            return asyncio.run(round_trips(broker.url))

    ours, theirs = medians(partial(of, True), partial(of, False), runs=5)
    row("throw to decision, p99", ours, "an echo and a commit", theirs, "ms", most=2)


def models():
    with tempfile.TemporaryDirectory() as folder:
        for number in range(200):
            Path(folder, f"m{number}.toml").write_text(
                'faces = [1, 2, 3, 4, 5, 6]\nhypotheses.fair.pmf = "uniform"\n'
                f"stop = {{ tolerance = {0.2 + number / 2_000}, alpha = 0.001, beta = 0.01 }}"
            )

        def rate(count):
            plain = enumerate(throws(open_faces(DICE, 12)))
            made = packets(each | {"model": f"m{at % count}"} for at, each in plain)
            return worker_rate(made, len(made) - 1, folder)

        many, one = medians(partial(rate, 200), partial(rate, 1))
    row("200 models, each message another", many, "one model", one, "/s", least=0.7)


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


def replay():
    rows = zip(*(each.tolist() for each in interleaved(open_faces(1_000, 10_000))), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "throws.csv")).open("w") as file:
            file.write("die,face\n")
            file.writelines(f"die-{die},{face}\n" for die, face in rows)
        ours, script = medians(
            command(DECIBAN, "replay", path, "--model=tub", "--json"),
            command(sys.executable, BASELINES / "csv_and_dict.py", path),
        )
    row("`replay`, ten million rows", ours, "`csv.DictReader` and a dict", script, "s", most=0.4)


async def fill(path, dice):
    """To just before a compaction ends, when the file holds three and a half copies."""
    with contextlib.closing(Store(path)) as store:
        engine = LocalEngine(store, Tracker(Model.load("d6")))
        for start in range(0, dice * 249 // 100, 10_000):
            names, seq = (
                (f"die-{n % dice}" for n in range(start, start + 10_000)),
                start // dice + 1,
            )
            await engine.submit(
                Delivery([Command(die, Faces([seq]), source="rig", seq=seq) for die in names])
            )


def started(state):
    """The seconds until a worker is online, and its resident bytes then."""
    with Bench() as bench:
        worker = bench.own(Serve(bench.mosquitto.url, state, "--model=d6"))
        took = seconds(worker.start)
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        return took, 1024 * int(status.split("VmHWM:")[1].split()[0])


def million():
    rng = np.random.default_rng(3)

    def rate(dice, state):
        names = rng.integers(0, dice, 100_000).tolist()
        made = packets(throws(rng.integers(1, 7, (len(names), 1)), names=names))
        return worker_rate(made, len(names), "d6", state)

    with tempfile.TemporaryDirectory() as folder:
        states = {dice: Path(folder, f"{dice}.db") for dice in (10**6, DICE)}
        for dice, state in states.items():
            asyncio.run(fill(state, dice))
        (took, memory), (_, base) = map(started, states.values())
        many, few = medians(*(partial(rate, *each) for each in states.items()))
        row("1,000,000 d6 dice", many, "10,000 dice", few, "/s", least=0.5)
    row("memory a die", (memory - base) / (10**6 - DICE), "the budget", 1_000, "B", most=1)
    row("restart with 1,000,000 dice", took, "the budget", 10, "s", most=1)


def start_up():
    jobs = {
        "`deciban --help`": (["--help"], 2),
        "`replay` of 400 throws": (["replay", ROOT / "examples/throws/d20.txt", "--model=d20"], 8),
        "`plan --model tub`": (["plan", "--model=tub"], 8),
    }
    commands = [command(DECIBAN, *words) for words, _ in jobs.values()]
    numpy, *times = medians(command(sys.executable, "-c", "import numpy"), *commands, runs=9)
    for (work, (_, most)), took in zip(jobs.items(), times, strict=True):
        row(work, 1_000 * took, "`import numpy`", 1_000 * numpy, "ms", most=most)


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "service", quiet=1)  # As an install does.
    in_python = library.one_at_a_time, library.arrays, library.other_kinds, library.watched
    in_python += (library.numbers,)
    served = (
        bus,
        numbers_on_the_bus,
        models,
        written,
        latency,
        over_http.http,
        over_http.silences,
        million,
    )
    parts = {part.__name__: part for part in (*in_python, *served, replay, start_up)}
    print("| Work | deciban | Against | That | Ratio | Target |\n|---|---|---|---|---|---|")
    took = seconds(lambda: [parts[name]() for name in sys.argv[1:] or parts])
    print(f"\nThe run took {took:.0f} s.")
