"""All that the first view shows, as of one moment."""

from deciban.protocol.history import Sort, Wanted
from deciban.tracking.standings import Attention
from deciban.web.dashboard.headline import headlines, tally
from deciban.web.dashboard.rows import Section, charts, event_rows, rows_of
from deciban.web.dashboard.trace import Trace
from deciban.worker.engine import Queries

PAGE, NEWS = 25, 20
FILTERS = {
    "": Attention(0),
    "attention": ~Attention.OPEN,
    "flagged": Attention.FLAGGED | Attention.EARLIER,
    "changed": Attention.CHANGED,
    "alerts": Attention.CHANGED | Attention.SUSPICIOUS,
    "open": Attention.OPEN,
}
_NEWS = {
    "flagged": Wanted(sorts=[Sort.FLAGGED]),
    "alerts": Wanted(sorts=[Sort.ALERT]),
    "decisions": Wanted(sorts=[Sort.OTHER_DECISION]),
}


class Overview:
    def __init__(self, queries: Queries, trace: Trace) -> None:
        self._queries, self._trace = queries, trace
        self._news: Section = {}
        self._news_of: object = None

    async def now(self) -> Section:
        queries = self._queries
        census = await queries.groups()
        names, matching = await queries.suspects(PAGE)
        in_play, _ = await queries.suspects(1, only=Attention.OPEN)
        news = await self._latest_events()
        followed = [self._trace.current.die] if self._trace.current else []

        # Whatever shows a die comes from this one look at it.
        tracker = await queries.tracker_with([*names, *in_play, *followed])
        rows = rows_of(tracker, [*names, *in_play])
        reports = list(tracker.reports([die for die in followed if die in tracker], detailed=True))
        totals, _, _ = await queries.census()
        await self._trace.record(reports)
        model = (
            await queries.model(reports[0].model_digest) if reports else queries.catalogue.served[0]
        )

        listed = [rows[name] for name in names if name in rows]
        lead = next(iter(listed), None)
        said = list(headlines(census, lead))
        if lead and said[0][0] == "flagged" and lead["tone"] != "flagged":  # An earlier round.
            lead = next((each for each in news["flagged"] if each["die"] == lead["die"]), lead)
        return {
            "headlines": said,
            "lead": lead | {"summary": _summary(lead)}
            if lead and said[0][0] != "cleared"
            else None,
            "tally": tally(census),
            "totals": totals,
            "rows": listed,
            "start": 0,
            "matching": matching,
            "next": next((rows[name] for name in in_play if name in rows), None),
            "charts": charts(next(iter(reports), None), model, self._trace.shown()),
            "news": news,
        }

    async def listing(self, text: str, only: str, page: int) -> Section:
        start = page * PAGE
        names, matching = await self._queries.suspects(start + PAGE, text, only=FILTERS[only])
        rows = rows_of(await self._queries.tracker_with(names[start:]), names[start:])
        return {"rows": list(rows.values()), "start": start, "matching": matching}

    async def _latest_events(self) -> Section:
        queries = self._queries
        _, first, last, _ = await queries.history(0, 1)
        if self._news_of != (moment := (first, last, queries.is_indexed)):
            self._news = {
                name: await event_rows(await queries.latest(wanted, NEWS), queries)
                for name, wanted in _NEWS.items()
            }
            self._news_of = moment
        return self._news


def _summary(row: Section) -> str:
    """What follows the die's name."""
    which = f"(round {row['round']:,}) " * (row["round"] > 1)
    notes = "".join(f"; {note}" for note in row.get("notes", ()))
    return f"{which}is {row['verdict']}: {row['grounds']}{notes}."
