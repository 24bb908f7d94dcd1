"""Lets each numbered throw of a batch through once, and writes the senders' receipts."""

import contextlib
from collections import defaultdict
from collections.abc import Callable

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.driver import code_of
from deciban.protocol.commands import Command, Skip, Wrong
from deciban.protocol.messages import Progress, Receipt, capped
from deciban.tracking import ranges
from deciban.tracking.numbering import MAX_GAPS, Seen
from deciban.tracking.outcome import Outcome
from deciban.tracking.ranges import Span
from deciban.tracking.replays import Replayed
from deciban.tracking.roster import Die, Roster
from deciban.tracking.runs import STRETCH, Sorter, is_beyond_doubt
from deciban.tracking.sources import Sources
from deciban.tracking.standings import standings_of


class Deduplicator:
    """`admit` is given what is new, and returns the numbers of it that it has refused."""

    def __init__(
        self, roster: Roster, outcome: Outcome, admit: Callable[[Command], list[Span]]
    ) -> None:
        self._roster, self._outcome, self._totals = roster, outcome, outcome.totals
        self._admit, self._sources = admit, Sources(roster)
        self._heard: defaultdict[str, dict[str, Seen]] = defaultdict(dict)
        """By source and die: what gets a receipt."""

    def take(self, command: Command, now: float, file: str | None = None) -> list[Span]:
        """Returns the numbers that were refused. A `file` is the source that has passed it on."""
        source, seq = command.source or "", command.seq or 0
        if type(command.what) is Skip:
            self._skip(command.die, source, seq)
            return []
        try:
            die = self._roster.dice.get(command.die) or self._enrol(command)
            seen = self._seen(command.die, die, source, seq)
        except InputError as error:
            self._heard[source][command.die] = Seen([0, seq + command.size], refused=command.size)
            reason = command.what.reason if isinstance(command.what, Wrong) else str(error)
            self._outcome.refuse(command, reason)
            return [(seq, seq + command.size)]
        die.time = now
        if file is not None:
            return self._take_replayed(seen, die, command, now, file)
        if seen.goes_on_with(command):
            seen.carry_on(command, seq)
            return self._let_in(seen, command, now, is_retry=False)
        if is_beyond_doubt(seen, seq):
            return self._claim(seen, command, now)
        refused = []
        for message in Sorter(seen, command, has_aliases=self._has_aliases(die, command)).sort():
            if isinstance(message, Command):
                refused = self._claim(seen, message, now)
                self._outcome.reprieved += message.size if message is not command else 0
                continue
            self._totals.duplicates += message.numbers
            self._totals.losses += message.is_loss
            if message.complaint:
                self._outcome.complain(command, message.complaint, message.numbers)
        return refused

    def highest(self, command: Command) -> int:
        """Among the numbers of the present run of the source that has just been heard."""
        return self._heard[command.source or ""][command.die].highest

    def forget(self, name: str) -> None:
        self._sources.forget(name)
        self._roster.has_forgotten = True

    def finish(self) -> None:
        """Once the batch's throws have been judged."""
        self._write_receipts()
        self._outcome.apart = self._sources.save()
        self._totals.missing = capped(self._totals.missing)

    def _skip(self, name: str, source: str, seq: int) -> None:
        """What was filtered out brings no die into being, so then its number is not kept."""
        die = self._roster.dice.get(name)
        if die is None:
            self._roster.has_forgotten = True
            return
        with contextlib.suppress(InputError):  # A throw that counts will be told of the limit.
            self._totals.missing += self._seen(name, die, source, seq).pass_over(seq)

    def _enrol(self, command: Command) -> Die:
        """Even a throw that names a wrong model uses up its numbers."""
        model = None if self._roster.catalogue.default else command.model
        return self._roster.enrol(command.die, self._roster.table_for(None, model))

    def _seen(self, name: str, die: Die, source: str, seq: int) -> Seen:
        seen = self._heard[source][name] = self._sources.seen(name, die, source)
        self._outcome.changed[name] = None
        if self._roster.has_forgotten and not seen.highest:
            seen.excused = seq - 1
        return seen

    def _has_aliases(self, die: Die, command: Command) -> bool:
        try:
            return self._roster.table_for(die, command.model).model.faces.has_aliases
        except InputError:
            return True

    def _take_replayed(
        self, seen: Seen, die: Die, command: Command, now: float, file: str
    ) -> list[Span]:
        replayed = Replayed(seen, command, file, has_aliases=self._has_aliases(die, command))
        run, is_doubtful = replayed.place()
        self._totals.missing += replayed.missing
        if is_doubtful and not seen.doubts:
            seen.doubts, self._totals.losses = STRETCH, self._totals.losses + 1
            complaint = (
                f"replayed throws of source {shown(command.source)} may have counted as those of "
                "another of its runs, and are dropped."
            )
            self._outcome.complain(msgspec.structs.replace(command, source=file), complaint, 0)
        if run is None:
            self._totals.duplicates += command.size
            return []
        return self._claim(run, command, now)

    def _let_in(self, seen: Seen, command: Command, now: float, *, is_retry: bool) -> list[Span]:
        """Numbers that are refused stay free. A retry of them is not counted as refused again."""
        invalid = self._totals.invalid
        refused = self._admit(command) if command.origin is None else self._pass_on(command, now)
        if not is_retry:
            seen.refused += self._totals.invalid - invalid
        for start, stop in refused:
            seen.leave_unused(start, stop)
        return refused

    def _claim(self, seen: Seen, command: Command, now: float) -> list[Span]:
        seq, size, totals = command.seq or 0, command.size, self._totals
        claim, refused = seen.claim(command, seq), []
        if claim.given_up:
            start, stop = claim.given_up
            complaint = (
                f"source {shown(command.source)} is past the limit of {MAX_GAPS} gaps; "
                f"throws {start} to {stop - 1} are given up as missing."
            )
            self._outcome.complain(command, complaint, 0)
        for start, stop in claim.fresh:
            part = command if stop - start == size else command.part(start - seq, stop - seq)
            refused += self._let_in(seen, part, now, is_retry=(start, stop) in claim.reopened)
        totals.duplicates += size - ranges.size_of(claim.fresh)
        totals.missing += claim.missing
        return refused

    def _pass_on(self, command: Command, now: float) -> list[Span]:
        """Replayed throws also count once by the numbers that their first sender gave them."""
        source, seq = command.origin or ("", 0)
        if (source, seq) == (command.source, command.seq):
            return self._admit(command)
        original = msgspec.structs.replace(command, source=source, seq=seq, settled=0, check=None)
        shift = (command.seq or 0) - seq
        return [
            (start + shift, stop + shift)
            for start, stop in self.take(original, now, command.source)
        ]

    def _write_receipts(self) -> None:
        names = {
            name for dice in self._heard.values() for name in dice if name in self._roster.dice
        }
        standing = {
            name: (page.model.verdicts.decision(ending), log_odds, code_of(ending))
            for page in standings_of(self._roster, names)
            for name, log_odds, ending in page
        }
        for source, dice in self._heard.items():
            receipt = self._outcome.receipts[source] = Receipt({})
            for name, seen in dice.items():
                decision, odds, code = standing.get(name, ("open", 0.0, 0))
                error = self._outcome.first_reasons.get((source, name))
                receipt.dice[name] = Progress(
                    seen.through, decision, odds, error, seen.refused, code
                )
