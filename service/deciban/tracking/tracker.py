"""The one tracker, behind `serve`, `replay`, `demo`, the cluster and the Python API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from deciban.errors import InputError, shown
from deciban.inference.arrays import Ints
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model, Overrides
from deciban.inference.reports import Event, Report
from deciban.protocol.checks import checked_name, counts_in, exposure_in, faces_in
from deciban.protocol.commands import (
    Bulk,
    Close,
    Command,
    Counts,
    Faces,
    Numbers,
    Reading,
    Reset,
    Values,
)
from deciban.protocol.parser import seconds
from deciban.tracking.applier import Applier
from deciban.tracking.bulk import checked_numbers, flat, symbols_in
from deciban.tracking.extras import Extras, Senders
from deciban.tracking.journal import translated
from deciban.tracking.outcome import Outcome
from deciban.tracking.retraction import retractable
from deciban.tracking.roster import Roster
from deciban.tracking.shortlist import candidates_in, checked_fdr, shortlisted
from deciban.tracking.standings import Standings, standings_of
from deciban.tracking.timeline import Point

Name = str | int
"""The number 7 and "7" name the same die."""


class Tracker:
    """Keeps each die's evidence, and decides. Results do not depend on how throws are batched.

    The first model is the default; a throw may also name another of them, or a preset, which
    takes the `overrides`. With `keep_rounds`, `rounds()` remembers the rounds that a reset or
    `repeat` has replaced.

    >>> tracker = Tracker(Model.load("tub"))
    >>> report = tracker.throw("red", [6] * 20)
    >>> report.decision, report.throws, report.late
    ('accept', 14, 6)
    """

    def __init__(
        self,
        *models: Model,
        max_dice: int | None = None,
        keep_rounds: bool = False,
        overrides: Overrides | None = None,
    ) -> None:
        self.roster = Roster(Catalogue(models, overrides), max_dice)
        self.observers: list[Callable[[Outcome], None]] = []
        """Each is given every outcome."""
        self._keep_rounds, self._finished = keep_rounds, list[Report]()

    def __len__(self) -> int:
        return len(self.roster.dice)

    def __iter__(self) -> Iterator[str]:
        return iter(self.roster.dice)

    def __contains__(self, die: Name) -> bool:
        return str(die) in self.roster.dice

    @property
    def open(self) -> int:
        """How many dice are undecided."""
        return sum(table.open for table in self.roster.tables.values())

    @property
    def catalogue(self) -> Catalogue:
        return self.roster.catalogue

    def serve(self, catalogue: Catalogue) -> None:
        """From now on names mean these models. A round under way keeps its own."""
        self.roster.catalogue = catalogue
        for model in catalogue.served:
            self.roster.table_of(model)

    @property
    def models(self) -> dict[str, Model]:
        """By digest: those that are served, and any other that a die has followed."""
        return {digest: table.model for digest, table in self.roster.tables.items()}

    def apply(self, commands: Iterable[Command | Bulk], now: float = 0.0) -> Outcome:
        """The one way in. What is wrong in a batch is refused, never raised.

        Only for an observer are throws in bulk also written into the outcome's journal.
        """
        outcome = Applier(self.roster, now, self._keep_rounds, bool(self.observers)).run(commands)
        self._finished += outcome.finished
        for observe in self.observers[:]:
            observe(outcome)
        return outcome

    def throw(
        self,
        die: Name,
        faces: object,
        *,
        model: str | None = None,
        arm: object = None,
        exposure: float | None = None,
    ) -> Report:
        """Take one face or number, or several. If any is wrong, raise InputError and take none."""
        if model is None and exposure is None and (report := self._throw_plainly(die, faces, arm)):
            return report
        name, thrown = checked_name("die", die), faces_in(faces)
        what = Faces(thrown) if exposure is None else Values(thrown, exposure_in(exposure))
        command = Command(name, what, model=model, arm=arm)
        if len(thrown) > 1:
            translated(command, self.model_of(name, model))
        return self._take(command)

    def observe(
        self, die: Name, evidence: Mapping[str, object], *, model: str | None = None
    ) -> Report:
        """Take one reading of evidence, such as `{"float_test": "tilts"}`."""
        return self._take(Command(checked_name("die", die), Reading(dict(evidence)), model=model))

    def tally(
        self,
        die: Name,
        counts: Mapping[Any, int],
        *,
        model: str | None = None,
        arm: object = None,
        time: float | str | datetime | None = None,
    ) -> Report:
        """Take how often each face came up. A pandas Series will do too.

        With a `time`, and a model that has periods, they wait until their period is whole.
        """
        name, block = checked_name("die", die), Counts(counts_in(counts))
        if not (chosen := self.model_of(name, model)).takes_numbers:
            chosen.tally(block.counts, arm)
        when = (
            None
            if time is None
            else seconds(time.isoformat() if isinstance(time, datetime) else time)
        )
        return self._take(Command(name, block, model=model, time=when, arm=arm))

    def close(self, die: Name) -> Report:
        """There is no more to come: judge what waits, and end the round."""
        return self._take(Command(checked_name("die", die), Close()))

    def throw_arrays(
        self,
        names: Sequence[Name],
        dice: ArrayLike,
        faces: ArrayLike,
        *,
        model: str | None = None,
        arms: ArrayLike | None = None,
    ) -> list[Event]:
        """Take many throws at once. Returns the decisions and alerts, in order.

        Throw i is of the die `names[dice[i]]`, and shows the face at place `faces[i]` in the
        model's `faces`; likewise `arms`. All the dice thrown must follow that one model.
        """
        symbols = symbols_in(self.catalogue.named(model), faces, arms)
        return self._take_arrays(names, dice, symbols, model, None)

    def measure_arrays(
        self,
        names: Sequence[Name],
        dice: ArrayLike,
        values: ArrayLike,
        model: str | None = None,
        arms: ArrayLike | None = None,
        *,
        exposures: ArrayLike | None = None,
    ) -> list[Event]:
        """As `throw_arrays`, for a model of numbers. If any is wrong, it takes none."""
        chosen = self.catalogue.named(model)
        numbers = checked_numbers(chosen, values, exposures)
        if flat("dice", dice).shape != numbers.values.shape:
            raise InputError("`dice` and `values` must be flat arrays of the same length.")
        symbols = symbols_in(chosen, np.zeros(len(numbers.values), np.uint16), arms)
        return self._take_arrays(names, dice, symbols, model, numbers)

    def shortlist(self, fdr: float = 0.05) -> list[Report]:
        """The dice that are off, the strongest first. On average at most `fdr` of them are false,
        whenever one asks."""
        pages = [candidates_in(page, checked_fdr(fdr)) for page in self.standings()]
        return list(self.reports(shortlisted(pages, checked_fdr(fdr)), detailed=True))

    def reset(self, die: Name, *, forget: bool = False) -> None:
        """Start the die's next round, or remove the die."""
        self._insist(Command(checked_name("die", die), Reset(forget)))

    def unfinished(self) -> list[str]:
        """The dice of which something may still wait to be judged."""
        dice = self.roster.dice.items()
        return [
            name
            for name, die in dice
            if die.table.model.arms or die.table.model.takes_numbers or die.row in die.table.extras
        ]

    def senders_of(self, die: str) -> Senders | None:
        """What is known of a die's input. None if its round has no model yet."""
        known = self.roster.dice[die]
        return known.table.extras.get(known.row, Extras()).senders if known.begun else None

    def latest_throws(self, die: str) -> list[tuple[int, int, float | None]]:
        return retractable(self.roster.dice[die]) if die in self else []

    def timeline(self, die: str) -> list[Point]:
        """It ends with where the die stands."""
        table, row = self.roster.dice[die].table, self.roster.dice[die].row
        points = table.timelines[row].points() if row in table.timelines else []
        if points and points[-1].throws < table.total(row):
            points.append(Point(table.total(row), None, table.levels(row)))
        return points

    def percentiles(self, die: str) -> list[list[float]]:
        return self.roster.dice[die].table.percentiles(self.roster.dice[die].row)

    def revision_of(self, die: str) -> str | None:
        return self.roster.dice[die].revision if die in self else None

    def warm_up(self) -> None:
        """Compile the served models' loops now, and not while a throw waits."""
        for table in self.roster.tables.values():
            table.warm_up()

    def standings(self, dice: Iterable[str] | None = None) -> Iterator[Standings]:
        return standings_of(self.roster, dice)

    def model_of(self, die: Name, model: str | None = None) -> Model:
        """The model that would take the die's next throw."""
        return self.roster.table_for(self.roster.dice.get(str(die)), model).model

    def report(self, die: Name, *, detailed: bool = False) -> Report:
        """Where the die's round stands. `detailed` adds its alerts and each face's interval."""
        if die not in self:
            raise InputError(f"there is no die {shown(die)}.")
        known = self.roster.dice[str(die)]
        if detailed:
            return known.table.detailed_reports([known.row])[0]
        return known.table.report(known.row)

    def reports(
        self, dice: Iterable[Name] | None = None, *, detailed: bool = False
    ) -> Iterator[Report]:
        """The reports of some dice, or of all in their order of first appearance."""
        names = iter(self.roster.dice) if dice is None else map(str, dice)
        while page := list(islice(names, 1_000)):
            made = {
                report.die: report
                for table, rows in self.roster.by_table(page)
                for report in (
                    table.detailed_reports(rows) if detailed else map(table.report, rows)
                )
            }
            yield from (made[name] for name in page)

    def rounds(self) -> Iterator[Report]:
        """A detailed report of every round, die by die. Removed dice come last."""
        earlier: dict[str, list[Report]] = {}
        for report in self._finished:
            earlier.setdefault(report.die, []).append(report)
        for report in self.reports(detailed=True):
            yield from (ended := earlier.pop(report.die, []))
            # Under `repeat`, a round whose throws were all taken back has not begun.
            if report.throws or not (ended and self.roster.dice[report.die].table.model.repeat):
                yield report
        for reports in earlier.values():
            yield from reports

    def _take_arrays(
        self,
        names: Sequence[Name],
        dice: ArrayLike,
        symbols: Ints,
        model: str | None,
        numbers: Numbers | None,
    ) -> list[Event]:
        known = self.roster.dice
        texts = [name if name in known else checked_name("die", name) for name in names]
        bulk = Bulk(texts, [model] * len(texts), flat("dice", dice), symbols, numbers)
        return cast(list[Event], self._insist(bulk).events)

    def _throw_plainly(self, name: Name, face: object, arm: object) -> Report | None:
        """One right face, where there is nothing to number, journal or refuse. `apply` would come
        to the same, and take twice as long."""
        die = self.roster.dice.get(name) if type(name) is str else None
        if not (die and die.begun) or die.tail is not None or self.observers:
            return None
        table = die.table
        if table.model.repeat or die.row in table.extras or self.roster.keeps_all_tails:
            return None
        if (symbol := table.model.plain_symbol(face, arm)) is None:
            return None
        table.throw_one(die.row, symbol)
        return table.report(die.row)

    def _take(self, command: Command) -> Report:
        self._insist(command)
        die = self.roster.dice[command.die]
        return die.table.report(die.row)

    def _insist(self, command: Command | Bulk) -> Outcome:
        outcome = self.apply([command])
        for refusal in outcome.refusals:
            raise InputError(refusal.reason)
        return outcome
