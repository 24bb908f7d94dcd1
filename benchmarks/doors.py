"""Each kind of message through each door, at two sizes: python -m benchmarks.doors

There are ten dice whatever the size, so each one's series gets ten times as long. A sender shares
the cores.
"""

import json
from functools import partial
from itertools import count, islice

import numpy as np
import pandas as pd

import deciban
from benchmarks.backlog import MODELS, Bench, packets, timed_counts
from benchmarks.cluster import cluster_on
from benchmarks.timing import seconds
from tests.brokers import pipeline
from tests.over_http import Web
from tests.programs import Bus, Serve

SIZES, DICE = (3_000, 30_000), 10
ARMS = "baseline", "canary"
RANDOM = np.random.default_rng(6)
CANARY, LATENCY, REVENUE = (MODELS / f"{name}.toml" for name in ("canary", "latency", "revenue"))


def faces():
    for at in count():
        yield {"die": f"die-{at % DICE}", "face": int(RANDOM.integers(1, 21))}


def counts():
    return timed_counts(DICE, minutes=10**6)


def totals():
    sums = {}
    for each in counts():
        before, new = sums.get((each["die"], each["arm"]), {}), each.pop("counts")
        sums[each["die"], each["arm"]] = now = {f: n + before.get(f, 0) for f, n in new.items()}
        yield each | {"totals": now, "source": "pod"}


def values(arms=ARMS):
    for at in count():
        arm, value = arms[RANDOM.integers(len(arms))], round(RANDOM.lognormal(-2, 0.5), 4)
        yield {"die": f"die-{at % DICE}", "arm": arm, "value": value}


def histograms():
    for each in counts():
        del each["counts"]
        sample = RANDOM.lognormal(-2, 0.5, 200)
        below = {bound: int((sample <= float(bound)).sum()) for bound in ("0.1", "0.25", "+Inf")}
        yield each | {"buckets": below, "sum": float(sample.sum())}


KINDS = {
    "faces": (faces, "d20"),
    "timed counts": (counts, CANARY),
    "totals": (totals, CANARY),
    "latencies": (values, LATENCY),
    "histograms": (histograms, LATENCY),
    "values of many arms": (partial(values, deciban.Model.load(REVENUE).arms.names), REVENUE),
}
SERVED = [f"--model={model}" for model in ("d20", CANARY, LATENCY, REVENUE)]


def in_python(bench):
    def send(messages, model):
        if messages[0].keys() & {"totals", "buckets"}:
            return None
        (tracker := deciban.Tracker(model)).warm_up()

        def one(die, counts=None, face=None, value=None, **rest):
            if counts:
                return tracker.tally(die, counts, **rest)
            return tracker.throw(die, value if face is None else face, **rest)

        return seconds(lambda: [one(**each) for each in messages])

    return send


def as_json_lines(bench):
    def send(messages, model):
        (path := bench.folder / "throws.jsonl").write_text("\n".join(map(json.dumps, messages)))
        return seconds(lambda: deciban.replay(path, model))

    return send


def as_a_table(bench, suffix):
    def send(messages, model):
        if "buckets" in messages[0]:
            return None
        table, path = pd.json_normalize(messages), bench.folder / f"throws.{suffix}"
        table.columns = [name.split(".")[-1] for name in table.columns]
        getattr(table, f"to_{suffix}")(path, index=False)
        return seconds(lambda: deciban.replay(path, model, totals="totals" in messages[0]))

    return send


def over_http(bench):
    web = Web()
    bench.own(Serve("none", bench.folder / "db", *SERVED, *web.writable)).start()

    def send(messages, model):
        named = [each | {"model": model.name} for each in messages]
        bodies = [json.dumps(named[at : at + 100]) for at in range(0, len(named), 100)]

        def post():
            assert {web.status("/v1/throws", "POST", body) for body in bodies} == {200}

        return seconds(post)

    return send


def on_the_bus(bench, is_cluster=False):
    if is_cluster:
        cluster_on(bench, *SERVED)[2].start()
    else:
        bench.own(Serve(bench.mosquitto.url, bench.folder / "db", *SERVED)).start()
    bus = bench.own(Bus(bench.mosquitto.port, "deciban/response/#"))

    def send(messages, model):
        made = packets(each | {"model": model.name} for each in messages)[:-1]

        def publish():
            pipeline(bench.mosquitto, made)
            assert all(bus.ask("get", die=die)["throws"] for die in {e["die"] for e in messages})

        return seconds(publish)

    return send


DOORS = {
    "Python": in_python,
    "JSON Lines": as_json_lines,
    "CSV": partial(as_a_table, suffix="csv"),
    "Parquet": partial(as_a_table, suffix="parquet"),
    "HTTP": over_http,
    "the bus": on_the_bus,
    "the cluster": partial(on_the_bus, is_cluster=True),
}


def cell(send, kind):
    """The first and smallest job only warms it up."""
    (make, source), times = KINDS[kind], []
    for size in (400, *SIZES):
        own = [each | {"die": f"{kind} {size} {each['die']}"} for each in islice(make(), size)]
        times.append(send(own, deciban.Model.load(source)))
    return f"{1e6 * times[2] / SIZES[1]:.0f} (x {times[2] / times[1]:.0f})" if times[0] else ""


if __name__ == "__main__":
    print(f"| | {' | '.join(KINDS)} |\n{'|---' * (len(KINDS) + 1)}|")
    for door, opened in DOORS.items():
        with Bench() as bench:
            send = opened(bench)
            print(f"| {door} | {' | '.join(cell(send, kind) for kind in KINDS)} |", flush=True)
