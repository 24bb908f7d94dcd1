"""Takes a throw back: the die returns to where it stood before it, and has the later ones again."""

from collections import Counter

from msgspec.structs import replace

from deciban.errors import InputError
from deciban.inference.reports import Alert, Report, noun_of
from deciban.protocol.events import Cleared
from deciban.tracking.journal import Entry, Retracted, Thrown
from deciban.tracking.outcome import Outcome
from deciban.tracking.queue import Queue
from deciban.tracking.roster import Die
from deciban.tracking.tail import LONGEST, RETRACTABLE, UNNAMED, Tail

NOT_THERE = (
    f"that throw is not among the last {RETRACTABLE} of its latest round. Counts, a reading or "
    "a close make all the throws before them final."
)


def remember(die: Die, thrown: Thrown, mark: int | None, queue: Queue) -> None:
    """Before those throws go in the queue."""
    if die.tail is None:
        die.tail = Tail()
        if queue.holds(die.table, die.row):
            queue.flush()
        if not die.table.is_fresh(die.row):
            die.base, die.only_thrown = die.table.snapshot(die.row), False
    die.tail = die.tail.then(thrown, mark)
    if (size := len(die.tail)) > LONGEST:
        die.base = die.table.snapshot_after(die.base, die.tail.part(0, size - RETRACTABLE))
        die.tail, die.only_thrown = die.tail.part(size - RETRACTABLE, size), False


def retractable(die: Die) -> list[tuple[int, int, float | None]]:
    """The latest throws of its round, the newest first: each one's mark, symbol and value."""
    tail, total = die.tail or Tail(), die.table.total(die.row)
    thrown = tail.thrown()
    values = thrown.values[::-1] if thrown.values else [None] * len(tail)
    return list(zip(tail.latest_marks()[:total], thrown.symbols[::-1], values, strict=False))


def rewind(die: Die, throws: int) -> Tail:
    """Returns those that it has undone."""
    if die.tail is None or throws > len(die.tail):
        raise InputError(NOT_THERE)
    size = len(die.tail)
    die.tail, undone = die.tail.part(0, size - throws), die.tail.part(size - throws, size)
    die.table.put_back(die.row, die.table.snapshot_after(die.base, die.tail))
    die.only_thrown = False
    return undone


def retract(name: str, die: Die, mark: int, now: float, outcome: Outcome) -> None:
    """Nothing of the die may still wait in a queue."""
    table, row, marks = die.table, die.row, [each for each, *_ in retractable(die)]
    if mark == UNNAMED or mark not in marks:
        raise InputError(NOT_THERE)
    back, [before] = marks.index(mark) + 1, table.detailed_reports([row])
    later = rewind(die, back).part(1, back)
    assert die.tail is not None
    die.tail = die.tail.plus(later)

    entry = Entry(
        name, before.round, table.model.digest, Retracted(max(0, back - before.late)), now
    )
    queue = Queue(again := Outcome(), keep_rounds=False)
    for thrown in (later.part(at, at + 1).thrown() for at in range(len(later))):
        queue.add(table, row, replace(entry, what=thrown), thrown, None)
    queue.flush()
    outcome.journal += [entry, *again.journal]

    after = table.report(row)
    if before.decision != "open" and _verdict_of(before) != _verdict_of(after):
        outcome.events.append(Cleared(name))
        outcome.count(_withdrawal_of(before))
    known = Counter(
        each.kind for each in before.alerts or () if each.throw > table.total(row) - back + 1
    )
    for event in again.events:
        if isinstance(event, Report) and _verdict_of(event) != _verdict_of(before):
            outcome.count(event)
        elif isinstance(event, Alert):
            known[event.kind] -= 1
            if known[event.kind] < 0:
                outcome.count(event)


def _verdict_of(report: Report) -> object:
    return report.round, report.decision, report.verdict, report.throws, report.log_odds


def _withdrawal_of(report: Report) -> Alert:
    noun = noun_of(report)
    message = (
        f"a {noun} was taken back, so {report.verdict} at {noun} {report.throws:,} no longer stands"
    )
    return Alert(
        die=report.die,
        round=report.round,
        model=report.model,
        kind="withdrawn",
        throw=report.throws,
        message=message,
    )
