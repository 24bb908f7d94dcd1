"""One batch of commands: drop duplicates, refuse what is wrong, and apply the rest in order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command, Reset, Throws
from deciban.protocol.reports import Progress, Receipt, Report, capped
from deciban.tracking import numbering
from deciban.tracking.outcome import Cleared, Entry, Outcome, Refusal
from deciban.tracking.queues import Queues
from deciban.tracking.reporting import decision_of, rounded
from deciban.tracking.roster import Die, Roster
from deciban.tracking.sources import Sources
from deciban.tracking.table import DiceTable

MAX_REFUSALS = 1_000
"""Further refusals in a batch are only counted."""


class Applier:
    def __init__(
        self,
        roster: Roster,
        now: float,
        finished: list[Report] | None,
        answered: Mapping[tuple[str, str], bytes],
    ) -> None:
        self._answered = answered
        self._roster, self._now, self._finished = roster, now, finished
        self._outcome = Outcome()
        self._queues = Queues(self._outcome, finished)
        self._command = 0
        self._sources = Sources(roster)
        self._heard: defaultdict[str, dict[str, numbering.Seen]] = defaultdict(dict)
        self._errors: dict[tuple[str | None, str], str] = {}

    def run(self, commands: Iterable[Command]) -> Outcome:
        for self._command, command in enumerate(commands):
            if isinstance(command, Reset):
                self._reset_once(command)
            elif command.seq is None:
                self._admit(command, command.faces, command.evidence, None)
            else:
                self._admit_numbered(command, command.source or "", command.seq)
        self._queues.flush()
        self._write_receipts()
        self._outcome.apart = self._sources.save()
        self._outcome.totals.missing = capped(self._outcome.totals.missing)
        return self._outcome

    def _admit_numbered(self, throws: Throws, source: str, seq: int) -> None:
        totals, faces = self._outcome.totals, throws.faces
        size = len(faces) + (throws.evidence is not None)
        name, roster = throws.die, self._roster
        try:
            die = roster.dice.get(name) or roster.enrol(name, roster.default)
            seen = self._heard[source][name] = self._sources.seen(name, die, source)
        except InputError as error:
            self._heard[source][name] = numbering.Seen([0, seq + size], refused=size)
            return self._refuse(throws, str(error), size)
        highest = seen.highest
        if throws.settled:
            seen.claim(1, throws.settled + 1)
        fresh = seen.claim(seq, seq + size)
        if seq <= numbering.OPENING and (clash := seen.contradicts(seq, faces)):
            reason = (
                f"throw {clash} of source {shown(source)} had another face before, and is dropped "
                "as a duplicate. A sender that starts again from 1 needs a new `source`."
            )
            self._refuse(throws, reason, 0)
        if lost := seen.give_up():
            reason = (
                f"source {shown(source)} is past the limit of {numbering.MAX_GAPS} gaps; "
                f"throws {lost[0]} to {lost[1]} are given up as missing."
            )
            self._refuse(throws, reason, 0)
        if throws.check and seq + size > seen.checked:
            seen.checked, seen.check = seq + size - 1, throws.check
        die.time = self._now
        self._outcome.changed[name] = None

        new, invalid = 0, totals.invalid
        for start, stop in fresh:
            new += stop - start
            evidence = throws.evidence if stop == seq + size else None
            self._admit(throws, faces[start - seq : stop - seq], evidence, start)
        seen.refused += totals.invalid - invalid
        totals.duplicates += size - new
        totals.missing += seen.highest - highest - new
        return None

    def _admit(
        self,
        throws: Throws,
        faces: list[object],
        evidence: dict[str, object] | None,
        seq: int | None,
    ) -> None:
        die = self._roster.dice.get(throws.die)
        try:
            if throws.fault:
                raise InputError(throws.fault)
            table = self._roster.table_for(die, throws.model)
        except InputError as error:
            return self._refuse(throws, str(error), len(faces) + (evidence is not None))
        if die and table.model.repeat and self._roster.successor(table) is not table:
            return self._admit_across_edit(throws, die, faces, evidence, seq)
        return self._translate(throws, table, faces, evidence, seq)

    def _admit_across_edit(
        self,
        throws: Throws,
        die: Die,
        faces: list[object],
        evidence: dict[str, object] | None,
        seq: int | None,
    ) -> None:
        """An edited model takes over at the next lot, so go a throw at a time until that starts."""
        old, new = die.table, self._roster.successor(die.table)
        for done in range(len(faces) + (evidence is not None)):
            self._queues.flush()
            if not old.is_open(die.row):
                self._roster.restart(throws.die, new, old.round(die.row) + 1)
                self._outcome.changed[throws.die] = None
                return self._translate(throws, new, faces[done:], evidence, seq and seq + done)
            last = evidence if done == len(faces) else None
            self._translate(throws, old, faces[done : done + 1], last, seq and seq + done)
        return None

    def _translate(
        self,
        throws: Throws,
        table: DiceTable,
        faces: list[object],
        evidence: dict[str, object] | None,
        seq: int | None,
    ) -> None:
        """Queue the faces and the reading as symbols. Good throws around a bad one still count."""
        try:
            stretches = [(0, table.model.symbols(faces))]
        except InputError:
            stretches = list(self._good_stretches(throws, table, faces))
        for offset, symbols in stretches:
            if symbols and self._enqueue(throws, table, symbols, seq and seq + offset):
                self._outcome.totals.throws += len(symbols)
        if evidence is not None:
            try:
                symbols = table.model.reading_symbols(evidence)
            except InputError as error:
                self._refuse(throws, str(error), 1)
            else:
                self._enqueue(throws, table, symbols, seq and seq + len(faces))

    def _good_stretches(
        self, throws: Throws, table: DiceTable, faces: list[object]
    ) -> Iterator[tuple[int, list[int]]]:
        start, symbols = 0, list[int]()
        for offset, face in enumerate(faces):
            try:
                symbols.append(table.model.symbol(face))
            except InputError as error:
                self._refuse(throws, str(error), 1)
                yield start, symbols
                start, symbols = offset + 1, []
        yield start, symbols

    def _enqueue(
        self, throws: Throws, table: DiceTable, symbols: list[int], seq: int | None
    ) -> bool:
        name = throws.die
        die = self._roster.dice.get(name)
        if die is None or not die.begun:
            try:
                die = self._roster.begin(name, die, table)
            except InputError as error:
                self._refuse(throws, str(error), len(symbols))
                return False
        die.time = self._now
        time = self._now if throws.time is None else throws.time
        entry = Entry(name, 0, table.model.digest, symbols, time, throws.source, seq)
        self._queues.add(table, die.row, entry)
        self._outcome.changed[name] = None
        return True

    def _refuse(self, throws: Throws, reason: str, count: int) -> None:
        self._outcome.totals.invalid += count
        self._errors.setdefault((throws.source, throws.die), reason)
        if len(self._outcome.refusals) < MAX_REFUSALS:
            self._outcome.refusals.append(
                Refusal(self._command, f"die {shown(throws.die)}: {reason}")
            )

    def _reset_once(self, reset: Reset) -> None:
        key, kept = (reset.die, reset.transaction or ""), self._outcome.transactions
        reply = self._answered.get(key) or kept.get(key)
        if reply is None:
            reply = msgspec.json.encode(self._reset(reset))
            if reset.transaction:
                kept[key] = reply
        self._outcome.resets[self._command] = reply

    def _reset(self, reset: Reset) -> dict[str, object]:
        outcome, name = self._outcome, reset.die
        die = self._roster.dice.get(name)
        if reset.if_idle_since is not None and (die is None or die.time > reset.if_idle_since):
            return {}
        if die is None:
            reason = f"there is no die {shown(name)}."
            outcome.events.append(Cleared(name))  # Other state may have left a decision of it.
            outcome.refusals.append(Refusal(self._command, reason))
            return {"error": reason}
        self._queues.flush()
        number = die.table.round(die.row)
        outcome.journal.append(
            Entry(name, number, die.table.model.digest, [], self._now, forget=reset.forget)
        )
        outcome.events.append(Cleared(name))
        if self._finished is not None:
            self._finished += die.table.reports([die.row], detailed=True)
        if reset.forget:
            self._roster.remove(name)
            self._sources.forget(name)
            outcome.changed.pop(name, None)
            outcome.removed.add(name)
            return {"die": name, "forgotten": True}
        self._roster.restart(name, self._roster.successor(die.table), number + 1)
        die.time = self._now
        outcome.changed[name] = None
        return {"die": name, "forgotten": False, "round": number + 1}

    def _write_receipts(self) -> None:
        known = self._roster.dice
        names = {name for dice in self._heard.values() for name in dice if name in known}
        standing = {}
        for table, rows in self._roster.by_table(names):
            state = table.records.take(rows)
            log_odds = rounded(table.model.rule.standing(state).log_odds)
            for row, outcome, odds in zip(rows, state["outcome"].tolist(), log_odds, strict=True):
                standing[table.names[row]] = decision_of(outcome), odds
        for source, dice in self._heard.items():
            receipt = self._outcome.receipts[source] = Receipt({})
            for name, seen in dice.items():
                decision, odds = standing.get(name, ("open", 0.0))
                error = self._errors.get((source, name))
                receipt.dice[name] = Progress(seen.through, decision, odds, error, seen.refused)
