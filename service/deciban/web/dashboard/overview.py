"""All that the first view shows, as of one moment."""

from collections import Counter
from collections.abc import Callable, Iterator

from deciban.engine.queries import Queries
from deciban.inference.models.catalogue import Catalogue
from deciban.present.report_text import verdict_word
from deciban.protocol.events import Sort, Wanted
from deciban.tracking.standings import Attention, Group
from deciban.web.dashboard.rows import Nouns, Section, charts, event_rows, nouns_of, rows_of, spoken
from deciban.web.dashboard.trace import Trace
from deciban.words import counted

PAGE, NEWS = 25, 20
FILTERS = {
    "": Attention(0),
    "attention": ~(Attention.OPEN | Attention.RECOVERED),
    "flagged": Attention.FLAGGED | Attention.EARLIER,
    "changed": Attention.CHANGED,
    "alerts": Attention.CHANGED | Attention.SUSPICIOUS | Attention.RECOVERED,
    "open": Attention.OPEN,
}
_NEWS = {
    "flagged": Wanted(sorts=[Sort.FLAGGED]),
    "alerts": Wanted(sorts=[Sort.ALERT]),
    "decisions": Wanted(sorts=[Sort.OTHER_DECISION]),
}
_TURNED = "changed", "recovered"
Census = Counter[Group]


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
        census = _in_their_words(census, queries.catalogue)
        nouns = nouns_of(queries.catalogue.served)
        said = list(headlines(census, lead, nouns))
        if lead and said[0][0] == "flagged" and (lead["tone"] != "flagged" or lead["repeats"]):
            lead = next((each for each in news["flagged"] if each["tone"] == "flagged"), lead)
        return {
            "headlines": said,
            "lead": lead | {"summary": _summary(lead)}
            if lead and said[0][0] != "cleared"
            else None,
            "tally": tally(census),
            "tally_of": "Rounds"
            if any(each.concern == "past" for each in census)
            else nouns[1].capitalize(),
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
        if self._news_of != (moment := await queries.span()):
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
    verb = "has" if row["has_turned"] else "is"
    return f"{which}{verb} {spoken(row['verdict'])}: {row['grounds']}{notes}."


def headlines(
    census: Census, lead: Section | None, nouns: Nouns = ("die", "dice")
) -> Iterator[tuple[str, str]]:
    """Each with its tone. `lead` is the row of the die that needs attention most."""
    dice = _those(census, lambda each: each.concern != "past")
    (one, many), past = nouns, _those(census, lambda each: each.concern == "past")
    lots = {each.model for each in past if each.code > 0}
    changed = _those(dice, lambda each: each.concern == "changed").total()
    flagged = _those(
        dice, lambda each: each.code > 0 and each.model not in lots and each.concern not in _TURNED
    )
    alerted = _those(dice, lambda each: each.concern == "suspicious" and each.code < 1).total()
    name, tone = (lead["die"], lead["tone"]) if lead else ("", "")

    if changed:
        who = name if changed == 1 and tone == "changed" else counted(changed, one, many)
        yield "changed", f"{who} {'has' if changed == 1 else 'have'} changed"
    if count := flagged.total():
        is_lead = count == 1 and tone == "flagged" and lead and lead["model"] not in lots
        who = f"{name} is" if is_lead else counted(count, f"{one} is", f"{many} are")
        yield "flagged", f"{who} {_word(flagged, 'flagged')}"
    if lots:
        over = _those(census, lambda g: g.model in lots and (g.concern == "past" or g.code != 0))
        bad = _those(over, lambda each: each.code > 0)
        were = "was" if bad.total() == 1 else "were"
        yield (
            "flagged",
            f"{bad.total():,} of {counted(over.total(), 'round')} {were} {_word(bad, 'flagged')}",
        )
    if alerted:
        is_lead = alerted == 1 and not (changed or flagged or lots) and lead
        who = f"{name} has" if is_lead else counted(alerted, f"{one} has", f"{many} have")
        yield "alert", f"{who} raised an alert"
    if not (changed or flagged or lots or alerted):
        yield _all_quiet(dice, lead, nouns)


def tally(census: Census) -> list[tuple[str, str, int]]:
    """The dice by tone, each with a word and a count. Lots are counted by their rounds."""
    parts: dict[str, Census] = {
        tone: Counter() for tone in ("changed", "flagged", "cleared", "open")
    }
    for group, count in census.items():
        tone = {1: "flagged", -1: "cleared", 0: "open"}[group.code]
        if group.concern == "past" and not group.code:  # It was over, and not flagged.
            tone, group = "cleared", group._replace(verdict="")
        elif group.concern == "recovered":
            tone, group = "cleared", group._replace(verdict="recovered")
        parts["changed" if group.concern == "changed" else tone][group] += count
    words = {"changed": "changed", "open": "undecided"}
    return [
        (tone, words.get(tone) or _word(groups, tone) or "not flagged", groups.total())
        for tone, groups in parts.items()
        if groups or tone != "changed"
    ]


def _all_quiet(dice: Census, lead: Section | None, nouns: Nouns) -> tuple[str, str]:
    if not (count := dice.total()):
        return "open", "Waiting for the first throw"
    if any(not each.code for each in dice):
        among = f"Nothing found so far among {count:,} {nouns[1]}"
        return "open", among if count > 1 else "No verdict yet"
    if recovered := _those(dice, lambda each: each.concern == "recovered").total():
        who = lead["die"] if count == 1 and lead else f"{recovered:,} of {counted(count, *nouns)}"
        return "cleared", f"{who} {'has' if recovered == 1 else 'have'} recovered"
    who = f"The {nouns[0]} is" if count == 1 else f"All {count:,} {nouns[1]} are"
    return "cleared", f"{who} {spoken(_word(dice, 'cleared'))}"


def _in_their_words(census: Census, catalogue: Catalogue) -> Census:
    worded = Census()
    for group, count in census.items():
        model = catalogue.find(group.model)
        verdict = verdict_word(group.verdict, model) if model else group.verdict
        worded[group._replace(verdict=verdict)] += count
    return worded


def _those(census: Census, wanted: Callable[[Group], bool]) -> Census:
    return Counter({group: count for group, count in census.items() if count and wanted(group)})


def _word(groups: Census, otherwise: str) -> str:
    """The models' own, if they agree on one."""
    verdicts = {each.verdict for each in groups}
    if "" in verdicts:
        return ""
    return verdicts.pop() if len(verdicts) == 1 else otherwise
