"""What the keypad asks: where a die stands, and which throws it can still take back."""

import msgspec
from aiohttp import web

from deciban.inference.models.model import Model
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.reports import Report, noun_of
from deciban.present import report_text
from deciban.present.stretches import has_turned
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import MARKS, Command, Retract
from deciban.protocol.events import Wanted
from deciban.protocol.messages import Name, Refused
from deciban.protocol.parser import converted
from deciban.tracking.tail import UNNAMED
from deciban.tracking.tracker import Tracker
from deciban.web.api import Order, Pool, object_in, origin_of
from deciban.web.dashboard.rows import Section, event_rows, row, spoken
from deciban.web.replies import body_of, json_reply
from deciban.words import counted
from deciban.worker.core import Core

LOTS = 5


class _Removal(msgspec.Struct):
    die: Name
    seq: int
    """The throw's mark: the page does not know whose it was."""
    transaction: Name


class Keypad:
    def __init__(self, worker: Core, pool: Pool) -> None:
        self._queries, self._pool = worker.engine.queries, pool

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/hand", self._hand), web.post("/api/retract", self._retract)]

    async def _hand(self, request: web.Request) -> web.Response:
        """A round that has begun keeps its kind, whichever is asked for."""
        queries, name = self._queries, checked_name("die", request.query.get("die"))
        tracker, kind = await queries.tracker_with([name]), request.query.get("kind")
        known = tracker.report(name, detailed=True) if name in tracker else None
        latest = tracker.latest_throws(name)
        if known and tracker.senders_of(name) is not None:
            report, model = known, tracker.models[known.model_digest]
        else:
            model = queries.catalogue.named(kind or (known and known.model) or None)
            fresh = Tracker(model).throw(name, [], arm=model.arms and model.arms.names[0])
            report = msgspec.structs.replace(fresh, round=known.round if known else 1)
        lots = await queries.latest(Wanted(name), LOTS) if model.repeat else []
        possible = zip(model.faces.names, model.possible, strict=True)
        view = {
            "kind": model.name,
            "exists": known is not None,
            "takes_numbers": model.takes_numbers,
            "faces": [] if model.takes_numbers else [face for face, may in possible if may],
            "spellings": model.faces.spellings,
            "arms": model.arms.names if model.arms else (),
            "lots": await event_rows(lots, queries),
            "latest": [_throw(model, *each) for each in latest if each[0] != UNNAMED],
            "row": row(report, model),
            "advice": _advice(report, model),
            "meaning": list(report_text.sentences(report, model)) if report.throws else [],
        }
        return json_reply(view)

    async def _retract(self, request: web.Request) -> web.Response:
        fields = object_in(payload := await body_of(request), "the one that the page sends")
        asked = converted(fields, _Removal)
        once = f"retract {checked_name('transaction', asked.transaction)}"
        command = Command(checked_name("die", asked.die), Retract(asked.seq % MARKS, once))
        await self._pool.fill(order := Order(origin_of(request, payload), [command]))
        reply = msgspec.json.decode(order.reset or b"{}")
        return json_reply(Refused(**reply), 404) if "error" in reply else json_reply(reply)


def _throw(model: Model, mark: int, symbol: int, value: float | None) -> Section:
    arm, face = divmod(symbol, len(model.faces))
    words = model.faces.names[face] if value is None else f"{value:.15g}"
    return {"mark": mark, "words": f"{model.arms.names[arm]} {words}" if model.arms else words}


def _advice(report: Report, model: Model) -> str:
    noun, standing = noun_of(report), report_text.standing(report_text.in_its_words(report, model))
    if has_turned(report):
        return f"It has {standing}, over {counted(report.throws + report.late, noun)}."
    if report.decision != "open":
        step = f"The next {noun} begins a new round." if model.repeat else "You can stop."
        total = f" of {report.throws + report.late:,}" * bool(report.late)
        return f"{step} It is {spoken(standing)}, at {noun} {report.throws:,}{total}."
    so_far = counted(report.throws, noun) + f" in round {report.round:,}" * (report.round > 1)
    first = "Type a measurement" if model.takes_numbers else "Throw it, and tap the face"
    advice = f"{so_far} so far. Go on" if report.throws else first
    if more := throws_to_clear(model, report):
        return f"{advice}: about {more:,} more if it is {spoken(model.verdicts.cleared)}."
    return f"{advice}."
