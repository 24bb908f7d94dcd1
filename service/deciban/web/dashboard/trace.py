"""Follows the dice that are being thrown, for the chart of their odds.

The worker only notes which dice moved; another task asks for their reports. At a person's or a
demo's pace that gives a point for each commit. In a flood it follows a few dice, now and then.
"""

import asyncio
from collections import deque
from collections.abc import Iterable
from itertools import islice

from deciban.engine.queries import Queries
from deciban.inference.reports import Report
from deciban.present.charts import Walk, tone_of
from deciban.protocol.events import Sort, Wanted
from deciban.tracking.outcome import Outcome
from deciban.tracking.standings import Attention
from deciban.worker.throttle import Throttle

KEPT, SHOWN, FOLLOWED = 500, 24, 8
"""How many rounds are remembered, drawn, and still asked about when many dice move at once."""


class Trace:
    def __init__(self, queries: Queries) -> None:
        self.current: Report | None = None
        """The die that moved last."""
        self._queries = queries
        self._walks: dict[tuple[str, int], Walk] = {}
        self._followed: list[str] = []
        self._due: dict[str, None] = {}
        self._decided: deque[Report] = deque(maxlen=SHOWN)
        self._stirred = asyncio.Event()
        self._samples = Throttle(per_second=60, burst=300)
        self._from_few = Throttle(per_second=20, burst=50)
        self._from_many = Throttle(per_second=0.5, burst=FOLLOWED)

    def observe(self, outcome: Outcome) -> None:
        changed = outcome.changed
        if outcome.removed:
            self._forget(outcome.removed)
        moved = [die for die in self._followed if die in changed]
        self._due |= dict.fromkeys(moved)
        if len(changed) > len(moved):
            newcomers = self._from_few if len(changed) <= FOLLOWED else self._from_many
            for die in islice(changed, FOLLOWED):
                if die not in self._due and newcomers.admit() is not None:
                    self._due[die] = None
        if outcome.events:
            watched = {*self._due, *(walk.die for walk in self._latest(SHOWN))}
            self._decided.extend(
                event
                for event in outcome.events
                if isinstance(event, Report) and (event.code > 0 or event.die in watched)
            )
        if self._due or self._decided:
            self._stirred.set()

    async def recall(self) -> None:
        """Begin with the latest decisions of dice that are still there, and the most suspect."""
        queries, wanted = self._queries, Wanted(sorts=[Sort.OTHER_DECISION, Sort.FLAGGED])
        decisions = [
            e for e in reversed(await queries.latest(wanted, SHOWN)) if isinstance(e, Report)
        ]
        here = {each.die for each in await queries.reports([each.die for each in decisions])}
        await self.record(each for each in decisions if each.die in here)
        await self.record(
            await queries.reports((await queries.suspects(1, only=Attention.OPEN))[0])
        )

    async def sample(self) -> None:
        """Wait until some dice have moved, and record where they stand."""
        await self._stirred.wait()
        if self._samples.admit() is None:
            await asyncio.sleep(0.25)
        self._stirred.clear()
        due, self._due = list(self._due), {}
        decided = list(self._decided)
        self._decided.clear()
        await self.record([*decided, *await self._queries.reports(due)])

    async def record(self, reports: Iterable[Report]) -> None:
        for report in reports:
            key, walk = (report.die, report.round), await self.walk_of(report)
            if report.die not in self._followed:  # Dice thrown in turn keep their places.
                self._walks.pop(key, None)
            self._walks[key], self.current = walk, report
            self._followed = [walk.die for walk in self._latest(FOLLOWED)]
        while len(self._walks) > KEPT:
            del self._walks[next(iter(self._walks))]

    async def walk_of(self, report: Report, *, is_past: bool = False) -> Walk:
        """What is known of a round's path, up to a report of it."""
        walk = self._walks.get((report.die, report.round))
        model = await self._queries.model(report.model_digest)
        # A past round may be of an earlier die of that name, and a throw may have been taken back.
        is_other = walk and (walk.throws[-1], walk.tone) != (report.throws, tone_of(report))
        is_stale = (
            walk
            and is_other
            and (is_past or walk.tone != "open" or walk.throws[-1] > report.throws)
        )
        if walk is None or is_stale or walk.model_digest != report.model_digest:
            walk = Walk.begin(report.die, report.round, model)
        walk.reach(report, model)
        return walk

    def shown(self) -> list[Walk]:
        """The latest rounds, oldest first. Another model's would need other bounds."""
        digest = self.current and self.current.model_digest
        return [walk for walk in reversed(self._latest(SHOWN)) if walk.model_digest == digest]

    def _latest(self, count: int) -> list[Walk]:
        return list(islice(reversed(self._walks.values()), count))

    def _forget(self, dice: set[str]) -> None:
        self._walks = {key: walk for key, walk in self._walks.items() if walk.die not in dice}
        self._decided = deque((each for each in self._decided if each.die not in dice), SHOWN)
        if self.current and self.current.die in dice:
            self.current = None
