"""Runs the tracker on one batch. The same batch and the same dice always give the same result."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from deciban.cluster.records import Batch, Ledger, Page, Piece, Position, Stored, unpack
from deciban.engine.interface import MAX_FAULTS
from deciban.inference.reports import Event
from deciban.protocol.commands import Command
from deciban.protocol.events import Cleared
from deciban.storage.dice import Keeper
from deciban.storage.migrations.streams import is_unmarked
from deciban.storage.store import pack
from deciban.tracking.outcome import Apart, Outcome
from deciban.tracking.standings import Standings
from deciban.tracking.tracker import Tracker

RESETS_KEPT = 16


@dataclass
class Judgement:
    changed_dice: dict[str, Stored]
    """The dice that changed."""
    apart: Apart
    events: list[Event | Cleared]
    page: Page
    """All but its entries, which wait for the events' numbers."""


@dataclass
class Work:
    """Some batches as one, less the pieces that a gateway had sent already before it crashed."""

    head: Batch
    """The first of them, whose models and limit hold for them all."""
    time: float
    pieces: list[Piece]
    marks: dict[str, Position]

    @cached_property
    def commands(self) -> list[Command]:
        return [piece.command for piece in self.pieces if piece.command]

    @cached_property
    def dice(self) -> list[str]:
        return list(dict.fromkeys(command.die for command in self.commands))


def merge(batches: Sequence[Batch], last: Page) -> Work:
    work = Work(batches[0], batches[-1].time, [], dict(last.ledger.marks))
    for batch in batches:
        taken = work.marks.get(batch.gateway, (0, 0))
        for piece in batch.pieces:
            if piece.mark[0]:
                if piece.mark <= taken:
                    continue
                work.marks[batch.gateway] = piece.mark
            if piece.command:
                piece.command.arrived = batch.time
            work.pieces.append(piece)
    return work


def judge(
    keeper: Keeper,
    work: Work,
    dice: Mapping[str, Stored],
    apart: Apart,
    last: Page,
    new_dice: int | None = None,
) -> Judgement:
    """The tracker is empty before and after. It must know the models of the dice.

    `new_dice` is how many may be added, if there is a limit.
    """
    tracker, ledger = keeper.tracker, unpack(pack(last.ledger), Ledger)
    try:
        # 1. Load the dice, and take them out of the ledger's counts.
        keeper.load(each.die for each in dice.values() if each.die)
        replies = {(die, key): reply for die in dice for key, reply in dice[die].resets.items()}
        keeper.recall(apart, replies)
        keeper.has_forgotten = ledger.has_forgotten
        keeper.limit(work.head.max_dice, new_dice)
        unmarked = {
            name for name, each in dice.items() if each.die and is_unmarked(each.die.schema)
        }
        _count(ledger, tracker, unmarked, sign=-1)

        # 2. Apply the commands, and count the dice again as they now stand.
        outcome = tracker.apply(work.commands, work.time)
        _count(ledger, tracker, unmarked - outcome.changed.keys() - outcome.removed, sign=1)
        ledger.has_forgotten = keeper.has_forgotten
        changed_dice = _changed_dice(keeper, dice, outcome, last.claimed)
        changed = log_odds_of(tracker, outcome.changed)
    finally:
        keeper.clear()

    # 3. Write it all down.
    for piece in work.pieces:
        if piece.totals:
            outcome.totals.add(piece.totals)
    ledger.totals.add(outcome.totals)
    ledger.marks = work.marks
    page = Page(last.partition, ledger, time=work.time, changed=changed)
    _write_outcome(page, work, outcome)
    return Judgement(changed_dice, outcome.apart, outcome.events, page)


def _write_outcome(page: Page, work: Work, outcome: Outcome) -> None:
    page.totals, page.journal = outcome.totals, outcome.journal
    page.removed = sorted(outcome.removed)
    for source, receipt in outcome.receipts.items():
        page.receipts += [(source, die, progress) for die, progress in receipt.dice.items()]
    acting = [piece for piece in work.pieces if piece.command]
    for refusal in outcome.refusals[:MAX_FAULTS]:
        piece = acting[refusal.command]
        page.faults.append((piece.topic, piece.excerpt, refusal.reason))
    for place, piece in enumerate(acting):
        if piece.request:
            page.requests.append((piece.request, outcome.resets[place]))
    for piece in work.pieces:
        if piece.request and not piece.command:
            page.requests.append((piece.request, None))
    _answer_tickets(page, acting, outcome)


def _answer_tickets(page: Page, acting: list[Piece], outcome: Outcome) -> None:
    tickets = {place: piece.ticket for place, piece in enumerate(acting) if piece.ticket}
    page.tickets = list(dict.fromkeys(name for name, _ in tickets.values()))
    for refusal in outcome.refusals:
        if ticket := tickets.get(refusal.command):
            page.refusals.append((ticket[0], refusal._replace(command=ticket[1])))
    page.resets = [(*tickets[at], reply) for at, reply in outcome.resets.items() if at in tickets]


def _count(ledger: Ledger, tracker: Tracker, unmarked: Set[str], *, sign: int) -> None:
    """Add a tracker's dice to a ledger's counts, or take them away."""
    ledger.open += sign * tracker.open
    count_in(ledger, tracker.standings(unmarked), sign, concerns=False)
    count_in(ledger, tracker.standings(name for name in tracker if name not in unmarked), sign)


def count_in(
    ledger: Ledger, pages: Iterable[Standings], sign: int = 1, *, concerns: bool = True
) -> None:
    for page in pages:
        for (model, verdict, _, concern), count in page.census().items():
            key, change = (model, verdict), sign * count
            if concern != "past":
                ledger.verdicts[key] = ledger.verdicts.get(key, 0) + change
            if concern and concerns:
                ledger.marked[*key, concern] = ledger.marked.get((*key, concern), 0) + change


def log_odds_of(tracker: Tracker, names: Iterable[str]) -> list[tuple[str, float, int]]:
    """Each die's name, log-odds and attention."""
    return [
        (name, odds, attention)
        for page in tracker.standings(names)
        for (name, odds, _), attention in zip(page, page.attention.tolist(), strict=True)
    ]


def _changed_dice(
    keeper: Keeper, dice: Mapping[str, Stored], outcome: Outcome, batch: int
) -> dict[str, Stored]:
    resets = {name: dice[name].resets for name in (*outcome.changed, *sorted(outcome.removed))}
    for (name, transaction), reply in outcome.transactions.items():
        kept = [*resets.get(name, dice[name].resets).items(), (transaction, reply)]
        resets[name] = dict(kept[-RESETS_KEPT:])
    changed_dice = {}
    for name, replies in resets.items():
        die = keeper.save(name) if name in keeper.tracker else None
        life = dice[name].life * (name not in outcome.removed) or batch
        changed_dice[name] = Stored(die, replies, life if die and die.apart else 0)
    return changed_dice
