"""Reads one pull's samples a stretch at a time, and makes commands of them."""

import asyncio
import bisect
import contextlib
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from deciban.errors import InputError, ServiceError, shown
from deciban.inference.numbers.histograms import Histogram
from deciban.protocol.checks import MAX_COUNT
from deciban.protocol.commands import Buckets, Command, Counts, Pulled
from deciban.worker.pulls.counters import (
    COUNT,
    SUM,
    Counters,
    Key,
    Reading,
    Rise,
    Scrapes,
    Target,
    by_target,
    interval_of,
    target_of,
)
from deciban.worker.pulls.prometheus import Prometheus, Series
from deciban.worker.pulls.table import Meaning, Pull

Ups = dict[tuple[str, str], list[Series]]
"""By job and instance."""

MINUTE = 60_000
STRIDE, RECENT, MEMORY = 10 * MINUTE, 5 * MINUTE, 6 * 60 * MINUTE
"""How much is read at once; how far back a start rereads; and for how long a series may be away."""
PATIENCE = 5 * MINUTE
"""For samples that reach a remote store late."""
MOST_SERIES, MOST_SAMPLES = 50_000, 500_000


@dataclass
class Block:
    """One arm of one die, in one slice."""

    earliest: int
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    histogram: Histogram | None = None


class Reader:
    """`fetch` changes nothing, so it can be tried again. `commands` then takes what it has got."""

    def __init__(self, pull: Pull, prometheus: Prometheus) -> None:
        self.pull, self._prometheus = pull, prometheus
        self.interval: int | None = None
        """Between scrapes."""
        self.now = self.skew = 0
        """By Prometheus's clock, and how far that may be ahead of this machine's."""
        self.flaw: str | None = None
        """Why what it reads must not be trusted, or is nothing."""
        self.unseen: dict[str, str] = {}
        """By die: why some of its throws cannot be seen."""
        self.senders: set[tuple[str, str | None]] = set()
        """The dice and arms that it has series of."""
        self._counters, self._is_seeded = Counters(), False
        self._fetched: dict[Target, Scrapes] = {}
        self._ups: Ups = {}
        self._meanings: dict[Key, Meaning | str] = {}

    async def look_at_the_clock(self) -> None:
        asked = round(1000 * time.time())  # A slow answer makes samples seem older, never newer.
        self.now = await self._prometheus.now()
        self.skew = self.now - asked

    async def seed(self, at: int) -> None:
        """Learn where each counter stood."""
        if self._is_seeded:
            return
        self._counters, start = Counters(), await self._cut_short(at, at - RECENT)
        await self._check_size(at - MEMORY, start)
        old = [
            Series(each.metric, [((at - MEMORY) / 1000, each.value[1])])
            for selector in self._selectors
            for each in await self._prometheus.latest(selector, at - MEMORY, start)
            if each.value
        ]
        for targets in (self._by_target(old, 0), await self._samples(start, at)):
            await asyncio.to_thread(list, self._counters.rises(targets, at, lambda *_: None))
        self.interval, self._is_seeded = interval_of(targets), True
        await self._review(at)

    async def fetch(self, after: int, next_end: int) -> int:
        """Returns the time up to which the samples are all there."""
        interval = self.interval or 0
        until = await self._cut_short(after, min(self.now, next_end + STRIDE))
        until = min(self.now, max(until, next_end + 2 * interval))
        self._fetched = await self._samples(after, until)
        self._ups = await self._ups_of(self._counters.newcomers(self._fetched), after, until)
        self.interval = interval_of(self._fetched) or self.interval
        newest = max((max(each, default=0) for each in self._fetched.values()), default=0)
        if not newest:
            await self._review(until)
        if until < self.now - PATIENCE:
            return until
        return max(min(self.now - (self.interval or 0), newest), min(until, self.now - PATIENCE))

    async def commands(self, until: int, began: int) -> list[Command]:
        """Of whole slices. A rise since before `began` only sets an origin."""
        rises = self._counters.rises(self._fetched, until, self._scraped_before)
        blocks = await asyncio.to_thread(
            self._blocks, (each for each in rises if each.since >= began)
        )
        self._counters.forget(until - MEMORY)
        await self._review(until)
        self._fetched, size = {}, self.pull.slice
        if self._counters.fall_too_often:
            blocks = {}
        commands = [self._command(*place, size, block) for place, block in blocks.items()]
        # A period is judged once its senders have gone on to a later one.
        return commands + [self._command(until, *each, 0, Block(until)) for each in self.senders]

    @property
    def _selectors(self) -> list[str]:
        suffixes = ("_bucket", "_sum") if self.pull.is_histogram else ("",)
        return list(map(self.pull.selector, suffixes))

    def _by_target(self, series: Iterable[Series], after: int) -> dict[Target, Scrapes]:
        return by_target(series, after, is_histogram=self.pull.is_histogram)

    async def _samples(self, after: int, until: int) -> dict[Target, Scrapes]:
        series: list[Series] = []
        for selector in self._selectors if until > after else ():
            series += await self._prometheus.samples(selector, after, until)
        return await asyncio.to_thread(self._by_target, series, after)

    async def _cut_short(self, fixed: int, wanted: int) -> int:
        """As far towards `wanted` as a bounded number of samples reaches."""
        samples = await self._check_size(*sorted((fixed, wanted)))
        return fixed + round((wanted - fixed) * min(1, MOST_SAMPLES / max(samples, 1)))

    async def _check_size(self, after: int, until: int) -> int:
        series, samples = await self._prometheus.size(
            self._selectors[0], after, max(until, after + 1)
        )
        if series > MOST_SERIES:
            raise ServiceError(
                f"it matches {series:,} series, past the limit of {MOST_SERIES:,}. Narrow it."
            )
        return samples

    async def _ups_of(self, targets: set[Target], after: int, until: int) -> Ups:
        ups: Ups = defaultdict(list)
        for job in {job for job, *_ in targets}:
            instances = {re.escape(instance) for own, instance, _ in targets if own == job}
            matchers = f"job={_quoted(job)}"
            if len(instances) <= 20:
                matchers += f",instance=~{_quoted('|'.join(instances))}"
            for each in await self._prometheus.samples(f"up{{{matchers}}}", after - RECENT, until):
                ups[target_of(each.metric)[:2]].append(each)
        return ups

    async def look_for_the_unseen(self) -> None:
        """A pod of a later arm that cannot be scraped may be the one that fails."""
        down = {target_of(each.metric)[:2] for each in await self._prometheus.down()}
        first, unseen = self.pull.model.arms and self.pull.model.arms.names[0], {}
        for key, meaning in self._meanings.items() if down else ():
            _, instance = target = target_of(dict(key))[:2]
            if target in down and isinstance(meaning, Meaning) and meaning.arm != (first or ""):
                unseen[meaning.die] = f"{shown(instance)} cannot be scraped, so it is not judged."
        self.unseen = unseen

    def _scraped_before(self, key: Key, at: int, previous: int | None) -> int | None:
        """An error counter often appears with its first error. Then it has risen from zero."""
        if not (ups := self._ups.get(target_of(labels := dict(key))[:2])):
            return previous  # It is not scraped, but pushed.
        for up in ups:
            if all(
                labels.get(name) == value for name, value in up.metric.items() if name != "__name__"
            ):
                place = bisect.bisect(up.values, (at - 1) / 1000, key=lambda each: each[0])
                if times := [seconds for seconds, value in up.values[:place] if value == "1"]:
                    return round(1000 * times[-1])
        return None

    def _meaning(self, key: Key) -> Meaning | str:
        """Or why it has none."""
        if key not in self._meanings:
            try:
                self._meanings[key] = self.pull.meaning(dict(key))
            except InputError as error:
                self._meanings[key] = str(error)
        return self._meanings[key]

    def _survey(self) -> None:
        """Take stock of the instruments that it remembers."""
        self._meanings = {key: self._meaning(key) for key in self._counters.last}
        self.senders = {each[:2] for each in self._meanings.values() if isinstance(each, Meaning)}

    def _blocks(self, rises: Iterable[Rise]) -> dict[tuple[int, str, str | None], Block]:
        blocks: dict[tuple[int, str, str | None], Block] = {}
        for key, since, at, by in rises:
            if not by[COUNT] or isinstance(meaning := self._meaning(key), str):
                continue
            start = (at - 1) // self.pull.slice * self.pull.slice
            block = blocks.setdefault((start, meaning.die, meaning.arm), Block(since))
            block.earliest = min(block.earliest, since)
            if meaning.face is not None:
                block.counts[meaning.face] += min(int(by[COUNT]), MAX_COUNT)
            elif SUM in by:
                histogram = _histogram_of(by)
                block.histogram = block.histogram.plus(histogram) if block.histogram else histogram
        return blocks

    def _command(self, start: int, die: str, arm: str | None, size: int, block: Block) -> Command:
        pull, end = self.pull, start + size
        what = Buckets(block.histogram) if block.histogram else Counts(dict(block.counts))
        earliest, latest = ((each - self.skew) / 1000 for each in (block.earliest, end))
        pulled = Pulled(end / 1000, earliest, latest + 2 * (self.interval or 0) / 1000)
        return Command(
            die, what, pull.source, None, pull.model.name, start / 1000, arm, pulled=pulled
        )

    async def _review(self, at: int) -> None:
        self._survey()
        pull, period = self.pull, 1000 * (self.pull.model.period or 0)
        known = self._counters.last.values()
        lately = max(3 * pull.slice, 4 * (self.interval or MINUTE))
        if not any(last.time > at - lately for last in known) and not any(self._fetched.values()):
            self.flaw = f"no series matches {self._selectors[0]}{await self._hint(at)}"
        elif known and not self.senders:
            self.flaw = (
                f"none of its series counts. Of the first, {next(iter(self._meanings.values()))}"
            )
        elif pull.is_histogram and any(each.reading and SUM not in each.reading for each in known):
            self.flaw = f"some of its buckets have no {pull.metric}_sum."
        elif pull.face and (slip := pull.face.slip_in(list(map(dict, self._meanings)))):
            self.flaw = slip
        elif self._counters.fall_too_often:
            self.flaw = (
                "it keeps falling: it is no counter, or its pods crash at every scrape, or "
                "several share one address."
            )
        elif pull.arm and (self.interval or 0) > 1.2 * period:
            every = f"{(self.interval or 0) / 1000:.0f} s"
            self.flaw = f"it is scraped every {every}. Give the model a `period` at least as long."
        else:
            self.flaw = None

    async def _hint(self, at: int) -> str:
        """It never fails, since the counters may have moved on already."""
        with contextlib.suppress(ServiceError):
            if await self._prometheus.exists(self.pull.selector(), at):
                return ". That is a native histogram or a summary; only classic ones are read."
        return "."


def _histogram_of(by: Reading) -> Histogram:
    """A scrape in the middle of an observation can leave one bucket ahead of the next."""
    bounds = sorted(by.keys() - {SUM, COUNT})
    below = accumulate((min(int(by[each]), int(by[COUNT])) for each in (*bounds, COUNT)), max)
    return Histogram(bounds, list(below), by[SUM])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
