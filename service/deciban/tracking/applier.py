"""One batch of commands: drop duplicates, refuse what is wrong, and apply the rest in order."""

from collections.abc import Iterable
from typing import assert_never

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.protocol.commands import (
    Action,
    Block,
    Bulk,
    Bundle,
    Command,
    Faces,
    Observation,
    Reset,
    Restore,
    Resume,
    Rewind,
    RunningTotals,
    Skip,
    Tallied,
    Values,
    Wrong,
    mark_of,
)
from deciban.tracking import retraction
from deciban.tracking.bulk import parts_of
from deciban.tracking.counts import Intake, block_in, is_periodic, rise_of
from deciban.tracking.deduplication import Deduplicator
from deciban.tracking.journal import (
    Entry,
    Observed,
    Read,
    Thrown,
    check_takes_values,
    translated,
)
from deciban.tracking.outcome import Outcome, Refusal
from deciban.tracking.queue import Queue
from deciban.tracking.ranges import Span
from deciban.tracking.revisions import is_from_before, is_pulled_again
from deciban.tracking.roster import Die, Roster
from deciban.tracking.rounds import Rounds
from deciban.tracking.table import DiceTable
from deciban.words import listed

UNKNOWN = "The other faces count, and these are in the report's `unknown`."
REFUSALS = 10
"""So many raise an alert. Each throw or block that counts makes up for half of one."""


