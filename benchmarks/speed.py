"""deciban against what one would run in its place: python -m benchmarks.speed [PART...]

Each figure is the median of runs that take turns with their baseline's, with default settings.
"""

import asyncio
import contextlib
import math
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.backlog import BASELINES, Bench, open_faces, packets, peer_rate, throws, worker_rate
from deciban import Broker, Model, Tracker
from deciban.bus.connecting import connect
from deciban.bus.link import Publication
from deciban.protocol.commands import Throws
from deciban.storage.store import Store
from deciban.worker.delivery import Delivery
from deciban.worker.local import LocalEngine
from tests.programs import Process, Serve

DICE = 10_000
DECIBAN = Path(sys.executable).with_name("deciban")


def medians(*measures, runs=3):
    turns = [[measure() for measure in measures] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def row(work, ours, against, theirs, unit, *, least=None, most=None):
    ratio = ours / theirs
    target = f"at least {least}" if least else f"at most {most}" if most else "none"
    missed = ", MISSED" * (not (least or 0) <= ratio <= (most or math.inf))
    shown = [f"{value:,.{0 if value > 99 else 2}f} {unit}" for value in (ours, theirs)]
    print(
        f"| {work} | {shown[0]} | {against} | {shown[1]} | {ratio:,.2f} | {target}{missed} |",
        flush=True,
    )


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def command(*words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return partial(seconds, partial(subprocess.run, words, check=True, **quiet))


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
    row("one throw a message", ours, "`mosquitto_sub`", limit, "/s", least=0.35)
    row("the same, numbered, with receipts", ours_numbered, "`mosquitto_sub`", limit, "/s")
    row("100 throws a message", batched, "`mosquitto_sub`, one a message", limit, "/s", least=10)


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
    row("throw to decision, p99", ours, "an echo and a commit", theirs, "ms", most=3)


def interleaved(faces):
    """Each die's throws in order, with the dice in a new random order each time round."""
    dice, each = faces.shape
    which = np.random.default_rng(1).permuted(np.tile(np.arange(dice), (each, 1)), axis=1)
    return which.ravel(), faces[which, np.arange(each)[:, None]].ravel()


def tracker_rate(model, dice, faces):
    tracker, names = Tracker(Model.load(model)), [f"die-{n}" for n in range(DICE)]
    rate = len(dice) / seconds(lambda: tracker.throw_arrays(names, dice, faces))
    assert tracker.open > 0.99 * DICE
    return rate


def loop_rate(dice, faces):
    step = [math.log(p * 6) for p in (0.05, 0.15, 0.15, 0.15, 0.15, 0.35)]

    def loop():
        lower, upper = math.log(1 / 9999), math.log(199)
        log_odds, counts = [math.log(1 / 99)] * DICE, [0] * DICE
        for die, face in zip(dice.tolist(), faces.tolist(), strict=True):
            if lower < log_odds[die] < upper:
                log_odds[die] += step[face]
                counts[die] += 1

    return len(dice) / seconds(loop)


def savvi_rate(dice, faces):
    from savvi.multinomial import Multinomial

    fair = np.full(20, 0.05)
    fair[-1] = 1 - fair[:-1].sum()  # savvi wants a sum of exactly 1.
    fair[0] -= fair.sum() - 1
    tests, one_hot = [Multinomial(0.001, fair) for _ in range(DICE)], np.eye(20, dtype=np.int64)

    def loop():
        for die, face in zip(dice.tolist(), faces.tolist(), strict=True):
            if tests[die].odds < 1_000:
                tests[die].update(one_hot[face])

    return len(dice) / seconds(loop)


def arrays():
    dice, faces = interleaved(open_faces(DICE, 200) - 1)
    ours, loop = medians(
        partial(tracker_rate, "tub", dice, faces), partial(loop_rate, dice, faces), runs=7
    )
    row("arrays, `tub`", ours, "a plain loop with no alerts", loop, "/s", least=1)
    faces = np.random.default_rng(2).integers(0, 20, len(dice))
    peer = partial(savvi_rate, dice[:40_000], faces[:40_000])
    ours, savvi = medians(partial(tracker_rate, "d20", dice, faces), peer)
    row("arrays, `d20`", ours, "`savvi`", savvi, "/s", least=10)


def replay():
    rows = zip(*(each.tolist() for each in interleaved(open_faces(1_000, 1_000))), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "throws.csv")
        path.write_text("die,face\n" + "".join(f"die-{die},{face}\n" for die, face in rows))
        ours, script = medians(
            command(DECIBAN, "replay", path, "--model=tub", "--json"),
            command(sys.executable, BASELINES / "csv_and_dict.py", path),
            runs=5,
        )
    row("`replay`, a million rows", ours, "`csv.DictReader` and a dict", script, "s", most=1.5)


async def fill(path, dice):
    with contextlib.closing(Store(path)) as store:
        engine = LocalEngine(store, Tracker(Model.load("d6")))
        for start in range(0, dice, 10_000):
            names = (f"die-{n}" for n in range(start, start + 10_000))
            await engine.submit(Delivery([Throws(die, [1], None, "rig", 1) for die in names]))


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
        many, few = medians(*(partial(rate, *each) for each in states.items()))
        row("1,000,000 d6 dice", many, "10,000 dice", few, "/s", least=0.5)
        (took, memory), (_, base) = map(started, states.values())
    row("memory a die", (memory - base) / (10**6 - DICE), "the budget", 1_000, "B", most=1)
    row("restart with 1,000,000 dice", took, "the budget", 10, "s", most=1)


def start_up():
    numpy = command(sys.executable, "-c", "import numpy")
    ours, theirs = (1_000 * each for each in medians(command(DECIBAN, "--help"), numpy, runs=15))
    row("`deciban --help`", ours, "`import numpy`", theirs, "ms", most=2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bus, latency, arrays, replay, million, start_up)}
    print("| Work | deciban | Against | That | Ratio | Target |\n|---|---|---|---|---|---|")
    took = seconds(lambda: [parts[name]() for name in sys.argv[1:] or parts])
    print(f"\nThe run took {took:.0f} s.")
