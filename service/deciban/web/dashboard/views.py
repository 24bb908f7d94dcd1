"""The page's own questions: one die or one of its rounds, the history, and throws by hand."""

from typing import Any

import msgspec
from aiohttp import web

from deciban.errors import InputError, shown
from deciban.inference.arrays import NEVER
from deciban.inference.models.model import Model
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.reports import Alert, Report
from deciban.present import report_text
from deciban.protocol.commands import MAX_NAME, Command, Counts, Faces, checked_name
from deciban.protocol.events import Cleared, Sort, Wanted, event_in
from deciban.protocol.messages import HistoryRequest
from deciban.protocol.parser import converted, decode
from deciban.storage.dice import copy_of
from deciban.tracking.reporter import with_shares
from deciban.web.dashboard.board import Board
from deciban.web.dashboard.overview import FILTERS, PAGE
from deciban.web.dashboard.rows import Section, charts, event_rows, row
from deciban.web.replies import fields_of, json_reply
from deciban.words import counted
from deciban.worker.core import Core

COMMON = ("coin", "d4", "d6", "d8", "d10", "d%", "d12", "d20", "d100", "dF", "2d6")
RECENT = 5
_DECISIONS = Sort.OTHER_DECISION, Sort.FLAGGED


class Views:
    def __init__(self, worker: Core, board: Board, *, may_write: bool) -> None:
        self._worker, self._queries = worker, worker.engine.queries
        self._board, self._may_write = board, may_write

    def routes(self) -> list[web.RouteDef]:
        views = self._setup, self._dice, self._die, self._history, self._hand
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
        setup = {
            "where": self._worker.address + f" · {prefix}/#" * bool(prefix),
            "writes": self._may_write,
            "example": door.replace("{}", msgspec.json.encode(throw).decode(), 1),
            "kinds": {
                "This worker's models": [each.name for each in catalogue.served],
                "Is it fair?": COMMON,
                "Is it right on average? (quicker)": twins,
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

    async def _die(self, request: web.Request) -> web.Response:
        """As it stands; or with `event`, the round of that decision or alert."""
        queries, fields = self._queries, fields_of(request, "die", "event")
        name = checked_name("die", fields.get("die"))
        tracker = await queries.tracker_with([name])
        report = tracker.report(name, detailed=True) if name in tracker else None
        past = await self._decision(name, fields["event"]) if "event" in fields else None
        if is_past := past and not (report and _is_same_round(past, report)):
            report = with_shares(past, await queries.model(past.model_digest))
        rounds = await self._events(Wanted(name, sorts=_DECISIONS), NEVER)
        if report is None:
            return json_reply({"missing": f"There is no such die: {name}", "rounds": rounds})
        model = await queries.model(report.model_digest)
        alerts = await self._events(Wanted(name, sorts=[Sort.ALERT]), NEVER)
        view = {
            "title": report_text.headline(report),
            "sentences": list(report_text.sentences(report, model)),
            "watch": None if is_past else _watch(report, model),
            "is_past": bool(is_past),
            "table": report_text.face_table(report, model),
            "charts": charts(report, model, [await self._board.trace.walk_of(report)]),
            "rounds": rounds,
            "alerts": alerts,
        }
        return json_reply(view)

    async def _hand(self, request: web.Request) -> web.Response:
        """Where a die would stand with the throws that a page still holds. This changes nothing."""
        name = checked_name("die", request.query.get("die"))
        tracker = copy_of(await self._queries.tracker_with([name]), [name], self._queries.catalogue)
        model = tracker.model_of(name, kind := request.query.get("kind"))
        try:
            held = msgspec.convert(decode(request.query.get("held", "[]").encode()), list[_Held])
        except msgspec.ValidationError as error:
            raise InputError(f"`held` is wrong: {error}.") from None
        arms = model.arms.names if model.arms else ()
        throws = [Command(name, Faces([each.face]), model=kind, arm=each.arm) for each in held]
        nothing = Command(name, Counts({}), model=kind, arm=next(iter(arms), None))
        outcome = tracker.apply([nothing, *throws])
        for refusal in outcome.refusals:
            raise InputError(refusal.reason)
        stored = await self._queries.latest(Wanted(name), RECENT) if model.repeat else []
        fresh = [each for each in reversed(outcome.events) if not isinstance(each, Cleared)]
        lots = await event_rows([*fresh, *stored][: RECENT * model.repeat], self._queries)
        report, possible = tracker.report(name, detailed=True), model.possible
        faces = [
            face
            for face, is_possible in zip(model.faces.names, possible, strict=True)
            if is_possible and not model.takes_numbers
        ]
        view = {
            "faces": faces,
            "spellings": model.faces.spellings,
            "lots": lots,
            "arms": arms,
            "row": row(report, model),
            "advice": _advice(report, model),
            "meaning": list(report_text.sentences(report, model)) if report.throws else [],
            "is_over": report.decision != "open" and not model.repeat,
        }
        return json_reply(view)

    async def _events(self, wanted: Wanted, before: int) -> Section:
        events = await self._queries.latest(wanted, PAGE + 1, before)
        older = events[PAGE - 1].number if len(events) > PAGE else None
        return {"rows": await event_rows(events[:PAGE], self._queries), "older": older}

    async def _decision(self, die: str, number: object) -> Report | None:
        """An alert may come before its round's decision, or after it."""
        if not isinstance(number, int) or number < 1:
            raise InputError(f"{shown(number)} is not the number of an event.")
        events = [*map(event_in, (await self._queries.history(number - 1, 1)).events)]
        if not events or (events[0].number, events[0].die) != (number, die):
            raise InputError("The history does not hold that round. It may have been pruned.")
        wanted = Wanted(die, sorts=_DECISIONS)
        if isinstance(event := events[0], Alert):
            events = await self._queries.latest(wanted, 1, number)
            events += map(event_in, (await self._queries.history(number, 1, wanted)).events)
        return next((e for e in events if isinstance(e, Report) and e.round == event.round), None)


class _Held(msgspec.Struct):
    face: Any
    arm: str | None = None


def _is_same_round(decision: Report, now: Report) -> bool:
    """A die that was removed and came again counts its rounds afresh."""
    same = "round", "model_digest", "throws", "counts"
    return all(getattr(decision, k) == getattr(now, k) for k in same)


def _watch(report: Report, model: Model) -> str | None:
    if report.watch == "changed":
        return "The watch says that it has changed."
    if report.watch is None or model.repeat:
        return None
    return f"The watch is steady, after {counted(report.late, 'more throw')}."


def _advice(report: Report, model: Model) -> str:
    if report.decision != "open":
        step = "The next throw begins a new round." if model.repeat else "You can stop."
        total = f" of {report.throws + report.late:,}" * bool(report.late)
        return f"{step} It is {report_text.standing(report)}, at throw {report.throws:,}{total}."
    so_far = counted(report.throws, "throw") + f" in round {report.round:,}" * (report.round > 1)
    advice = f"{so_far} so far. Go on" if report.throws else "Throw it, and tap the face"
    if more := throws_to_clear(model, report):
        return f"{advice}: about {more:,} more if it is {model.verdicts.cleared}."
    return f"{advice}."
