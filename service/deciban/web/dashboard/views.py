"""The page's own questions: one die or one of its rounds, the history, the shortlist and a gate."""

from collections.abc import Iterator, Sequence

import msgspec
from aiohttp import web

from deciban.errors import InputError, shown
from deciban.inference.arrays import NEVER
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Raised, Report, noun_of
from deciban.inference.watches.alerts import TURNS_KEPT
from deciban.present import report_text
from deciban.present.faces_text import face_table
from deciban.present.line_charts import line_charts
from deciban.present.stretches import lately
from deciban.protocol.checks import MAX_NAME, checked_name
from deciban.protocol.events import Wanted, event_in
from deciban.protocol.messages import GateRequest, HistoryRequest, ShortlistRequest
from deciban.protocol.parser import converted
from deciban.protocol.router import checked_request
from deciban.tracking.reporter import with_shares
from deciban.web.dashboard.board import Board
from deciban.web.dashboard.overview import FILTERS, PAGE
from deciban.web.dashboard.rows import (
    Section,
    alert_row,
    charts,
    event_rows,
    nouns_of,
    rows_of,
    tone_now,
)
from deciban.web.replies import fields_of, json_reply
from deciban.words import counted
from deciban.worker.answers import gate_reply
from deciban.worker.core import Core

COMMON = ("coin", "d4", "d6", "d8", "d10", "d%", "d12", "d20", "d100", "dF", "2d6")
MOST_LISTED = 200


class Views:
    def __init__(self, worker: Core, board: Board, *, may_write: bool) -> None:
        self._worker, self._queries = worker, worker.engine.queries
        self._board, self._may_write = board, may_write

    def routes(self) -> list[web.RouteDef]:
        views = self._setup, self._dice, self._die, self._history, self._shortlist, self._gate
        return [web.get(f"/api/{view.__name__[1:]}", view) for view in views]

    async def _setup(self, _: web.Request) -> web.Response:
        catalogue, prefix = self._queries.catalogue, self._worker.prefix
        model = catalogue.served[0]
        throw: dict[str, object] = {"die": "red", "value": 1.5}
        if not model.takes_numbers:
            throw = {"die": "red", "face": model.definition["faces"][int(model.possible.argmax())]}
        throw |= {"arm": model.arms.names[0]} if model.arms else {}
        throw |= {} if catalogue.default else {"model": model.name}
        door = f"Publish {{}} to {prefix}/throws" if prefix else "POST {} to v1/throws"
        twins = [f"{name}:mean" for name in COMMON if catalogue.knows(f"{name}:mean")]
        own = [each.name for each in catalogue.served]
        setup = {
            "where": self._worker.address + f" · {prefix}/#" * bool(prefix),
            "writes": self._may_write,
            "nouns": nouns_of(catalogue.served),
            "example": door.replace("{}", msgspec.json.encode(throw).decode(), 1),
            "kinds": {
                "This worker's models": own,
                "Is it fair?": [each for each in COMMON if each not in own],
                "Is it right on average? (quicker)": [each for each in twins if each not in own],
            },
        }
        return json_reply(setup)

    async def _dice(self, request: web.Request) -> web.Response:
        text, only, page = (request.query.get(name, "") for name in ("search", "only", "page"))
        if (
            not (page or "0").isdecimal()
            or len(page) > 6
            or len(text) > MAX_NAME
            or only not in FILTERS
        ):
            raise InputError(f"`page` is a number, and `search` has at most {MAX_NAME} characters.")
        return json_reply(await self._board.search(text, only, int(page or 0)))

    async def _history(self, request: web.Request) -> web.Response:
        fields = fields_of(request, "before", "die", "since", "until", "flagged", "alerts")
        asked = converted(fields | {"after": fields.get("before", NEVER)}, HistoryRequest)
        return json_reply(await self._events(Wanted.by(asked), asked.after))

    async def _shortlist(self, request: web.Request) -> web.Response:
        names = await self._queries.shortlist(
            converted(fields_of(request, "fdr"), ShortlistRequest).fdr
        )
        rows = rows_of(await self._queries.tracker_with(names[:MOST_LISTED]), names[:MOST_LISTED])
        return json_reply({"rows": list(rows.values()), "total": len(names)})

    async def _gate(self, request: web.Request) -> web.Response:
        fields = fields_of(request, "revision", lists=["die"]) | {
            "dice": request.query.getall("die", [])
        }
        asked = checked_request("gate", fields)
        assert isinstance(asked, GateRequest)
        reply = await gate_reply(asked, self._queries, self._worker.puller)
        rows = rows_of(await self._queries.tracker_with(list(reply.rounds)), reply.rounds)
        return json_reply(
            {"status": reply.status, "lines": reply.text.split("\n"), "rows": list(rows.values())}
        )

    async def _die(self, request: web.Request) -> web.Response:
        """As it stands; or with `event`, that decision or alert."""
        queries, fields = self._queries, fields_of(request, "die", "event")
        name = checked_name("die", fields.get("die"))
        event = await self._event(name, fields["event"]) if "event" in fields else None
        earlier = await queries.latest(Wanted(name), 4 * PAGE)
        tracker = await queries.tracker_with([name])
        report = tracker.report(name, detailed=True) if name in tracker else None
        lines = line_charts(tracker, report, tracker.models[report.model_digest]) if report else []
        own = list(_of_this_die(earlier, report)) if report else earlier
        view: Section = {
            "rounds": await self._page([each for each in own if isinstance(each, Report)]),
            "alerts": await self._page([each for each in own if isinstance(each, Alert)]),
        }
        if event and not (report and _is_of(event, report)):
            view |= {"is_past": True, "time": event.thrown_at or event.time}
            if isinstance(event, Alert):
                told = alert_row(event)
                title = f"{report_text.title(event)}: {event.kind}"
                return json_reply(
                    view
                    | {"title": title, "tone": told["tone"], "sentences": [f"{told['grounds']}."]}
                )
            report, lines = with_shares(event, await queries.model(event.model_digest)), []
        if report is None:
            return json_reply(view | {"missing": f"There is no such die: {name}"})
        model = await queries.model(report.model_digest)
        walk = await self._board.trace.walk_of(report, is_past="is_past" in view)
        view |= {
            "title": report_text.headline(report_text.in_its_words(report, model)),
            "tone": tone_now(report),
            "sentences": list(report_text.sentences(report, model)),
            "watch": None if "is_past" in view else _watch(report, model),
            "table": face_table(lately(report, model) if report.recent else report, model),
            "charts": charts(report, model, [walk]),
            "lines": lines,
        }
        if isinstance(event, Alert):
            view["sentences"].insert(0, f"The alert, {event.kind}. {alert_row(event)['grounds']}.")
        elif any(
            isinstance(each, Alert) and event and each.withdraws == event.id for each in earlier
        ):
            view |= {"title": f"{report_text.title(report)}: withdrawn", "tone": "inconclusive"}
            view["sentences"] = ["A throw was taken back, so this verdict no longer stands."]
        return json_reply(view)

    async def _events(self, wanted: Wanted, before: int) -> Section:
        return await self._page(await self._queries.latest(wanted, PAGE + 1, before))

    async def _page(self, events: Sequence[Event]) -> Section:
        older = events[PAGE - 1].number if len(events) > PAGE else None
        return {"rows": await event_rows(events[:PAGE], self._queries), "older": older}

    async def _event(self, die: str, number: object) -> Event:
        if not isinstance(number, int) or not 0 < number < NEVER:
            raise InputError(f"{shown(number)} is not the number of an event.")
        events = [*map(event_in, (await self._queries.history(number - 1, 1)).events)]
        if not events or (events[0].number, events[0].die) != (number, die):
            raise InputError("The history does not hold that round. It may have been pruned.")
        return events[0]


