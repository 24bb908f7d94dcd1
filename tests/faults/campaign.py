"""Throws at real programs while they are being killed, and the audit afterwards."""

import asyncio
import json
import random
import signal
import subprocess
import time
from collections import Counter, defaultdict

from deciban import Broker, Model
from deciban.bus.client.sender import Sender
from tests import forks
from tests.programs import until

OVERRIDES = ["--model", "d6", "--tolerance", "0.5"]
"""Decides after some hundreds of throws, so that faults meet open rounds and decided ones."""
MODEL = Model.load("d6", tolerance=0.5)


class Timed(Sender):
    """Notes the longest that any throw has waited for its receipt."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.longest_wait, self._sent = 0, defaultdict(dict)

    def _publish(self, message):
        self._sent[message["die"]].setdefault(message["seq"], time.monotonic())
        super()._publish(message)

    def _settle(self, receipt):
        for die, progress in receipt.dice.items():
            for seq in [seq for seq in self._sent[die] if seq <= progress.seq]:
                self.longest_wait = max(
                    self.longest_wait, time.monotonic() - self._sent[die].pop(seq)
                )
        super()._settle(receipt)


def throws_of(dice, each, seed=0):
    """One die in ten is loaded."""
    rng = random.Random(seed)
    return {
        f"die {n}": rng.choices(range(1, 7), [1] * 5 + [3 if n % 10 == 0 else 1], k=each)
        for n in range(dice)
    }


def send(url, throws, faults, batch=10, prefix=None):
    """Sends every throw, and sets off the faults at even steps. Returns the longest wait."""
    each = len(next(iter(throws.values())))
    messages = [
        (die, throws[die][at : at + batch]) for at in range(0, each, batch) for die in throws
    ]
    due = {(n + 1) * len(messages) // (len(faults) + 1): fault for n, fault in enumerate(faults)}
    assert len(due) == len(faults)

    async def main():
        busy = None
        async with Timed(Broker.at(url, prefix), MODEL) as producer:
            for place, (die, faces) in enumerate(messages):
                if place in due:
                    await (busy or asyncio.sleep(0))
                    busy = asyncio.create_task(asyncio.to_thread(due[place]))
                async with asyncio.timeout(120):
                    await producer.throw(die, faces)
            await asyncio.wait_for(producer.flush(), 120)
            await (busy or asyncio.sleep(0))
        return producer.longest_wait

    return asyncio.run(main())


def crash(program, how=signal.SIGKILL):
    def fault():
        time.sleep(random.uniform(0, 0.02))  # So that it falls anywhere in a commit.
        program.stop(how)
        program.start()

    return fault


def replayed(text, *arguments):
    done = forks.run([*forks.DECIBAN, "replay", "-", "--json", *arguments], text, timeout=None)
    done.check_returncode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def decisions(reports):
    keys = ["round", "decision", "throws", "counts", "log_odds"]
    return {each["die"]: [each[key] for key in keys] for each in reports if each.get("code")}


def audit(bus, throws, exported, *, in_order):
    """Checks the promises, and returns the metrics. Resends after a broker's crash reorder."""
    total = sum(map(len, throws.values()))
    metrics = bus.metrics(throws=total, missing=0, invalid=0)
    for die, faces in throws.items():
        report = bus.ask("get", die=die)
        seen = {int(face): round(s["share"] * len(faces)) for face, s in report["shares"].items()}
        assert (report["throws"] + report["late"], Counter(seen)) == (len(faces), Counter(faces))

    history = bus.history()
    assert [event["number"] for event in history] == list(range(1, len(history) + 1))
    published = bus.heard("decisions/#")
    assert all(each == history[each["number"] - 1] for each in published)
    ids = defaultdict(set)
    for each in history:
        if "decision" in each:
            ids[each["die"]].add(each["id"])
    assert ids
    assert all(len(found) == 1 for found in ids.values())
    assert decisions(replayed(exported)) == decisions(history)
    if in_order:
        text = "".join(json.dumps({"die": d, "faces": faces}) + "\n" for d, faces in throws.items())
        assert decisions(replayed(text, *OVERRIDES)) == decisions(history)
        until(lambda: decisions(bus.heard("decisions/#")) == decisions(history))
    return metrics


def export(worker):
    done = forks.run([*forks.DECIBAN, "export", "--state", worker.state], timeout=None)
    done.check_returncode()
    return done.stdout


def unnumbered(mosquitto, worker, bus, count, kills):
    """Equal throws from mosquitto_pub, with each kill falling while a backlog is worked off."""
    publish = mosquitto.client("mosquitto_pub", "-q", 1, "-t", "deciban/throws/plain", "-l")
    journal = worker.state.with_name(f"{worker.state.name}-wal")
    for _ in range(kills):
        written = journal.stat().st_mtime_ns
        with subprocess.Popen(publish, stdin=subprocess.PIPE) as publisher:
            publisher.stdin.write(b"3\n" * (count // kills))
            publisher.stdin.close()
            deadline = time.monotonic() + 30
            while journal.stat().st_mtime_ns == written:
                assert time.monotonic() < deadline
            time.sleep(random.uniform(0, 0.003))
            worker.kill()
        assert publisher.returncode == 0
        worker.start()
    report = bus.ask("get", die="plain")
    return report["throws"] + report["late"]


def cluster_faults(cluster, nats, gateway, workers, freeze):
    def freeze_one():
        workers[1].process.send_signal(signal.SIGSTOP)
        time.sleep(freeze)
        workers[1].process.send_signal(signal.SIGCONT)

    def kill_the_leader():
        nats.servers[cluster.status()["leader"]].kill()

    return [workers[0].kill, freeze_one, crash(gateway), kill_the_leader]
