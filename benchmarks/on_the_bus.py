"""The part of `benchmarks.speed` that times a worker on Mosquitto."""

import asyncio
import functools
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.backlog import (
    BASELINES,
    DICE,
    MODELS,
    Bench,
    open_faces,
    packets,
    peer_rate,
    throws,
    timed_counts,
    worker_rate,
)
from benchmarks.timing import medians, row
from deciban import Broker
from deciban.bus.connection import connect
from deciban.bus.dispatch import Publication
from tests.programs import Process, Serve


@functools.cache
def backlogs():
    """By work: its packets, its throws, and the least ratio to `mosquitto_sub`."""
    few, many = open_faces(DICE, 16), open_faces(DICE, 400)
    return {
        "one throw a message": (packets(throws(few)), few.size, 0.9),
        "numbered, with receipts": (packets(throws(few, numbered=True)), few.size, 0.7),
        "100 throws a message": (packets(throws(many, 100)), many.size, 60),
    }


def bus():
    plain, rates = backlogs()["one throw a message"][0], {}
    for work, (made, count, least) in backlogs().items():
        limit = peer_rate(plain, "mosquitto_sub")
        rates[work] = worker_rate(made, count)
        row(work, rates[work], "`mosquitto_sub`", limit, "/s", least=least)
        slow = worker_rate(made, count, has_slow_disk=True)
        row(f"{work}, 5 ms more a commit", slow, "without that", rates[work], "/s", least=0.8)

    single = rates["one throw a message"]
    script = peer_rate(plain[-20_001:], "mqtt_and_dict.py")
    row("one throw a message", single, "aiomqtt and a dict", script, "/s", least=2)
    made = packets(timed_counts(dice=1_000, minutes=10))
    counts = worker_rate(made, 500 * (len(made) - 1), MODELS / "canary.toml") / 500
    row("timed counts of two arms, one a message", counts, "single throws", single, "/s", least=0.5)


def numbers_on_the_bus():
    faces = open_faces(DICE, 12)
    noise = iter(np.random.default_rng(0).normal(74, 0.5, faces.size).round(3).tolist())
    measured = packets({"die": each["die"], "value": next(noise)} for each in throws(faces))
    ours = worker_rate(measured, faces.size, MODELS / "bore.toml")
    plain = worker_rate(packets(throws(faces)), faces.size)
    row("one value a message", ours, "one face", plain, "/s", least=0.8)


async def round_trips(url, count=2_000):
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

    ours, theirs = medians(partial(of, True), partial(of, False), runs=3)
    row("throw to decision, p99", ours, "an echo and a commit", theirs, "ms", most=1.7)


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
