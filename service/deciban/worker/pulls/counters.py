"""From raw samples to exact rises. `increase()` extrapolates, and so is no count.

A counter, or all the series of one histogram, is an *instrument*. Its *reading* at one scrape has a
number for each part: a histogram has its bounds and its sum.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from deciban.worker.pulls.prometheus import Series

Key = frozenset[tuple[str, str]]
"""An instrument's labels."""
Reading = dict[float, float]
Scrapes = dict[int, dict[Key, Reading]]
"""Of one target, by time."""
Target = tuple[str, str]

COUNT, SUM = math.inf, -math.inf
"""The parts that are no finite bound."""
FEW = 10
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
    return labels.get("job", ""), labels.get("instance", "")


def interval_of(targets: dict[Target, Scrapes]) -> int | None:
    """The usual time between scrapes."""
    steps = []
    for scrapes in targets.values():
        times = sorted(scrapes)[-6:]
        steps += [later - earlier for earlier, later in pairwise(times)]
    return statistics.median_low(steps) if steps else None


class Counters:
    """The last reading of each instrument of a pull."""

    def __init__(self) -> None:
        self.last: dict[Target, dict[Key, Last]] = defaultdict(dict)
        self._steps = self._falls = 0.0

    @property
    def fall_too_often(self) -> bool:
        return self._steps >= SURE_AFTER and self._falls > MOST_FALLS * self._steps

    def newcomers(self, targets: dict[Target, Scrapes]) -> set[Target]:
        """The targets that have a new instrument."""
        return {
            target
            for target, scrapes in targets.items()
            if any(readings.keys() - self.last[target].keys() for readings in scrapes.values())
        }

    def rises(
        self,
        targets: dict[Target, Scrapes],
        until: int,
        scraped_before: Callable[[Key, int, int | None], int | None],
    ) -> Iterator[Rise]:
        """`scraped_before` says when a new instrument's own target last lacked it, if ever. It is
        given the time of the last scrape with the same job and instance."""
        for target, scrapes in targets.items():
            known = self.last[target]
            previous = max((each.time for each in known.values()), default=None)
            for time in sorted(each for each in scrapes if each <= until):
                readings = {key: each for key, each in scrapes[time].items() if COUNT in each}
                restarted = self._restarted(known, readings)
                is_replaced = _is_replaced(known, readings, previous)
                for key, reading in readings.items():
                    if (last := known.get(key)) is None:
                        since = None if is_replaced else scraped_before(key, time, previous)
                        by = _less(reading, reading) if since is None else reading
                        yield Rise(key, time if since is None else since, time, by)
                    elif key in restarted or not last.reading:
                        yield Rise(key, last.time, time, reading)
                    else:
                        is_alike = reading.keys() == last.reading.keys()
                        by = _less(reading, last.reading if is_alike else reading)
                        yield Rise(key, last.time, time, by)
                    known[key] = Last(time, reading)
                for key in restarted - readings.keys():  # It will come back from zero.
                    known[key] = Last(time, {})
                previous = time

    def forget(self, before: int) -> None:
        for target, known in list(self.last.items()):
            self.last[target] = {key: last for key, last in known.items() if last.time >= before}
            if not self.last[target]:
                del self.last[target]

    def _restarted(self, known: dict[Key, Last], readings: dict[Key, Reading]) -> set[Key]:
        """Those that have fallen. If they had most of the target's throws, the whole process has
        started again: so have those that are missing, and any that are small enough."""
        fallen, before, moved = set(), 0.0, 0
        for key, reading in readings.items():
            if (last := known.get(key)) and last.reading:
                before += last.reading[COUNT]
                moved += reading != last.reading
                if _has_fallen(reading, last.reading):
                    fallen.add(key)
        kept = 0.5 ** (moved / 1_000)
        self._steps, self._falls = kept * self._steps + moved, kept * self._falls + len(fallen)
        if not fallen or 2 * sum(known[key].reading[COUNT] for key in fallen) < before:
            return fallen
        since = FEW + sum(readings[key][COUNT] for key in fallen)
        return fallen | {
            key for key in known if key not in readings or readings[key][COUNT] <= since
        }


def _is_replaced(
    known: dict[Key, Last], readings: dict[Key, Reading], previous: int | None
) -> bool:
    """Whether all that a target had has gone at once, as when Prometheus is told to relabel it.
    What comes in its place may have been counted under the old labels."""
    return previous is not None and known.keys().isdisjoint(readings)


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
