"""What a pull costs, as a share of one core: `python -m benchmarks.pulls`."""

import asyncio
import tempfile
import time
from pathlib import Path

from deciban import Tracker
from deciban.tasks import first
from deciban.worker.pulls import reader
from deciban.worker.pulls.puller import Puller
from deciban.worker.settings import Settings
from tests.gate.rig import ARM, FACE, MODELS, Prometheus

MINUTES = 10


class Memory:
    def __init__(self, tracker):
        self.tracker, self.times = tracker, []

    async def take(self, commands):
        self.tracker.apply(commands)

    async def bookmarks(self):
        return {}

    async def save(self, bookmarks):
        self.times.append(time.process_time())


def past(series, end):
    """Five series a pod, ten pods an arm, and a scrape every 15 s."""
    lines = []
    for number in range(series):
        pod, code = divmod(number, 5)
        labels = f'instance="{pod}",service="{pod // 20}",code="{100 * code + 100}"'
        labels += f',track="{"canary" if pod % 2 else "stable"}"'
        for step in range(-8, 4 * MINUTES):
            at = end - 60 * MINUTES + 15 * step + 1
            lines.append(f"requests_total{{{labels}}} {(step + 8) * (50 - 10 * code)} {at}\n")
    return "".join(lines)


def share_of_a_core(series):
    end = int(time.time()) // 60 * 60
    with tempfile.TemporaryDirectory() as name:
        prometheus = Prometheus(folder := Path(name), history=past(series, end)).start()
        (folder / "pull.toml").write_text(
            f'model = {MODELS}\n[[pulls]]\nurl = "{prometheus.url}"\ncounter = "requests_total"\n'
            f'die = {{ label = "service" }}\n{ARM}\n{FACE}\n'
        )
        settings, tracker = Settings.gather(folder / "pull.toml"), Tracker()
        tracker.serve(settings.catalogue())
        puller = Puller(memory := Memory(tracker), end - 60 * MINUTES)
        puller.take_up(settings.pulls_for(tracker.catalogue))
        try:
            asyncio.run(first(puller.caught_up(), puller.run()))
        finally:
            prometheus.kill()
    assert len(tracker) == series // 100
    steady = memory.times[2:]  # After it has learnt where each counter stood.
    return (steady[-1] - steady[0]) / (len(steady) - 1) / 60


if __name__ == "__main__":
    reader.STRIDE = 0  # A period at a time, as when it is up to date.
    few, many = map(share_of_a_core, (1_000, 10_000))
    print(f"1,000 series: {few:.4f} of a core. 10,000: {many:.4f}, or {many / few:.1f} times that.")
