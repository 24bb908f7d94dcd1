"""The part of `benchmarks.speed` that times the HTTP door, and how long a worker falls silent."""

import asyncio
import json
import re
import sys
import threading
import time
from functools import partial

from benchmarks.backlog import BASELINES, DICE, Bench, open_faces, throws
from benchmarks.timing import medians, row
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
    messages = list(throws(open_faces(DICE, 4)))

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
        for name, message in messages.items():
            body = json.dumps(message, separators=",:")
            worst = max(longest_silence(web, partial(send, body)) for send in (by_bus, by_http))
            assert "refused" not in worker.output()
            row(f"silence at a message of {name}", worst, "the budget", 1, "s", most=1)
