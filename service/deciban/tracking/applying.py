"""One batch of commands: drop duplicates, refuse what is wrong, and apply the rest in order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.rules.base import code_of
from deciban.protocol.commands import Bulk, Command, Reset, Throws
from deciban.protocol.events import Cleared
from deciban.protocol.messages import Refused, ResetReply
from deciban.protocol.receipts import Progress, Receipt, capped
from deciban.tracking.bulk import parts_of
from deciban.tracking.numbering import Seen
from deciban.tracking.outcome import MAX_REFUSALS, Entry, Outcome, Refusal
from deciban.tracking.queueing import Queues
from deciban.tracking.roster import Roster
from deciban.tracking.sources import Sources
from deciban.tracking.standings import standings_of
from deciban.tracking.table import DiceTable


class Applier:
    def __init__(
        self, roster: Roster, now: float, *, keep_rounds: bool, journal_bulk: bool
    ) -> None:
        self._roster, self._now = roster, now
        self._keep_rounds, self._journal_bulk = keep_rounds, journal_bulk
        self._outcome = Outcome()
        self._queues = Queues(self._outcome, keep_rounds=keep_rounds)
        self._sources = Sources(roster)
        self._command = 0
        self._heard: defaultdict[str, dict[str, Seen]] = defaultdict(dict)
        self._errors: dict[tuple[str | None, str], str] = {}

    def run(self, commands: Iterable[Command | Bulk]) -> Outcome:
        for place, command in enumerate(commands):
            self._command = place
            if isinstance(command, Reset):
                self._reset_once(command)
            elif isinstance(command, Bulk):
                self._take_bulk(command)
            elif command.seq is None:
                self._admit(command)
            else:
                self._admit_numbered(command, command.source or "", command.seq)
        self._queues.flush()
        self._write_receipts()
        self._outcome.apart = self._sources.save()
        self._outcome.totals.missing = capped(self._outcome.totals.missing)
        return self._outcome

    def _admit_numbered(self, throws: Throws, source: str, seq: int) -> None:
        name, size, roster, totals = throws.die, throws.size, self._roster, self._outcome.totals
        try:
            if (die := roster.dice.get(name)) is None:  # Even a wrong model uses up its numbers.
                model = None if roster.catalogue.default else throws.model
                die = roster.enrol(name, roster.table_for(None, model))
            seen = self._heard[source][name] = self._sources.seen(name, die, source)
        except InputError as error:
            self._heard[source][name] = Seen([0, seq + size], refused=size)
            return self._refuse(throws, throws.fault or str(error), size)
        die.time, self._outcome.changed[name] = self._now, None
        highest = seen.highest
        fresh, complaints = seen.take(throws, seq, size)
        for complaint in complaints:
            self._refuse(throws, complaint, 0, size - sum(stop - start for start, stop in fresh))
        new, invalid = 0, totals.invalid
        for start, stop in fresh:
            new += stop - start
            part = throws if stop - start == size else throws.part(start - seq, stop - seq)
            if origin := part.origin:  # The worker may have had it from its first sender.
                first = msgspec.structs.replace(part, origin=None, settled=0, check=None)
                first.source, first.seq = origin
                self._admit_numbered(first, *origin)
            else:
                self._admit(part)
        seen.refused += totals.invalid - invalid
        totals.duplicates += size - new
        totals.missing += seen.highest - highest - new
        return None

    def _admit(self, throws: Throws) -> None:
        if throws.bundle:
            for each in throws.bundle:
                each.source, each.arrived = throws.source, throws.arrived
                self._admit(each)
            return None
        die = self._roster.dice.get(throws.die)
        try:
            if throws.fault:
                raise InputError(throws.fault)
            table = self._roster.table_for(die, throws.model)
            if throws.arm is not None or table.model.rule.arms:
                table.model.first_symbol(throws.arm)
            if throws.counts is not None and not any(table.model.tally(throws.counts, throws.arm)):
                # Nothing was thrown, so no round begins.
                (die or self._roster.enrol(throws.die, table)).time = self._now
                return self._outcome.changed.setdefault(throws.die)
        except InputError as error:
            return self._refuse(throws, str(error), throws.size)
        if die and table.model.repeat and (edited := self._roster.successor(table)) is not table:
            # An edited model takes over at the next lot, so go a throw at a time until that starts.
            for done in range(throws.size):
                self._queues.flush()
                if not table.is_open(die.row):
                    self._roster.restart(throws.die, edited, table.round(die.row) + 1)
                    self._outcome.changed[throws.die] = None
                    return self._translate(throws.part(done, throws.size), edited)
                self._translate(throws.part(done, done + 1), table)
            return None
        return self._translate(throws, table)

    def _translate(self, throws: Throws, table: DiceTable) -> None:
        """Queue the faces and the rest as symbols. Good throws around a bad one still count."""
        model, faces = table.model, throws.faces
        try:
            stretches = [(0, model.symbols(faces, throws.arm))]
        except InputError:
            stretches = list(self._good_stretches(throws, model))
        for offset, symbols in stretches:
            if symbols and self._enqueue(throws, table, offset, symbols):
                self._outcome.totals.throws += len(symbols)
        try:
            if throws.evidence is not None:
                self._enqueue(
                    throws, table, len(faces), model.rule.reading_symbols(throws.evidence)
                )
            elif throws.counts is not None:
                counts = model.tally(throws.counts, throws.arm)
                self._outcome.totals.throws += sum(counts) * self._enqueue(
                    throws, table, 0, [], counts
                )
        except InputError as error:
            self._refuse(throws, str(error), 1)

    def _good_stretches(self, throws: Throws, model: Model) -> Iterator[tuple[int, list[int]]]:
        start, symbols = 0, list[int]()
        for offset, face in enumerate(throws.faces):
            try:
                symbols += model.symbols([face], throws.arm)
            except InputError as error:
                self._refuse(throws, str(error), 1)
                yield start, symbols
                start, symbols = offset + 1, []
        yield start, symbols

    def _enqueue(
        self,
        throws: Throws,
        table: DiceTable,
        offset: int,
        symbols: list[int],
        counts: list[int] | None = None,
    ) -> bool:
        name = throws.die
        die = self._roster.dice.get(name)
        if die is None or not die.begun:
            try:
                die = self._roster.begin(name, table)
            except InputError as error:
                self._refuse(throws, str(error), len(symbols) or 1)
                return False
        die.time, self._outcome.changed[name] = self._now, None
        time = (throws.arrived or self._now) if throws.time is None else throws.time
        seq = throws.seq and throws.seq + offset
        entry = Entry(name, 0, table.model.digest, symbols, time, throws.source, seq, False, counts)
        if counts is None:
            self._queues.add(table, die.row, entry, throws.time)
        else:
            die.only_thrown = False
            self._queues.add_counts(table, die.row, entry, throws.time)
        return True

    def _take_bulk(self, bulk: Bulk) -> None:
        try:
            names, parts = parts_of(bulk, self._roster)
        except InputError as error:
            self._outcome.refusals.append(Refusal(self._command, str(error)))
            return
        self._queues.add_bulk(parts, journalled=self._journal_bulk)
        self._outcome.changed |= dict.fromkeys(names)
        self._outcome.totals.throws += len(bulk.faces)

    def _refuse(self, throws: Throws, reason: str, count: int, dropped: int = 0) -> None:
        self._outcome.totals.invalid += count
        self._errors.setdefault((throws.source, throws.die), reason)
        refusals, count = self._outcome.refusals, count + dropped
        if len(refusals) < MAX_REFUSALS or refusals[-1].command != self._command:
            refusals.append(Refusal(self._command, f"die {shown(throws.die)}: {reason}", count))
        else:
            refusals[-1] = refusals[-1]._replace(throws=refusals[-1].throws + count)

    def _reset_once(self, reset: Reset) -> None:
        key = reset.die, reset.transaction or ""
        if (reply := self._roster.replies.get(key)) is None:
            reply = msgspec.json.encode(self._reset(reset))
            if reset.transaction:
                self._roster.replies[key] = self._outcome.transactions[key] = reply
        self._outcome.resets[self._command] = reply

    def _reset(self, reset: Reset) -> ResetReply | Refused | None:
        outcome, name = self._outcome, reset.die
        die = self._roster.dice.get(name)
        if reset.if_idle_since is not None and (die is None or die.time > reset.if_idle_since):
            return None
        self._queues.flush()
        outcome.events.append(Cleared(name))  # Even with no die: other state may have left one.
        if die is None:
            outcome.refusals.append(Refusal(self._command, f"there is no die {shown(name)}."))
            return Refused(error=outcome.refusals[-1].reason)
        number = die.table.round(die.row)
        entry = Entry(name, number, die.table.model.digest, [], self._now, forget=reset.forget)
        entry.epilogue = die.table.epilogue(die.row)
        outcome.taken.append(entry)
        outcome.journal.append(entry)
        if self._keep_rounds:
            outcome.finished += die.table.reports([die.row], detailed=True)
        if reset.forget:
            self._roster.remove(name)
            self._sources.forget(name)
            outcome.changed.pop(name, None)
            outcome.removed.add(name)
            return ResetReply(die=name, forgotten=True)
        self._roster.restart(name, self._roster.successor(die.table), number + 1)
        die.time, outcome.changed[name] = self._now, None
        return ResetReply(die=name, forgotten=False, round=number + 1)

    def _write_receipts(self) -> None:
        names = {
            name for dice in self._heard.values() for name in dice if name in self._roster.dice
        }
        standing = {
            name: (page.model.rule.decision(ending), log_odds, code_of(ending))
            for page in standings_of(self._roster, names)
            for name, log_odds, ending in page
        }
        for source, dice in self._heard.items():
            receipt = self._outcome.receipts[source] = Receipt({})
            for name, seen in dice.items():
                decision, odds, code = standing.get(name, ("open", 0.0, 0))
                error = self._errors.get((source, name))
                receipt.dice[name] = Progress(
                    seen.through, decision, odds, error, seen.refused, code
                )
