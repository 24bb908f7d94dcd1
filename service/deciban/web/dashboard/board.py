"""What the page shows, gathered from a worker at a pace that the worker can afford."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable

import structlog

from deciban.bus.running import together
from deciban.inference.reports import Report
from deciban.tracking.outcome import Outcome
from deciban.tracking.standings import Group
from deciban.web.dashboard.broadcast import Broadcast
from deciban.web.dashboard.news import News
from deciban.web.dashboard.sections import Section, charts, headline, row
from deciban.web.dashboard.trace import SHOWN, Trace
from deciban.worker.service import Worker

log = structlog.get_logger()

PAGE = 25
PAUSE = 0.2
BUSY = 2_000
"""Past this many throws a second nobody can follow them, so pages are redrawn only now and then."""
REST_PER_DIE = 5e-6
"""Seconds of rest after a pass over all the dice, by die: over ten times what it takes."""


class Board:
    def __init__(self, worker: Worker) -> None:
        self.broadcast = Broadcast()
        self._worker, self._queries = worker, worker.engine.queries
        self._trace, self._news = Trace(worker.engine.queries), News()
        self._default = self._queries.catalogue.served[0]
        self._rates: deque[float] = deque(maxlen=60)
        self._commits = self._dice = self._beats = 0
        self._redraw = asyncio.Event()
        self._ranked: object = None
        self._searching = asyncio.Lock()
        self._rested_at = 0.0
        self._redrawn = 0
        worker.observers += [self._count, self._news.observe, self._trace.observe]

    async def run(self) -> None:
        await together(
            _forever(self._beat), _forever(self._follow), _forever(self._show), _forever(self._rank)
        )

    async def search(self, text: str, page: int, *, only_open: bool) -> Section:
        """One page of the list of dice. Searches take turns, with a rest between them."""
        async with self._searching:
            await asyncio.sleep(self._rested_at - time.monotonic())
            self._rested_at = time.monotonic() + self._rest() / 4
            return await self._listing(text, page, only_open=only_open)

    async def die(self, name: str) -> Section:
        """The charts of one die, with no report if there is no such die."""
        for report in await self._queries.reports([name], detailed=True):
            model = await self._queries.model(report.model_digest)
            walk = await self._trace.walk_of(report)
            return charts(report, model, [walk])
        return {"report": None}

    def _count(self, _: Outcome) -> None:
        self._commits += 1

    async def _beat(self) -> None:
        """Tells the pages, once a second, that what they show is not stale."""
        worker, metrics = self._worker, self._worker.meter.latest
        online = worker.online.is_set()
        self._beats += 1
        self._rates.append(metrics.throws_per_second if online else 0.0)
        if not self._busy() or self._beats - self._redrawn >= self._beats_between_redraws():
            self._redrawn = self._beats
            self._redraw.set()
            self._redraw.clear()
            health = {
                "beat": self._beats,
                "online": online,
                "trouble": worker.trouble,
                "broker": str(worker.broker),
                "prefix": worker.broker.topics.prefix,
                "metrics": metrics if metrics.uptime_seconds else None,
                "rates": list(self._rates),
            }
            self.broadcast.publish("health", health)
        self.broadcast.publish("beat", self._beats)
        await asyncio.sleep(1)

    async def _follow(self) -> None:
        await self._news.recall(self._queries)
        leaders, _ = await self._queries.suspects(1, only_open=True)
        decisions = list(self._news.decisions)[-SHOWN:]
        still_there = await self._queries.reports([report.die for report in decisions])
        names = {report.die for report in still_there}
        await self._trace.record(report for report in decisions if report.die in names)
        await self._trace.record(await self._queries.reports(leaders))
        while True:
            await self._trace.sample()

    async def _show(self) -> None:
        await self.broadcast.watched.wait()
        report, walks = self._trace.current, self._trace.shown()
        model = await self._queries.model(report.model_digest) if report else self._default
        self.broadcast.publish("trace", charts(report, model, walks))
        self.broadcast.publish(
            "news",
            {
                "decisions": await self._rows(list(reversed(self._news.decisions))),
                "alerts": list(reversed(self._news.alerts)),
            },
        )
        await self._pause()

    async def _rank(self) -> None:
        await self.broadcast.watched.wait()
        totals, self._dice, undecided = await self._queries.census()
        moment = self._commits, totals.throws, self._dice, undecided
        if moment != self._ranked:
            groups = await self._queries.groups()
            leaders, _ = await self._queries.suspects(1, only_open=True)
            listing = await self._listing("", 0, only_open=False)
            listing["next"] = next(
                iter(await self._rows(await self._queries.reports(leaders))), None
            )
            listing |= self._tally(groups)
            listing["found"] = next((r for r in listing["rows"] if r["decision"] == "accept"), None)
            listing["headline"] = headline(listing["tally"], listing["words"], listing["found"])
            self.broadcast.publish("dice", listing)
            self._ranked = moment
            await asyncio.sleep(self._rest())
        await self._pause()

    async def _listing(self, text: str, page: int, *, only_open: bool) -> Section:
        start = page * PAGE
        names, matching = await self._queries.suspects(start + PAGE, text, only_open=only_open)
        rows = await self._rows(await self._queries.reports(names[start:]))
        return {"rows": rows, "start": start, "size": PAGE, "matching": matching}

    async def _rows(self, reports: list[Report]) -> list[Section]:
        return [row(each, await self._queries.model(each.model_digest)) for each in reports]

    def _tally(self, groups: Counter[Group]) -> Section:
        """The dice by code, and a word for each."""
        found: dict[str, Counter[str]] = {"accept": Counter(), "reject": Counter()}
        undecided = sum(count for group, count in groups.items() if not group.code)
        for group, count in groups.items():
            if group.code:
                found["accept" if group.code > 0 else "reject"][group.verdict] += count
        first, second, *_ = self._default.rule.verdicts
        return {
            "tally": {name: each.total() for name, each in found.items()} | {"open": undecided},
            "words": {
                "accept": _one_word(found["accept"], second, "flagged"),
                "reject": _one_word(found["reject"], first, "cleared"),
                "open": "undecided",
            },
        }

    async def _pause(self) -> None:
        await asyncio.sleep(PAUSE)
        if self._busy():
            await self._redraw.wait()  # Sections that go together cost a browser one paint.

    def _busy(self) -> bool:
        return bool(self._rates) and self._rates[-1] > BUSY

    def _beats_between_redraws(self) -> float:
        return min(max(5, self._rates[-1] / BUSY / 2), 12)

    def _rest(self) -> float:
        return self._dice * REST_PER_DIE * (4 if self._busy() else 1)


async def _forever(step: Callable[[], Awaitable[None]]) -> None:
    """Whatever goes wrong with the page, such as an engine out of reach, the worker goes on."""
    complaint = None
    while True:
        try:
            await step()
            complaint = None
        except Exception as error:
            if complaint != repr(error):
                complaint = repr(error)
                log.warning("the page cannot be brought up to date", reason=complaint)
            await asyncio.sleep(1)


def _one_word(verdicts: Counter[str], if_none: str, if_several: str) -> str:
    return if_several if len(verdicts) > 1 else next(iter(verdicts), if_none)
