"""A million throws through kills of everything: python -m benchmarks.crashes [single|cluster]"""

import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.cluster_programs import Cluster, Nats
from tests.faults import campaign
from tests.faults.campaign import OVERRIDES, crash
from tests.programs import Bus, Mosquitto, Serve

HEARD = ["decisions", "metrics", "response"]
SHOWN = ["throws", "missing", "duplicates", "accepted", "rejected"]


def single(folder, mosquitto, bus, throws, stack):
    worker = Serve(mosquitto.url, folder / "state.db", *OVERRIDES)
    stack.callback(worker.kill)
    faults = [crash(worker.start())] * 50 + [crash(mosquitto)] * 10
    random.Random(0).shuffle(faults)
    stall = campaign.send(mosquitto.url, throws, faults)
    return stall, campaign.audit(bus, throws, campaign.export(worker), in_order=False)


def cluster(folder, mosquitto, bus, throws, stack):
    nats = Nats(folder)
    nodes = Cluster(nats.url, folder)
    stack.callback(nats.start().kill)
    stack.callback(nodes.kill)
    nodes.output("init", *OVERRIDES)
    workers = [nodes.node("worker").start() for _ in range(3)]
    gateway = nodes.node("gateway", "--broker", mosquitto.url).start()
    faults = campaign.cluster_faults(nodes, nats, gateway, workers, freeze=10)
    stall = campaign.send(mosquitto.url, throws, faults)
    return stall, campaign.audit(bus, throws, nodes.output("export"), in_order=True)


def main(names):
    for name in names or ["single", "cluster"]:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            mosquitto = Mosquitto(folder).start()
            stack.callback(mosquitto.kill)
            bus = Bus(mosquitto.port, [f"deciban/{each}/#" for each in HEARD])
            stack.callback(bus.kill)
            began, run = time.monotonic(), {"single": single, "cluster": cluster}[name]
            stall, metrics = run(folder, mosquitto, bus, campaign.throws_of(1_000, 1_000), stack)
            print(f"{name}: every check holds.", {key: metrics[key] for key in SHOWN})
            print(f"  slowest receipt {stall:.1f} s; {time.monotonic() - began:.0f} s in all")


if __name__ == "__main__":
    main(sys.argv[1:])
