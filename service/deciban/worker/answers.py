"""The replies to requests."""

from collections.abc import Iterable
from importlib.metadata import version
from itertools import accumulate

import msgspec

from deciban.engine.queries import Queries
from deciban.errors import InputError, shown
from deciban.protocol.events import Wanted, event_in
from deciban.protocol.messages import (
    CloseReply,
    Exchange,
    GateReply,
    GateRequest,
    GetReply,
    GetRequest,
    HistoryReply,
    HistoryRequest,
    PingReply,
    Refused,
    ResetReply,
    ShortlistReply,
    ShortlistRequest,
)
from deciban.protocol.router import Asked
from deciban.tracking.outcome import Outcome
from deciban.worker.gate import gate
from deciban.worker.pulls.puller import Puller

VERSION = version("deciban")
ENVELOPE = 1_500
"""Bytes for all of a reply but its page, with the longest `transaction`."""


async def reply_to(
    asked: Asked, queries: Queries, puller: Puller, outcome: Outcome, room: int
) -> Exchange | GetReply:
    """Called after the commit of the batch that held the request. A page fits `room` bytes."""
    request = asked.request
    if asked.error:
        return Refused(error=asked.error)
    if asked.command is not None:
        reply = msgspec.json.decode(outcome.resets[asked.command])
        done = ResetReply if asked.verb == "reset" else CloseReply
        return Refused(**reply) if "error" in reply else done(**reply)
    if isinstance(request, GetRequest):
        return await _report(request, queries, room - ENVELOPE)
    if isinstance(request, GateRequest):
        try:
            gated = await gate_reply(request, queries, puller)
        except InputError as error:
            return Refused(error=str(error))
        reports, gated.reports = gated.reports, []
        sizes = accumulate(len(msgspec.json.encode(each)) + 1 for each in (gated, *reports))
        gated.reports = reports[: max(0, sum(each <= room - ENVELOPE for each in sizes) - 1)]
        return gated
    if isinstance(request, ShortlistRequest):
        names = await queries.shortlist(request.fdr)
        lengths = (len(msgspec.json.encode(name)) for name in names)
        return ShortlistReply(dice=names[: _fitting(lengths, room - ENVELOPE)], total=len(names))
    assert isinstance(request, HistoryRequest)
    found = await queries.history(request.after, wanted=Wanted.by(request))
    events = found.events[: _fitting(map(len, found.events), room - ENVELOPE)]
    through = found.through if events == found.events else event_in(events[-1]).number or 0
    return HistoryReply(
        log=queries.log,
        events=list(map(msgspec.Raw, events)),
        first=found.first,
        last=found.last,
        through=through,
        more=through < found.last,
    )


async def gate_reply(request: GateRequest, queries: Queries, puller: Puller) -> GateReply:
    dice, revision = list(map(str, request.dice)), request.revision
    tracker = await queries.tracker_with(dice)
    return gate(tracker, dice, None if revision is None else str(revision), puller)


def pong(queries: Queries, *, catching_up: bool, resuming: bool) -> PingReply:
    return PingReply(
        version=VERSION,
        log=queries.log,
        models={model.name: model.digest for model in queries.catalogue.served},
        overrides=queries.catalogue.overrides,
        catching_up=catching_up,
        resuming=resuming,
    )


async def _report(request: GetRequest, queries: Queries, room: int) -> GetReply | Refused:
    for report in await queries.reports([str(request.die)], detailed=True):
        fields = msgspec.structs.asdict(report)
        if request.definition:
            fields["definition"] = (await queries.model(report.model_digest)).definition
        if request.files:
            files = (await queries.files(report.die))[request.after :]
            sizes = (len(msgspec.json.encode(each)) for each in files)
            fields["files"] = files[: _fitting(sizes, room - len(msgspec.json.encode(fields)))]
            fields["more"] = len(fields["files"]) < len(files)
        return GetReply(**fields)
    return Refused(error=f"there is no die {shown(request.die)}.")


def _fitting(sizes: Iterable[int], room: int) -> int:
    """How many of the first items fit, and one in any case."""
    return max(1, sum(total <= room for total in accumulate(size + 1 for size in sizes)))
