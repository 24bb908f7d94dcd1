"""Whether a release may go on, by how some dice stand now. In doubt, it waits."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, noun_of
from deciban.present.report_text import headline, in_its_words, sentences
from deciban.present.terminal import printable
from deciban.protocol.messages import GateReply
from deciban.tracking.extras import Senders
from deciban.tracking.periods import LATELY
from deciban.tracking.tracker import Tracker
from deciban.words import counted, listed
from deciban.worker.pulls.puller import Puller
from deciban.worker.pulls.table import PLAIN_SLICE

Status = Literal["fail", "wait", "pass"]
_WORST_FIRST: tuple[Status, ...] = "fail", "wait", "pass"
MOST_TOLD = 10


class Check(NamedTuple):
    die: str
    status: Status
    lines: list[str]
    report: Report | None = None


def gate(
    tracker: Tracker,
    dice: Sequence[str],
    revision: str | None,
    puller: Puller,
    *,
    is_over_all: bool = False,
) -> GateReply:
    """Raises InputError for a model that cannot gate a release."""
    checks, doubts, now = [], list(puller.doubts()), time.time()
    for pull in puller.pulls:
        if pull.die in dice:
            check_suits(pull.model)
    for die in dice:
        senders = tracker.senders_of(die) if die in tracker else None
        model = None if senders is None else tracker.model_of(die)
        if model:
            check_suits(model)
        check = _check(tracker, die, revision, now)
        reasons = [
            f"Waiting for {pull}: {reason}"
            for pull, reason in doubts
            if pull.die == die or (not pull.die and (not model or model.name == pull.model.name))
        ]
        reasons += puller.unseen(die)
        status = "wait" if reasons and check.status == "pass" else check.status
        checks.append(check._replace(status=status, lines=[*check.lines, *reasons]))
    if is_over_all:  # A pull that has found no die must not be passed over.
        lost = [(pull, reason) for pull, reason in doubts if not pull.die]
        checks += [Check(str(pull), "wait", [f"Waiting for {pull}: {why}"]) for pull, why in lost]
    if not checks:
        return GateReply(status="wait", text="wait: the gate has no dice.", rounds={}, reports=[])
    checks.sort(key=lambda each: _WORST_FIRST.index(each.status))
    reports = [each.report for each in checks if each.report]
    lines = _told(checks)
    return GateReply(
        status=checks[0].status,
        text="\n".join(map(printable, lines)),
        rounds={each.die: each.round for each in reports},
        reports=reports,
    )


def check_suits(model: Model) -> None:
    if model.repeat:
        raise InputError(
            f"the model {model.name} has `stop.repeat`, so its verdict would not last. "
            "A gate needs one without."
        )
    if model.arms and model.definition["stop"].get("side", "both") == "both":
        raise InputError(
            f"the model {model.name} compares on both sides, so a gate would roll back a better "
            'release. Set `stop.side` to the side that is worse, such as "above".'
        )


def _check(tracker: Tracker, die: str, revision: str | None, now: float) -> Check:
    if die not in tracker:
        return Check(die, "wait", [f"{die}: nothing has come for it yet."])
    if revision is not None and (own := tracker.revision_of(die)) != revision:
        whose = "no revision's" if own is None else f"that of the revision {shown(own)}"
        return Check(die, "wait", [f"{die}: its round is {whose}."])
    report, senders = tracker.report(die, detailed=True), tracker.senders_of(die)
    if senders is None:
        return Check(die, "wait", [f"{die}: nothing has come for this round yet."], report)
    model, status = tracker.model_of(die), _status_of(report)
    lines = [
        headline(in_its_words(report, model)),
        *sentences(replace(report, waiting=None), model),
    ]
    if status != "fail" and (silence := list(_silence(senders, model, now))):
        status, lines = "wait", [*lines, *silence]
    if senders.start and senders.start.set_aside:
        throws = counted(senders.start.set_aside, noun_of(report))
        lines.append(f"Set aside, as from before this round's first whole period: {throws}.")
    return Check(die, status, lines, report)


def _status_of(report: Report) -> Status:
    if report.code > 0 or report.watch == "changed" or report.decision == "inconclusive":
        return "fail"
    return "pass" if report.now == -1 and not (report.held or report.silent) else "wait"


def _silence(senders: Senders, model: Model, now: float) -> Iterator[str]:
    """The tracker has no clock, so it cannot see that all the arms have stopped."""
    period = model.period or (PLAIN_SLICE if senders.pulled else None)
    if senders.is_closed or not (period and (senders.heard or senders.pulled)):
        return
    for place, arm in enumerate(model.arms.names if model.arms else ["it"]):
        if place not in senders.heard:
            yield f"Nothing has come from {arm} in this round."
        elif now - senders.heard[place] > LATELY * period:
            yield f"Nothing has come from {arm} for {now - senders.heard[place]:,.0f} s."


def _told(checks: list[Check]) -> list[str]:
    status = checks[0].status
    names = listed(each.die for each in checks if each.status == status)
    summary = {"fail": "fail: {}.", "wait": "wait: for {}.", "pass": "pass: {}."}[status]
    lines = [summary.format(names)]
    for check in checks[:MOST_TOLD]:
        lines += [f"  {check.lines[0]}", *(f"    {line}" for line in check.lines[1:])]
    if len(checks) > MOST_TOLD:
        lines.append(f"  And {len(checks) - MOST_TOLD:,} more.")
    return lines
