"""The part of `benchmarks.speed` that times the HTTP door, and how long a worker falls silent."""

import asyncio
import json
import re
import sys
import threading
import time
from functools import partial

import numpy as np

from benchmarks.backlog import (
    BASELINES,
    DICE,
    MODELS,
    Bench,
    open_faces,
    packets,
    throws,
    timed_counts,
)
from benchmarks.timing import medians, row
from tests.brokers import pipeline
from tests.over_http import Web
from tests.programs import Bus, Process, Serve, listening, until

CLIENTS = 50


async def request_rate(port, messages):
    """With clients that do as little as they can, since they share the cores."""
    head = b"POST /v1/throws HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
    made = iter([head % (len(body), body) for body in map(str.encode, map(json.dumps, messages))])

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in made:
            writer.write(request)
            header = await reader.readuntil(b"\r\n\r\n")
            assert header.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(re.search(rb"Length: (\d+)", header)[1]))
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return len(messages) / (time.perf_counter() - began)


def http():
    messages = list(throws(open_faces(DICE, 2)))

    def of(ours):
        with Bench() as bench:
            web, script = Web(), BASELINES / "http_and_dict.py"
            if ours:
                bench.own(Serve("none", bench.folder / "db", "--model=tub", *web.writable)).start()
            else:
                bench.own(Process([sys.executable, script, web.port], bench.folder / "log")).spawn()
            until(lambda: listening(web.port))
            return asyncio.run(request_rate(web.port, messages))

    ours, theirs = medians(partial(of, True), partial(of, False))
    row(
        f"HTTP, {CLIENTS} clients, a throw each",
        ours,
        "aiohttp and a dict",
        theirs,
        "/s",
        least=0.5,
    )


def longest_silence(web, job):
    """The longest wait for `/healthz`, while a job goes on."""
    running, longest = threading.Thread(target=job), 0
    running.start()
    while running.is_alive():
        began = time.perf_counter()
        assert web.status("/healthz") == 200
        longest = max(longest, time.perf_counter() - began)
        time.sleep(0.01)
    return longest


def silences():
    """The dearest messages that the limits allow."""
    messages = {
        "25,000 lots": {"die": "line", "faces": [1] * 100_000},
        "25,000 decided dice": [{"die": n, "faces": [1] * 4} for n in range(25_000)],
        "30,000 tallies": [{"die": f"t{n}", "counts": {"1": 9}} for n in range(30_000)],
        "5,000 averages": [
            {"die": f"m{n}", "model": "d6:mean", "faces": [6] * 20} for n in range(5_000)
        ],
    }
    with Bench() as bench:
        web, url = Web(), bench.mosquitto.url
        models = "--model=tub", "--model=d6:mean", "--repeat"
        worker = bench.own(Serve(url, bench.folder / "db", *models, *web.writable)).start()
        bus = bench.own(Bus(bench.mosquitto.port, "deciban/response/#"))

        def by_bus(body):
            bus.publish("deciban/throws", body)
            bus.ask("get", die="line")

        by_http = partial(web.status, "/v1/throws", "POST")
        bodies = [json.dumps(each, separators=",:") for each in messages.values()]
        jobs = [partial(send, body) for body in bodies for send in (by_bus, by_http)]
        worst = max(longest_silence(web, job) for job in jobs)
        assert "refused" not in worker.output()
    row("longest wait for `/healthz`, at huge messages", worst, "the budget", 1, "s", most=1)


def questions():
    """While the worker drains a backlog of the dearest usual messages."""
    made = packets(timed_counts(dice=1_000, minutes=30))
    paths = "/v1/dice/die-1", "/v1/gate?die=die-1&die=die-2", "/v1/history?die=die-1"
    with Bench() as bench:
        web, waits = Web(), {path: [] for path in paths}
        arguments = "--model", MODELS / "canary.toml", *web.writable
        worker = bench.own(Serve(bench.mosquitto.url, bench.folder / "db", *arguments))
        worker.start().stop()
        pipeline(bench.mosquitto, made)
        bus = bench.own(Bus(bench.mosquitto.port, "deciban/response/get"))
        worker.start()
        until(lambda: web.status(paths[0]) == 200)
        while not bus.messages:
            for path in paths:
                began = time.perf_counter()
                assert web.status(path) == 200
                waits[path].append(time.perf_counter() - began)
    worst = max(np.quantile(each, 0.99) for each in waits.values())
    row("`get`, the gate and `history` under load, p99", worst, "the budget", 0.25, "s", most=1)
