"""From raw samples to exact rises. `increase()` extrapolates, and so is no count.

A counter, or all the series of one histogram, is an *instrument*. Its *reading* at one scrape has a
number for each part: a histogram has its bounds and its sum.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from deciban.worker.pulls.prometheus import Series

Key = frozenset[tuple[str, str]]
"""An instrument's labels."""
Reading = dict[float, float]
Scrapes = dict[int, dict[Key, Reading]]
"""Of one target, by time."""
Target = tuple[str, str, str]
"""A job, an instance, and the pod: behind a collector, several pods share an instance."""

ScrapedBefore = Callable[[Key, int, int | None], int | None]
"""When a new instrument's own target last lacked it, if ever. It is given the instrument, its first
time, and the last at which anything came from its job and instance."""

COUNT, SUM = math.inf, -math.inf
"""The parts that are no finite bound."""
_PODS = "pod", "exported_instance", "exported_pod", "k8s_pod_name", "kubernetes_pod_name"
FEW = 10
SURGE, MANY = 20, 1_000
"""A new series with so many times its target's usual rise, and so many, has only come into view."""
MOST_FALLS, SURE_AFTER = 0.3, 20
"""If so large a share of so many steps are falls, it is no counter."""


class Rise(NamedTuple):
    key: Key
    since: int
    time: int
    by: Reading


class Last(NamedTuple):
    time: int
    reading: Reading


def by_target(series: Iterable[Series], after: int, *, is_histogram: bool) -> dict[Target, Scrapes]:
    targets: dict[Target, Scrapes] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for each in series:
        labels, part = dict(each.metric), COUNT
        if is_histogram:
            part = (
                SUM if labels.pop("__name__", "").endswith("_sum") else _bound(labels.pop("le", ""))
            )
        key, scrapes = frozenset(labels.items()), targets[target_of(labels)]
        for seconds, text in each.values:
            time, value = round(1000 * seconds), float(text)
            if time > after and math.isfinite(value) and not math.isnan(part):
                scrapes[time][key][part] = value if part == SUM else math.floor(value)
    return targets


def target_of(labels: dict[str, str]) -> Target:
    pod = " ".join(labels.get(name, "") for name in _PODS)
    return labels.get("job", ""), labels.get("instance", ""), pod


def interval_of(targets: dict[Target, Scrapes]) -> int | None:
    """The usual time between scrapes."""
    steps = []
    for scrapes in targets.values():
        times = sorted(scrapes)[-6:]
        steps += [later - earlier for earlier, later in pairwise(times)]
    return statistics.median_low(steps) if steps else None


@dataclass
class Process:
    """What is known of one target."""

    last: dict[Key, Last] = field(default_factory=dict)
    scraped: int | None = None
    pace: float = 0.0
    """Its latest rise, for each millisecond."""
    restarts: int = 0
    """At so many of its latest scrapes in a row."""

    def rises(
        self, time: int, readings: dict[Key, Reading], scraped_before: ScrapedBefore
    ) -> list[Rise]:
        restarted, rises = self._restarted(readings), []
        # If all that it had has gone at once, it may have been counted under other labels.
        is_replaced = self.scraped is not None and self.last.keys().isdisjoint(readings)
        for key, reading in readings.items():
            if (last := self.last.get(key)) is None:
                since = None if is_replaced else scraped_before(key, time, self.scraped)
                if since is None or self._is_old(reading, time - since):
                    rises.append(Rise(key, time, time, _less(reading, reading)))
                else:
                    rises.append(Rise(key, since, time, reading))
            elif key in restarted or not last.reading:
                rises.append(Rise(key, last.time, time, reading))
            else:
                before = last.reading if reading.keys() == last.reading.keys() else reading
                rises.append(Rise(key, last.time, time, _less(reading, before)))
            self.last[key] = Last(time, reading)
        for key in restarted - readings.keys():  # It will come back from zero.
            self.last[key] = Last(time, {})
        self.pace = sum(each.by[COUNT] / (time - each.since) for each in rises if each.by[COUNT])
        self.scraped = time
        return rises

    def fallen(self, readings: dict[Key, Reading]) -> set[Key]:
        known = (key for key in readings if key in self.last)
        return {key for key in known if _has_fallen(readings[key], self.last[key].reading)}

    def _is_old(self, reading: Reading, gap: int) -> bool:
        return bool(self.pace) and reading[COUNT] > max(MANY, SURGE * self.pace * gap)

    def _restarted(self, readings: dict[Key, Reading]) -> set[Key]:
        """Those that have fallen. If they had most of the throws, the whole process has started
        again: so have those that were read with them and are now missing, or small enough."""
        fallen = self.fallen(readings)
        if not fallen and self.restarts < 2:
            self.restarts = 0
            return fallen
        counts = {key: self.last[key].reading.get(COUNT, 0) for key in readings if key in self.last}
        before, now = sum(counts.values()), sum(each[COUNT] for each in readings.values())
        # One that has only just started may well have overtaken its last reading.
        is_looping = self.restarts > (0 if fallen else 1) and now < 1.5 * before
        if not (is_looping or 2 * sum(map(counts.__getitem__, fallen)) >= before > 0):
            self.restarts = 0
            return fallen
        self.restarts += 1
        most = now if is_looping else FEW + sum(readings[key][COUNT] for key in fallen)
        times = {self.last[key].time for key in fallen or counts}
        together = (key for key, last in self.last.items() if last.time in times)
        return fallen | {key for key in together if readings.get(key, {}).get(COUNT, 0) <= most}


class Counters:
    """All the targets of a pull."""

    def __init__(self) -> None:
        self.processes: dict[Target, Process] = defaultdict(Process)
        self._steps = self._falls = 0.0

    @property
    def last(self) -> dict[Key, Last]:
        return {key: last for each in self.processes.values() for key, last in each.last.items()}

    @property
    def fall_too_often(self) -> bool:
        return self._steps >= SURE_AFTER and self._falls > MOST_FALLS * self._steps

    def newcomers(self, targets: dict[Target, Scrapes]) -> set[Target]:
        """The targets that have a new instrument."""
        return {
            target
            for target, scrapes in targets.items()
            if any(each.keys() - self.processes[target].last.keys() for each in scrapes.values())
        }

    def rises(
        self, targets: dict[Target, Scrapes], until: int, scraped_before: ScrapedBefore
    ) -> Iterator[Rise]:
        for target, scrapes in targets.items():
            process = self.processes[target]
            for time in sorted(each for each in scrapes if each <= until):
                readings = {key: each for key, each in scrapes[time].items() if COUNT in each}
                falls = len(process.fallen(readings))
                yield from (rises := process.rises(time, readings, scraped_before))
                moved = sum(bool(each.by[COUNT]) for each in rises)
                kept = 0.5 ** (moved / 1_000)
                self._steps, self._falls = kept * self._steps + moved, kept * self._falls + falls

    def forget(self, before: int) -> None:
        for target, process in list(self.processes.items()):
            process.last = {key: last for key, last in process.last.items() if last.time >= before}
            if not process.last:
                del self.processes[target]


def _has_fallen(reading: Reading, before: Reading) -> bool:
    return any(part != SUM and value < before.get(part, 0) for part, value in reading.items())


def _less(reading: Reading, before: Reading) -> Reading:
    return {part: value - before[part] for part, value in reading.items()}


def _bound(text: str) -> float:
    """`le="1"` may be written "1.0"."""
    try:
        return float(text)
    except ValueError:
        return math.nan