def _is_of(event: Event, now: Report) -> bool:
    """Whether it is of the present round. A die that was removed counts its rounds afresh."""
    if isinstance(event, Alert):
        return event.round == now.round and Raised(event.kind, event.throw) in (now.alerts or ())
    same = "round", "model_digest", "throws", "counts", "log_odds"
    return all(getattr(event, each) == getattr(now, each) for each in same)


def _of_this_die(newest_first: Sequence[Event], now: Report) -> Iterator[Event]:
    """Up to those of an earlier die of the same name."""
    latest, withdrawn, is_decided = now.round, set[str | None](), False
    for event in newest_first:
        if isinstance(event, Alert) and event.kind == "withdrawn":
            withdrawn.add(event.withdraws)
        is_decision = isinstance(event, Report) and event.id not in withdrawn
        is_decided &= event.round == latest
        is_a_stranger = event.round == now.round and not (withdrawn or _is_of(event, now))
        if (
            event.round > latest
            or (is_decision and is_decided)
            or (is_a_stranger and not _is_an_old_turn(event, now))
        ):
            return
        latest, is_decided = event.round, is_decided or is_decision
        yield event


def _is_an_old_turn(event: Event, now: Report) -> bool:
    """A report keeps only the latest."""
    return isinstance(event, Alert) and len(now.alerts or ()) >= TURNS_KEPT


def _watch(report: Report, model: Model) -> str | None:
    if report.watch == "changed":
        return "The watch says that it has changed."
    if report.watch is None or model.repeat or tone_now(report) == "alert":
        return None
    return f"The watch is steady, after {counted(report.late, f'more {noun_of(report)}')}."