class Applier:
    def __init__(self, roster: Roster, now: float, keep_rounds: bool, journal_bulk: bool) -> None:
        self._roster, self._now = roster, now
        self._journal_bulk = journal_bulk
        self._outcome = Outcome()
        self._queue = Queue(self._outcome, keep_rounds)
        self._rounds = Rounds(roster, self._outcome, self._queue, now, keep_rounds)
        self._numbers: Deduplicator | None = None
        self._refused_numbers: list[Span] = []

    def run(self, commands: Iterable[Command | Bulk]) -> Outcome:
        for command in commands:
            if not isinstance(command, Command):
                self._take_bulk(command)
            elif command.seq is None:
                self._carry_out(command)
            else:
                self._deduplicator().take(command, self._now)
            self._outcome.commands += 1
        self._queue.flush()
        if self._numbers:
            self._numbers.finish()
        return self._outcome

    def _deduplicator(self) -> Deduplicator:
        if self._numbers is None:
            self._numbers = Deduplicator(self._roster, self._outcome, self._carry_out_numbered)
        return self._numbers

    def _carry_out(self, command: Command) -> None:
        what = command.what
        try:
            if isinstance(what, Observation):
                self._observe(command)
            elif isinstance(what, Bundle):
                self._unbundle(command, what)
            elif isinstance(what, Wrong):
                raise InputError(what.reason)
            elif isinstance(what, Action):
                self._act(command.die, what)
            elif isinstance(what, Tallied):
                self._retrace(command, what)
            elif isinstance(what, Rewind):
                self._queue.flush()
                if what.throws:
                    retraction.rewind(self._roster.dice[command.die], what.throws)
            elif isinstance(what, Resume):
                self._rounds.resume(command.die, what)
            elif isinstance(what, Restore):
                self._rounds.restore(command.die, what)
            elif not isinstance(what, Skip):  # That concerns only the numbering.
                assert_never(what)
        except InputError as error:
            self._refuse(command, error)

    def _act(self, name: str, action: Action) -> None:
        was_known = name in self._roster.dice
        self._rounds.act_once(name, action)
        if was_known and name not in self._roster.dice:
            self._deduplicator().forget(name)

    def _carry_out_numbered(self, command: Command) -> list[Span]:
        """Returns the numbers that were refused."""
        self._refused_numbers = []
        self._carry_out(command)
        return self._refused_numbers

    def _refuse(self, command: Command, error: InputError) -> None:
        self._outcome.refuse(command, str(error))
        if command.seq is not None:
            self._refused_numbers.append((command.seq, command.seq + command.size))
        if die := self._roster.dice.get(command.die):
            self._queue.flush()
            extras, self._outcome.changed[command.die] = die.table.extras_of(die.row), None
            extras.senders.refusals = min(extras.senders.refusals + 1, REFUSALS)
            if extras.senders.refusals == REFUSALS and not extras.has_raised("refused"):
                findings = {"kind": "refused", "message": f"its input keeps being refused: {error}"}
                self._outcome.count(die.table.raise_alert(die.row, findings))

    def _observe(self, command: Command) -> None:
        die = self._roster.dice.get(command.die)
        table = self._roster.table_for(die, command.model)
        if die and table.model.repeat and self._roster.successor(table) is not table:
            self._observe_across_an_edit(command, die)
        else:
            self._take(command, table, die)

    def _take(self, command: Command, table: DiceTable, die: Die | None) -> None:
        if not isinstance(command.what, Faces) and isinstance(command.what, Block):
            self._take_counts(command, table)
            return
        try:
            observed = translated(command, table.model)
        except InputError:
            table.model.first_symbol(command.arm)  # A wrong arm spoils them all.
            if isinstance(command.what, Values) and not table.model.takes_numbers:
                check_takes_values(table.model, command.what.exposure)
            if not isinstance(command.what, Faces) or command.size == 1:
                raise
            self._take_around_wrong_faces(command, command.what, table)
            return
        name = command.die
        if observed is None:  # Nothing was thrown, so no round begins.
            die = die or self._roster.enrol(name, table)
        else:
            die = die if die and die.begun else self._roster.begin(name, table)
            self._enqueue(command, observed, die)
        die.time, self._outcome.changed[name] = self._now, None

    def _take_around_wrong_faces(self, command: Command, what: Faces, table: DiceTable) -> None:
        start, stretches = 0, []
        for place, face in enumerate(what.faces):
            try:
                table.model.symbol(face)
            except InputError as error:
                self._refuse(command.part(place, place + 1), error)
                stretches.append(command.part(start, place))
                start = place + 1
        for stretch in (*stretches, command.part(start, command.size)):
            if stretch.size:
                self._carry_out(stretch)

    def _enqueue(self, command: Command, observed: Thrown | Read, die: Die) -> None:
        table, entry = die.table, self._entry(command, die, observed)
        if not isinstance(observed, Thrown):
            die.tail = die.base = None
            die.only_thrown, counts = False, table.model.rule.sample.counts_of(observed.parts)
            self._queue.add_reading(table, die.row, entry, counts, command.time)
            return
        if table.extras and (extras := table.extras.get(die.row)):
            extras.senders.forgive(len(observed.symbols))
            if self._sets_aside(command, die, len(observed.symbols)):
                return
        self._outcome.totals.throws += len(observed.symbols)
        if command.time is None or not self._is_behind(die, observed.symbols[0], command.time):
            if command.seq or die.tail is not None or self._roster.keeps_all_tails:
                mark = command.seq and mark_of(command.source or "", command.seq)
                retraction.remember(die, observed, mark, self._queue)
            self._queue.add(table, die.row, entry, observed, command.time)
            return
        die.tail = die.base = None
        self._outcome.taken.append(entry)
        faces = len(table.model.faces)
        arm, counts = observed.symbols[0] // faces, np.bincount(np.mod(observed.symbols, faces))
        for pair, own in table.comparisons_of(arm):
            block = Tallied([0] * 2 * faces, True, cumulative=own.extras_of(die.row).cumulative)
            block.pair, first = pair, faces * bool(arm)
            block.counts[first : first + len(counts)] = counts.tolist()
            self._queue.add_block(table, die.row, entry, block, command.time)

    def _is_behind(self, die: Die, symbol: int, time: float) -> bool:
        """Whether single throws of one arm are over a period behind those to be compared with."""
        model = die.table.model
        if not (model.arms and model.period):
            return False
        senders, arm = die.senders, symbol // len(model.faces)
        senders.times[arm], senders.heard[arm] = time, self._now
        newest = senders.times.get(0, time) if arm else max(senders.times.values())
        return time < newest - model.period

    def _sets_aside(self, command: Command, die: Die, throws: int) -> bool:
        senders = die.senders
        if senders.start is None or not is_from_before(senders, command, die.table.model):
            return False
        senders.start.set_aside += throws
        return True

    def _take_counts(self, command: Command, table: DiceTable) -> None:
        name, model, rise = command.die, table.model, None
        sent = block_in(command, model)
        die = self._roster.dice.get(name) or self._roster.enrol(name, table)
        die.time, self._outcome.changed[name] = self._now, None
        self._queue.flush()
        if command.pulled and is_pulled_again(die.senders, command):
            return
        if isinstance(command.what, RunningTotals):
            highest = self._deduplicator().highest(command) if command.seq else 0
            if not (rise := rise_of(die.senders, command, model, highest)):
                self._outcome.totals.duplicates += 1
                return
            sent = block_in(command, model, rise)
        if not (any(sent.counts) or sent.unknown or is_periodic(command, model)):
            return  # Nothing was thrown, so no round begins.

        die, arm = self._roster.begin(name, table), model.place_of(command.arm)
        if self._sets_aside(command, die, sum(sent.counts)):
            return
        if any(sent.counts) and command.time is not None:
            die.senders.heard[arm] = command.pulled.latest if command.pulled else self._now
        entry, die.tail, die.base = self._entry(command, die, sent), None, None
        self._outcome.totals.throws += sum(sent.counts)
        if any(sent.counts) or sent.unknown:
            self._outcome.taken.append(entry)
        if sent.unknown:
            lacking = f"{model.name} has no face {listed(map(shown, sent.unknown))}"
            self._outcome.complain(command, f"{lacking}. {UNKNOWN}", 0)
        die.senders.forgive(1)
        for pair, own in table.comparisons_of(arm):
            Intake(table, die.row, self._queue, entry, pair, own).take(command, sent, rise)

    def _entry(self, command: Command, die: Die, what: Observed) -> Entry:
        time = (command.arrived or self._now) if command.time is None else command.time
        digest = die.table.model.digest
        return Entry(command.die, 0, digest, what, time, command.source, command.seq)

    def _observe_across_an_edit(self, command: Command, die: Die) -> None:
        """An edited model takes over at the next lot, so go a throw at a time until that starts."""
        table, edited = die.table, self._roster.successor(die.table)
        for done in range(command.size):
            self._queue.flush()
            if not table.is_open(die.row):
                if done or not _is_empty(command, edited.model):
                    self._roster.repeat_in(command.die, edited)
                    self._outcome.changed[command.die] = None
                    self._carry_out(command.part(done, command.size))
                return
            try:
                if _is_empty(command, table.model):
                    return
            except InputError:
                # Every later message may be like this one, and then the lot would never end.
                if not _is_empty(command, edited.model):
                    self._rounds.reset(command.die, Reset())
                    self._carry_out(command)
                return
            one = command.part(done, done + 1)
            try:
                self._take(one, table, die)
            except InputError as error:
                self._refuse(one, error)

    def _unbundle(self, command: Command, bundle: Bundle) -> None:
        """Its one number is used up if any of its throws has counted."""
        totals = self._outcome.totals
        counted, invalid = totals.throws, totals.invalid
        for each in bundle.parts:
            each.source, each.arrived = command.source, command.arrived
            self._carry_out(each)
        if command.seq and totals.throws == counted and totals.invalid > invalid:
            self._refused_numbers.append((command.seq, command.seq + 1))

    def _take_bulk(self, bulk: Bulk) -> None:
        try:
            names, parts = parts_of(bulk, self._roster)
        except InputError as error:
            self._outcome.refusals.append(Refusal(self._outcome.commands, str(error)))
            return
        self._queue.add_bulk(parts, journalled=self._journal_bulk)
        self._outcome.changed |= dict.fromkeys(names)
        self._outcome.totals.throws += len(bulk.faces)

    def _retrace(self, command: Command, block: Tallied) -> None:
        die = self._roster.dice[command.die]
        die.tail = die.base = None
        self._outcome.totals.throws += sum(block.counts)
        self._queue.add_block(die.table, die.row, self._entry(command, die, block), block, None)


def _is_empty(command: Command, model: Model) -> bool:
    """Whether it is a block of zeros. Raises InputError if its arm or its counts do not suit."""
    model.first_symbol(command.arm)
    if not isinstance(command.what, Block):
        return False
    if (block := block_in(command, model)).unknown:
        model.tally(block.unknown, command.arm)
    return not (isinstance(command.what, RunningTotals) or any(block.counts))
