"""A gateway's answers, from the cluster's keys and the results that it has followed."""

from collections import Counter
from collections.abc import Sequence

from deciban.cluster.follower import SHORTLIST, Follower
from deciban.cluster.records import Slot, Stored, key_of, name_in, unpack
from deciban.cluster.results import numbered
from deciban.cluster.setup import Setup
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.protocol.commands import MAX_NAME
from deciban.protocol.receipts import SentFile, Totals
from deciban.tracking.sources import sent_files
from deciban.worker.engine import HISTORY_PAGE, History


class ClusterQueries:
    def __init__(self, setup: Setup, catalogue: Catalogue, follower: Follower) -> None:
        self.log, self.catalogue = setup.terms.log, catalogue
        self._setup, self._streams, self._follower = setup, setup.streams, follower

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        tracker = await self._setup.tracker_of(list(dict.fromkeys(dice)))
        return list(tracker.reports([die for die in dice if die in tracker], detailed=detailed))

    async def model(self, digest: str) -> Model:
        return await self._setup.model(digest)

    async def files(self, die: str) -> list[SentFile]:
        record = await self._streams.last("dice", key_of(die))
        stored = unpack(record.data, Slot).after if record else Stored()
        records = await self._streams.all("dice", f"{key_of(die)}.{stored.life}.file.*")
        apart = {name_in(each.subject): unpack(each.data, Slot).after.seen for each in records}
        return list(sent_files(stored.die.sources if stored.die else b"", apart))

    async def history(self, after: int, limit: int = HISTORY_PAGE) -> History:
        first, last = await self._streams.span("events")
        after = max(after, first - 1)
        records = await self._streams.read("events", after, min(limit, last - after))
        return History([numbered(record, self.log) for record in records], first, last)

    async def census(self) -> tuple[Totals, int, int]:
        totals, ledgers = Totals(), self._follower.ledgers.values()
        for ledger in ledgers:
            totals.add(ledger.totals)
        return totals, sum(each.dice for each in ledgers), sum(each.open for each in ledgers)

    async def suspects(
        self, limit: int, text: str = "", *, only_open: bool = False
    ) -> tuple[list[str], int]:
        names = self._follower.shortlist.ranked(2 * SHORTLIST, text, only_open).best()
        if text and text not in names:  # Any die can be found by its whole name.
            named = await self.reports([text.encode(errors="replace").decode()[:MAX_NAME]])
            names += [each.die for each in named if each.decision == "open" or not only_open]
        return names[:limit], len(names)

    async def verdicts(self) -> dict[tuple[str, str], int]:
        counts: Counter[tuple[str, str]] = Counter()
        for ledger in self._follower.ledgers.values():
            counts.update(ledger.verdicts)
        return dict(counts)
