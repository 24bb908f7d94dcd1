"""A gateway's answers, from the cluster's keys and the results that it has followed."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Sequence

from deciban.cluster.follower import SHORTLIST, Follower
from deciban.cluster.judgement import log_odds_of
from deciban.cluster.records import Slot, Stored, key_of, name_in, unpack
from deciban.cluster.results import numbered
from deciban.cluster.setup import Setup
from deciban.cluster.streams import Streams
from deciban.errors import InputError
from deciban.inference.arrays import NEVER
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.protocol.commands import MAX_NAME
from deciban.protocol.events import EVERYTHING, PAGE, History, Wanted, event_in
from deciban.protocol.messages import SentFile, Totals
from deciban.storage.history_index import COLUMNS, INDEXES, index_keys, numbers_in
from deciban.tracking.sources import sent_files
from deciban.tracking.standings import ANY, Attention, Group
from deciban.tracking.tracker import Tracker

STEP = 1_000


class EventIndex:
    """JetStream finds events by number alone. This is built again at each start, on disk."""

    def __init__(self, streams: Streams) -> None:
        self.through = 0
        """It has the events up to this number."""
        self.is_whole = False
        self._streams, self._lock = streams, asyncio.Lock()
        self._database = sqlite3.connect("")
        table = f"CREATE TABLE history (number INTEGER PRIMARY KEY, {', '.join(COLUMNS)});"
        self._database.executescript(table + INDEXES)

    async def run(self) -> None:
        while True:
            first, last = await self._streams.span("events")
            await self.extend(first, last)
            await asyncio.sleep(0 if self.through < last else 5)

    async def extend(self, first: int, last: int) -> None:
        """By a step, so that a long history keeps no request waiting."""
        async with self._lock:
            after = max(self.through, first - 1)
            records = await self._streams.read("events", after, min(STEP, last - after))
            rows = [(each.seq, *index_keys(event_in(each.data))) for each in records]
            with self._database as database:
                database.executemany("INSERT INTO history VALUES (?, ?, ?, ?)", rows)
                database.execute("DELETE FROM history WHERE number < ?", (first,))
            self.through = after + len(records)
            self.is_whole |= self.through >= last

    def numbers(self, wanted: Wanted, span: range, limit: int, *, newest: bool) -> list[int]:
        return numbers_in(self._database, wanted, span, limit, newest=newest)


class ClusterQueries:
    def __init__(self, setup: Setup, catalogue: Catalogue, follower: Follower) -> None:
        self.log, self.catalogue = setup.terms.log, catalogue
        self.index = EventIndex(setup.streams)
        self._setup, self._streams, self._follower = setup, setup.streams, follower
        self._codes: dict[tuple[str, str], int] = {}

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        tracker = await self.tracker_with(dice)
        return list(tracker.reports([die for die in dice if die in tracker], detailed=detailed))

    async def tracker_with(self, dice: Sequence[str]) -> Tracker:
        return await self._setup.tracker_of(list(dict.fromkeys(dice)))

    async def names(self, page: str | None, limit: int) -> tuple[list[str], str | None]:
        """In the order of their last writes, so one that moves on meanwhile comes again."""
        if page is not None and not (page.isascii() and page.isdigit() and len(page) < 19):
            raise InputError("`page` must be the `next` of the page before.")
        names, seq = list[str](), int(page or 0)
        while len(names) <= limit and (record := await self._streams.following("dice", "*", seq)):
            if die := unpack(record.data, Slot).after.die:
                names.append(die.name)
            seq, last = record.seq, seq
        return names[:limit], str(last) if len(names) > limit else None

    @property
    def is_indexed(self) -> bool:
        return self.index.is_whole

    async def model(self, digest: str) -> Model:
        return await self._setup.model(digest)

    async def files(self, die: str) -> list[SentFile]:
        record = await self._streams.last("dice", key_of(die))
        stored = unpack(record.data, Slot).after if record else Stored()
        records = await self._streams.all("dice", f"{key_of(die)}.{stored.life}.file.*")
        apart = {name_in(each.subject): unpack(each.data, Slot).after.seen for each in records}
        return list(sent_files(stored.die.sources if stored.die else b"", apart))

    async def history(self, after: int, limit: int = PAGE, wanted: Wanted = EVERYTHING) -> History:
        first, last = await self._streams.span("events")
        after = max(after, first - 1)
        if wanted == EVERYTHING:
            records = await self._streams.read("events", after, min(limit, last - after))
            events = [numbered(record, self.log) for record in records]
            return History(events, first, last, min(after + len(records), last))
        await self.index.extend(first, last)
        indexed = self.index.through
        numbers = self.index.numbers(wanted, range(after + 1, NEVER), limit, newest=False)
        through = numbers[-1] if len(numbers) == limit else max(indexed, min(after, last))
        return History(await self._events(numbers), first, last, through)

    async def latest(self, wanted: Wanted, limit: int, before: int = NEVER) -> list[Event]:
        first, last = await self._streams.span("events")
        await self.index.extend(first, last)
        if self.index.through < (end := min(last, before - 1)):
            tail = map(
                event_in, (await self.history(start := max(0, end - PAGE), end - start)).events
            )
            return [event for event in tail if event in wanted][::-1][:limit]
        numbers = self.index.numbers(wanted, range(first, before), limit, newest=True)
        return list(map(event_in, await self._events(numbers)))

    async def _events(self, numbers: list[int]) -> list[bytes]:
        records = await self._streams.at("events", numbers)
        return [numbered(record, self.log) for record in records if record]

    async def census(self) -> tuple[Totals, int, int]:
        totals, ledgers = Totals(), self._follower.ledgers.values()
        for ledger in ledgers:
            totals.add(ledger.totals)
        return totals, sum(each.dice for each in ledgers), sum(each.open for each in ledgers)

    async def suspects(
        self, limit: int, text: str = "", *, only: Attention = ANY
    ) -> tuple[list[str], int]:
        names = self._follower.shortlist.ranked(2 * SHORTLIST, text, only).best()
        if text and text not in names:  # Any die can be found by its whole name.
            tracker = await self.tracker_with([text.encode(errors="replace").decode()[:MAX_NAME]])
            names += [n for n, _, why in log_odds_of(tracker, tracker) if why & only or not only]
        return names[:limit], len(names)

    async def groups(self) -> Counter[Group]:
        counts: Counter[Group] = Counter()
        for ledger in list(self._follower.ledgers.values()):
            for (model, verdict), count in ledger.verdicts.items():
                counts[Group(model, verdict, await self._code(model, verdict))] += count
            for (model, verdict, concern), count in ledger.marked.items():
                if concern == "past":
                    counts[Group(model, verdict, int(bool(verdict)), concern)] += count
                else:
                    plain = Group(model, verdict, await self._code(model, verdict))
                    counts.update({plain: -count, plain._replace(concern=concern): count})
        return +counts

    async def _code(self, model: str, verdict: str) -> int:
        """A ledger keeps words. The served models come first, and so have the last one here."""
        if (model, verdict) not in self._codes:
            for each in reversed(await self._setup.models()):
                for place, word in enumerate(each.rule.verdicts.names):
                    self._codes[each.name, word] = 1 if place else -1
        return self._codes.setdefault((model, verdict), 0)
