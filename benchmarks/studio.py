"""200 loot tables, and a long history, through a real broker: python -m benchmarks.studio"""

import asyncio
import contextlib
import json
import subprocess

import numpy as np

from benchmarks.backlog import Bench
from benchmarks.timing import DECIBAN, command, medians, seconds
from deciban import Model, Tracker
from deciban.engine.delivery import Delivery
from deciban.engine.local import OUTBOX_PAGE, LocalEngine
from deciban.protocol.commands import Command, Faces
from deciban.storage.store import Store
from tests.endpoint import Endpoint
from tests.inference.watched import HALVED, LOOT
from tests.programs import Bus, Serve

TABLES, REPORT = 200, 500
ITEMS = ["legendary sword", *(f"item {place}" for place in range(1, 32))]
CONFIG = """
model = "tables"
inputs = [{{ topic = "drops", die = "table", model_from = "table", counts = "items" }}]
webhooks = [{{ url = "{url}" }}]
"""


def loot():
    random, names = np.random.default_rng(0), [f"table-{place}" for place in range(TABLES)]
    with Bench() as bench:
        (folder := bench.folder / "tables").mkdir()
        weights = "\n".join(f'"{item}" = {p}' for item, p in zip(ITEMS, LOOT, strict=True))
        for name in names:
            stop = "stop = { tolerance = 0.25, alpha = 0.001, beta = 0.01 }"
            (folder / f"{name}.toml").write_text(
                f"{stop}\n[hypotheses.published.weights]\n{weights}"
            )
        hook, config = bench.own(Endpoint()).start(), bench.folder / "deciban.toml"
        config.write_text(CONFIG.format(url=hook.url))
        bench.own(Serve(bench.mosquitto.url, bench.folder / "state.db", "--config", config)).start()
        bus = bench.own(Bus(bench.mosquitto.port, "deciban/response/+"))

        def drop(pmf, each):
            for _ in range(each // REPORT):
                for name, row in zip(
                    names, random.multinomial(REPORT, pmf, TABLES).tolist(), strict=True
                ):
                    bus.publish(
                        "drops", {"table": name, "items": dict(zip(ITEMS, row, strict=True))}
                    )
                bus.ask("get", die=name)

        took = seconds(lambda: drop(LOOT, 500_000))
        told = [each.get("kind") or each["verdict"] for each in hook.events(0)]
        print(f"100,000,000 honest drops, {REPORT} a message, in {took:.0f} s. Told: {told}")
        drop(HALVED, 70_000)
        alerts = [each for each in hook.events(TABLES) if each.get("throw", 0) > 500_000]
        named = [each for each in alerts if "legendary sword came up" in each["text"]]
        delay = np.mean([each["throw"] - 500_000 for each in named])
        print(f"Halved: {len(named)} of {len(alerts)} name it, after {delay:,.0f} drops.")
        print(named[0]["text"])


async def fill(path, events):
    """A lot a minute up to a fixed moment, of which one in twenty is bad."""
    with contextlib.closing(Store(path)) as store:
        engine = LocalEngine(store, Tracker(Model.load("tub", repeat=True)))
        for start in range(events, 0, -10_000):
            lots = [
                Command(
                    f"line {n % 100}", Faces([1] * 4 if n % 20 else [6] * 14), time=1.8e9 - 60 * n
                )
                for n in range(start, start - 10_000, -1)
            ]
            await engine.submit(Delivery(lots))
            for _ in range(10_000 // OUTBOX_PAGE):  # As if they had been published.
                await engine.unsent()
                engine.sent()
        await engine.settle()


def history():
    with Bench() as bench:
        asked, since = [], str(int(1.8e9 - 60 * 5_000))
        bus = bench.own(Bus(bench.mosquitto.port, "+/response/+"))
        for events in (1_000_000, 10_000):
            asyncio.run(fill(state := bench.folder / f"{events}.db", events))
            where = "--broker", bench.mosquitto.url, "--prefix", str(events)
            bench.own(Serve(where[1], state, "--model=tub", *where[2:])).start()
            words = DECIBAN, "history", "--flagged", "--since", since, "--json", *where
            found = [json.loads(line) for line in subprocess.check_output(words).splitlines()]
            assert [each["code"] for each in found] == [1] * 250

            def request(prefix=str(events)):
                bus.prefix = prefix
                return seconds(lambda: bus.ask("history", flagged=True, since=since))

            asked += [command(*words), request]
        long, long_request, short, short_request = medians(*asked, runs=9)
    print(
        f"history --flagged --since: {long:.3f} s over a million events, {short:.3f} s over 10,000."
    )
    print(f"The request alone: {1_000 * long_request:.0f} and {1_000 * short_request:.0f} ms.")


if __name__ == "__main__":
    loot()
    history()
