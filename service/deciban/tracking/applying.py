"""One batch of commands: drop duplicates, refuse what is wrong, and apply the rest in order."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.protocol.commands import Bulk, Command, Reset, Throws
from deciban.protocol.events import Cleared
from deciban.protocol.messages import Refused, ResetReply
from deciban.tracking.bulk import parts_of
from deciban.tracking.deduplication import Deduplicator
from deciban.tracking.journal import Ended, Entry, Observed, Read, Tallied, Thrown
from deciban.tracking.outcome import Outcome, Refusal, Refusals
from deciban.tracking.queueing import Queue
from deciban.tracking.ranges import Span
from deciban.tracking.roster import Die, Roster
from deciban.tracking.table import DiceTable


class Applier:
    def __init__(
        self, roster: Roster, now: float, *, keep_rounds: bool, journal_bulk: bool
    ) -> None:
        self._roster, self._now = roster, now
        self._keep_rounds, self._journal_bulk = keep_rounds, journal_bulk
        self._outcome = Outcome()
        self._queue = Queue(self._outcome, keep_rounds=keep_rounds)
        self._refusals = Refusals(self._outcome)
        self._numbers = Deduplicator(roster, self._outcome, self._refusals, self._admit_numbered)
        self._refused_numbers: list[Span] = []

    def run(self, commands: Iterable[Command | Bulk]) -> Outcome:
        for place, command in enumerate(commands):
            self._refusals.command = place
            if isinstance(command, Throws):
                if command.seq is None:
                    self._admit(command)
                else:
                    self._numbers.take(command, self._now)
            elif isinstance(command, Reset):
                self._reset_once(command)
            elif isinstance(command, Bulk):
                self._take_bulk(command)
            else:
                self._numbers.skip(command)
        self._queue.flush()
        self._numbers.finish()
        return self._outcome

    def _admit_numbered(self, throws: Throws) -> list[Span]:
        """Returns the numbers that were refused."""
        self._refused_numbers = []
        if not throws.bundle:
            self._admit(throws)
            return self._refused_numbers
        totals, seq = self._outcome.totals, throws.seq or 0
        counted, invalid = totals.throws, totals.invalid
        for each in throws.bundle:
            each.source, each.arrived = throws.source, throws.arrived
            self._admit(each)
        # Its throws have one number, which is used up if any of them has counted.
        return [(seq, seq + 1)] if totals.throws == counted and totals.invalid > invalid else []

    def _admit(self, throws: Throws) -> None:
        die = self._roster.dice.get(throws.die)
        try:
            if throws.fault:
                raise InputError(throws.fault)
            table = self._roster.table_for(die, throws.model)
            if die and table.model.repeat and self._roster.successor(table) is not table:
                return self._admit_across_an_edit(throws, die, table)
            if _is_empty(throws, table.model):  # Nothing was thrown, so no round begins.
                (die or self._roster.enrol(throws.die, table)).time = self._now
                return self._outcome.changed.setdefault(throws.die)
        except InputError as error:
            return self._refuse(throws, str(error), throws.size)
        return self._translate(throws, table)

    def _admit_across_an_edit(self, throws: Throws, die: Die, table: DiceTable) -> None:
        """An edited model takes over at the next lot, so go a throw at a time until that starts."""
        edited = self._roster.successor(table)
        for done in range(throws.size):
            self._queue.flush()
            if not table.is_open(die.row):
                if done or not _is_empty(throws, edited.model):
                    self._roster.restart(throws.die, edited, table.round(die.row) + 1)
                    self._outcome.changed[throws.die] = None
                    self._admit(throws.part(done, throws.size))
                return
            try:
                if _is_empty(throws, table.model):
                    return
            except InputError:
                # Every later message may be like this one, and then the lot would never end.
                if not _is_empty(throws, edited.model):
                    self._reset(Reset(throws.die))
                    self._translate(throws, edited)
                return
            self._translate(throws.part(done, done + 1), table)

    def _translate(self, throws: Throws, table: DiceTable) -> None:
        """Queue the faces and the rest as symbols. Good throws around a bad one still count."""
        model, faces = table.model, throws.faces
        try:
            stretches = [(0, model.symbols(faces, throws.arm))]
        except InputError:
            stretches = list(self._good_stretches(throws, model))
        for offset, symbols in stretches:
            if symbols and self._enqueue(throws, table, offset, Thrown(symbols)):
                self._outcome.totals.throws += len(symbols)
        try:
            if throws.evidence is not None:
                parts = model.rule.sample.evidence.find(throws.evidence)
                self._enqueue(throws, table, len(faces), Read(parts))
            elif throws.counts is not None:
                counts = model.tally(throws.counts, throws.arm)
                if self._enqueue(throws, table, 0, Tallied(counts)):
                    self._outcome.totals.throws += sum(counts)
        except InputError as error:
            self._refuse(throws, str(error), 1, offset=len(faces))

    def _good_stretches(self, throws: Throws, model: Model) -> Iterator[tuple[int, list[int]]]:
        start, symbols = 0, list[int]()
        for offset, face in enumerate(throws.faces):
            try:
                symbols += model.symbols([face], throws.arm)
            except InputError as error:
                self._refuse(throws, str(error), 1, offset)
                yield start, symbols
                start, symbols = offset + 1, []
        yield start, symbols

    def _enqueue(self, throws: Throws, table: DiceTable, offset: int, what: Observed) -> bool:
        name = throws.die
        die = self._roster.dice.get(name)
        if die is None or not die.begun:
            try:
                die = self._roster.begin(name, table)
            except InputError as error:
                self._refuse(
                    throws, str(error), len(what.symbols) if isinstance(what, Thrown) else 1, offset
                )
                return False
        die.time, self._outcome.changed[name] = self._now, None
        time = (throws.arrived or self._now) if throws.time is None else throws.time
        seq = throws.seq and throws.seq + offset
        entry = Entry(name, 0, table.model.digest, what, time, throws.source, seq)
        if isinstance(what, Thrown):
            self._queue.add(table, die.row, entry, what.symbols, throws.time)
            return True
        sample, die.only_thrown = table.model.rule.sample, False
        counts = (
            np.array(what.counts) if isinstance(what, Tallied) else sample.counts_of(what.parts)
        )
        self._queue.add_block(table, die.row, entry, counts, throws.time)
        return True

    def _take_bulk(self, bulk: Bulk) -> None:
        try:
            names, parts = parts_of(bulk, self._roster)
        except InputError as error:
            self._outcome.refusals.append(Refusal(self._refusals.command, str(error)))
            return
        self._queue.add_bulk(parts, journalled=self._journal_bulk)
        self._outcome.changed |= dict.fromkeys(names)
        self._outcome.totals.throws += len(bulk.faces)

    def _refuse(self, throws: Throws, reason: str, count: int, offset: int = 0) -> None:
        self._refusals.refuse(throws, reason, count)
        if throws.seq is not None:
            self._refused_numbers.append((throws.seq + offset, throws.seq + offset + count))

    def _reset_once(self, reset: Reset) -> None:
        key = reset.die, reset.transaction or ""
        if (reply := self._roster.replies.get(key)) is None:
            reply = msgspec.json.encode(self._reset(reset))
            if reset.transaction:
                self._roster.replies[key] = self._outcome.transactions[key] = reply
        self._outcome.resets[self._refusals.command] = reply

    def _reset(self, reset: Reset) -> ResetReply | Refused | None:
        outcome, name = self._outcome, reset.die
        die = self._roster.dice.get(name)
        if reset.if_idle_since is not None and (die is None or die.time > reset.if_idle_since):
            return None
        self._queue.flush()
        outcome.events.append(Cleared(name))  # Even with no die: other state may have left one.
        if die is None:
            reason = f"there is no die {shown(name)}."
            outcome.refusals.append(Refusal(self._refusals.command, reason))
            return Refused(error=reason)
        number = die.table.round(die.row)
        ended = Ended(reset.forget, die.table.epilogue(die.row))
        entry = Entry(name, number, die.table.model.digest, ended, self._now)
        outcome.taken.append(entry)
        outcome.journal.append(entry)
        if self._keep_rounds:
            outcome.finished += die.table.detailed_reports([die.row])
        if reset.forget:
            self._roster.remove(name)
            self._numbers.forget(name)
            outcome.changed.pop(name, None)
            outcome.removed.add(name)
            return ResetReply(die=name, forgotten=True)
        self._roster.restart(name, self._roster.successor(die.table), number + 1)
        die.time, outcome.changed[name] = self._now, None
        return ResetReply(die=name, forgotten=False, round=number + 1)


def _is_empty(throws: Throws, model: Model) -> bool:
    """Whether it is a block of zeros. Raises InputError if its arm or its counts do not suit."""
    if throws.arm is not None or model.arms:
        model.first_symbol(throws.arm)
    return throws.counts is not None and not any(model.tally(throws.counts, throws.arm))
