"""Runs the tracker on one batch. The same batch and the same dice always give the same result."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from deciban.cluster.records import Batch, Mark, Page, Piece, Stored
from deciban.inference.models.model import Model
from deciban.inference.rules.base import OPEN
from deciban.protocol.commands import Command, Throws
from deciban.protocol.reports import Event
from deciban.tracking.outcome import Cleared, Outcome
from deciban.tracking.reporting import rounded
from deciban.tracking.roster import Apart
from deciban.tracking.tracker import Tracker
from deciban.worker.ranking import count_verdicts

RESETS_KEPT = 16


@dataclass
class Judgement:
    changed_dice: dict[str, Stored]
    """The dice that changed."""
    apart: Apart
    events: list[Event | Cleared]
    page: Page
    """All but its letters, which wait for the events' numbers."""


@dataclass
class Work:
    """Some batches as one, less the pieces that a gateway had sent already before it crashed."""

    served: list[str]
    time: float
    pieces: list[Piece]
    marks: dict[str, Mark]
    max_dice: int | None

    @cached_property
    def commands(self) -> list[Command]:
        return [piece.command for piece in self.pieces if piece.command]

    @cached_property
    def dice(self) -> list[str]:
        return list(dict.fromkeys(command.die for command in self.commands))


def merge(batches: Sequence[Batch], last: Page) -> Work:
    head = batches[0]
    work = Work(head.served, batches[-1].time, [], dict(last.ledger.marks), head.max_dice)
    for batch in batches:
        taken = work.marks.get(batch.gateway, (0, 0))
        for piece in batch.pieces:
            if piece.mark[0]:
                if piece.mark <= taken:
                    continue
                work.marks[batch.gateway] = piece.mark
            if isinstance(piece.command, Throws) and piece.command.time is None:
                piece.command.time = batch.time
            work.pieces.append(piece)
    return work


def judge(
    tracker: Tracker,
    work: Work,
    dice: Mapping[str, Stored],
    apart: Apart,
    last: Page,
    new_dice: int | None = None,
) -> Judgement:
    """The tracker is empty before and after. It must know the models of the dice.

    `new_dice` is how many may be added, if there is a limit.
    """
    pieces = work.pieces
    acting = [piece for piece in pieces if piece.command]
    answered = {(die, key): reply for die in dice for key, reply in dice[die].resets.items()}
    ledger = msgspec.structs.replace(
        last.ledger, totals=msgspec.structs.replace(last.ledger.totals)
    )
    try:
        tracker.roster.load(each.die for each in dice.values() if each.die)
        tracker.roster.apart, tracker.roster.max_dice = apart, work.max_dice
        tracker.roster.room = None if new_dice is None else len(tracker) + new_dice
        verdicts = Counter(ledger.verdicts)
        verdicts.subtract(verdicts_of(tracker))
        ledger.open -= tracker.open
        outcome = tracker.apply(work.commands, work.time, answered)
        verdicts.update(verdicts_of(tracker))
        ledger.open += tracker.open
        changed_dice = _changed_dice(tracker, dice, outcome, last.claimed)
        changed = list(log_odds_of(tracker, list(outcome.changed)))
    finally:
        for name in list(tracker.roster.dice):
            tracker.roster.remove(name)

    for piece in pieces:
        if piece.totals:
            outcome.totals.add(piece.totals)
    ledger.totals.add(outcome.totals)
    ledger.verdicts = dict(verdicts)
    ledger.marks = work.marks
    page = Page(
        last.partition,
        ledger,
        time=work.time,
        totals=outcome.totals,
        journal=outcome.journal,
        receipts=[
            (source, *item) for source, r in outcome.receipts.items() for item in r.dice.items()
        ],
        faults=[
            (acting[r.command].topic, acting[r.command].excerpt, r.reason)
            for r in outcome.refusals[:100]
        ],
        changed=changed,
        removed=sorted(outcome.removed),
        requests=[
            *((p.request, outcome.resets[place]) for place, p in enumerate(acting) if p.request),
            *((p.request, None) for p in pieces if p.request and not p.command),
        ],
    )
    return Judgement(changed_dice, outcome.apart, outcome.events, page)


def verdicts_of(tracker: Tracker, names: Sequence[str] | None = None) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for table, rows in tracker.roster.by_table(tracker.roster.dice if names is None else names):
        counts.update(count_verdicts(table.model, table.records["outcome"][rows]))
    return counts


def log_odds_of(tracker: Tracker, names: Sequence[str]) -> Iterator[tuple[str, float, bool]]:
    """Each die's name and log-odds, and whether it is open."""
    for table, rows in tracker.roster.by_table(names):
        state = table.records.take(rows)
        log_odds = rounded(table.model.rule.standing(state).log_odds)
        is_open = (state["outcome"] == OPEN).tolist()
        yield from zip((table.names[row] for row in rows), log_odds, is_open, strict=True)


def models_of(tracker: Tracker) -> list[Model]:
    return [table.model for table in tracker.roster.tables.values()]


def _changed_dice(
    tracker: Tracker, dice: Mapping[str, Stored], outcome: Outcome, batch: int
) -> dict[str, Stored]:
    resets = {name: dice[name].resets for name in (*outcome.changed, *sorted(outcome.removed))}
    for (name, transaction), reply in outcome.transactions.items():
        kept = [*resets.get(name, dice[name].resets).items(), (transaction, reply)]
        resets[name] = dict(kept[-RESETS_KEPT:])
    changed_dice = {}
    for name, replies in resets.items():
        die = tracker.roster.save(name) if name in tracker else None
        life = dice[name].life * (name not in outcome.removed) or batch
        changed_dice[name] = Stored(die, replies, life if die and die.apart else 0)
    return changed_dice
