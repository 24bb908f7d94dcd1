"""Lets each numbered throw of a batch through once, and writes the senders' receipts."""

from collections import defaultdict
from collections.abc import Callable

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.rules.driver import code_of
from deciban.protocol.commands import Skip, Throws
from deciban.protocol.receipts import Progress, Receipt, capped
from deciban.tracking import ranges
from deciban.tracking.numbering import MAX_GAPS, Seen
from deciban.tracking.outcome import Outcome, Refusals
from deciban.tracking.ranges import Span
from deciban.tracking.roster import Die, Roster
from deciban.tracking.runs import Sorter, is_plainly_next
from deciban.tracking.sources import Sources
from deciban.tracking.standings import standings_of


class Deduplicator:
    """`admit` is given what is new, and returns the numbers of it that it has refused."""

    def __init__(
        self,
        roster: Roster,
        outcome: Outcome,
        refusals: Refusals,
        admit: Callable[[Throws], list[Span]],
    ) -> None:
        self._roster, self._outcome, self._totals = roster, outcome, outcome.totals
        self._refusals, self._admit = refusals, admit
        self._sources = Sources(roster)
        self._heard: defaultdict[str, dict[str, Seen]] = defaultdict(dict)
        """By source and die: what gets a receipt."""

    def take(self, throws: Throws, now: float) -> list[Span]:
        """Returns the numbers that were refused."""
        source, seq = throws.source or "", throws.seq or 0
        try:
            die = self._roster.dice.get(throws.die) or self._enrol(throws)
            seen = self._seen(throws.die, die, source, seq)
        except InputError as error:
            self._heard[source][throws.die] = Seen([0, seq + throws.size], refused=throws.size)
            self._refusals.refuse(throws, throws.fault or str(error), throws.size)
            return [(seq, seq + throws.size)]
        die.time = now
        if is_plainly_next(seen, seq):
            return self._claim(seen, throws, now)
        refused = []
        for message in Sorter(seen, throws, has_aliases=self._has_aliases(die, throws)).sort():
            if isinstance(message, Throws):
                refused = self._claim(seen, message, now)
                continue
            self._totals.duplicates += message.numbers
            self._totals.losses += message.is_loss
            if message.complaint:
                self._refusals.complain(throws, message.complaint, message.numbers)
        return refused

    def skip(self, skip: Skip) -> None:
        """What was filtered out brings no die into being, so then its number is not kept."""
        die = self._roster.dice.get(skip.die)
        if die is None:
            self._roster.has_forgotten = True
            return
        try:
            seen = self._seen(skip.die, die, skip.source, skip.seq)
        except InputError:  # The limit on sources. A throw that counts will be told of it.
            return
        self._totals.missing += seen.pass_over(skip.seq)

    def forget(self, name: str) -> None:
        self._sources.forget(name)
        self._roster.has_forgotten = True

    def finish(self) -> None:
        """Once the batch's throws have been judged."""
        self._write_receipts()
        self._outcome.apart = self._sources.save()
        self._totals.missing = capped(self._totals.missing)

    def _enrol(self, throws: Throws) -> Die:
        """Even a throw that names a wrong model uses up its numbers."""
        model = None if self._roster.catalogue.default else throws.model
        return self._roster.enrol(throws.die, self._roster.table_for(None, model))

    def _seen(self, name: str, die: Die, source: str, seq: int) -> Seen:
        seen = self._heard[source][name] = self._sources.seen(name, die, source)
        self._outcome.changed[name] = None
        if self._roster.has_forgotten and not seen.highest:
            seen.excused = seq - 1
        return seen

    def _has_aliases(self, die: Die, throws: Throws) -> bool:
        try:
            return self._roster.table_for(die, throws.model).model.faces.has_aliases
        except InputError:
            return True

    def _claim(self, seen: Seen, throws: Throws, now: float) -> list[Span]:
        seq, size, totals = throws.seq or 0, throws.size, self._totals
        claim, refused = seen.claim(throws, seq), []
        if claim.given_up:
            start, stop = claim.given_up
            complaint = (
                f"source {shown(throws.source)} is past the limit of {MAX_GAPS} gaps; "
                f"throws {start} to {stop - 1} are given up as missing."
            )
            self._refusals.complain(throws, complaint, 0)
        for start, stop in claim.fresh:
            part = throws if stop - start == size else throws.part(start - seq, stop - seq)
            invalid = totals.invalid
            refused += self._admit(part) if part.origin is None else self._pass_on(part, now)
            if (start, stop) not in claim.reopened:
                seen.refused += totals.invalid - invalid
        for start, stop in refused:
            seen.leave_unused(start, stop)
        totals.duplicates += size - ranges.size_of(claim.fresh)
        totals.missing += claim.missing
        return refused

    def _pass_on(self, throws: Throws, now: float) -> list[Span]:
        """Replayed throws also count once by the numbers that their first sender gave them."""
        source, seq = throws.origin or ("", 0)
        if (source, seq) == (throws.source, throws.seq):
            return self._admit(throws)
        original = msgspec.structs.replace(throws, source=source, seq=seq, settled=0, check=None)
        shift = (throws.seq or 0) - seq
        return [(start + shift, stop + shift) for start, stop in self.take(original, now)]

    def _write_receipts(self) -> None:
        names = {
            name for dice in self._heard.values() for name in dice if name in self._roster.dice
        }
        standing = {
            name: (page.model.rule.verdicts.decision(ending), log_odds, code_of(ending))
            for page in standings_of(self._roster, names)
            for name, log_odds, ending in page
        }
        for source, dice in self._heard.items():
            receipt = self._outcome.receipts[source] = Receipt({})
            for name, seen in dice.items():
                decision, odds, code = standing.get(name, ("open", 0.0, 0))
                error = self._refusals.first_reasons.get((source, name))
                receipt.dice[name] = Progress(
                    seen.through, decision, odds, error, seen.refused, code
                )
