"""The one tracker, behind `serve`, `replay`, `demo`, the cluster and the Python API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Reset, Throws, checked_name, faces_in
from deciban.protocol.reports import Event, Report
from deciban.tracking.applying import Applier
from deciban.tracking.outcome import Outcome
from deciban.tracking.roster import Die, Roster
from deciban.tracking.table import DiceTable

Name = str | int
"""The number 7 and "7" name the same die."""


class Tracker:
    """Keeps each die's evidence, and decides. Results do not depend on how throws are batched.

    The first model is the default; a throw may also name another of them, or a preset. With
    `keep_rounds`, `rounds()` remembers the rounds that a reset or `repeat` has replaced.

    >>> tracker = Tracker(Model.load("tub"))
    >>> report = tracker.throw("red", [6] * 20)
    >>> report.decision, report.throws, report.late
    ('accept', 14, 6)
    """

    def __init__(
        self, *models: Model, max_dice: int | None = None, keep_rounds: bool = False
    ) -> None:
        self.models = models
        self.roster = Roster(models, max_dice)
        self._finished: list[Report] | None = [] if keep_rounds else None

    def __len__(self) -> int:
        return len(self.roster.dice)

    def __contains__(self, die: Name) -> bool:
        return str(die) in self.roster.dice

    @property
    def open(self) -> int:
        """How many dice are undecided."""
        return sum(table.open for table in self.roster.tables.values())

    def throw(self, die: Name, faces: object, *, model: str | None = None) -> Report:
        """Take one face, or several. If any is wrong, raise InputError and take none."""
        thrown = faces_in(faces)
        self.model_of(die, model).symbols(thrown)
        return self._apply_one(Throws(checked_name("die", die), thrown, model=model))

    def observe(
        self, die: Name, evidence: Mapping[str, object], *, model: str | None = None
    ) -> Report:
        """Take one reading of evidence, such as `{"float_test": "tilts"}`."""
        return self._apply_one(Throws(checked_name("die", die), [], dict(evidence), model=model))

    def tally(self, die: Name, counts: Mapping[Any, int], *, model: str | None = None) -> Report:
        """Judge a new die, once, on how often each face came up. A pandas Series will do too."""
        name = checked_name("die", die)
        known = self.roster.dice.get(name)
        if known and known.begun:
            raise InputError(f"die {shown(name)} has throws already; a tally needs a new round.")
        if not hasattr(counts, "items") or hasattr(counts, "columns"):
            raise InputError("a tally gives each face's count, such as {1: 50, 6: 200}.")
        table = self.roster.table_for(known, model)
        totals = np.zeros(len(table.model.faces), np.int64)
        for label, count in counts.items():
            if not isinstance(count, Real) or not 0 <= float(count) <= 1e12 or count % 1:
                raise InputError("a count must be a whole number from 0 to a million million.")
            [face] = faces_in([label])
            if count or table.model.faces.find(face) is None:
                totals[table.model.symbol(face)] += round(count)
        table.judge(self.roster.begin(name, known, table).row, totals)
        return self.report(name)

    def throw_arrays(
        self, names: Sequence[Name], dice: ArrayLike, faces: ArrayLike, *, model: str | None = None
    ) -> list[Event]:
        """Take many throws at numpy's pace. Returns the decisions and alerts, in order.

        Throw i is of the die `names[dice[i]]`, and shows the face at place `faces[i]` in the
        model's `faces`. All the dice named must follow that one model.
        """
        which, symbols = np.asarray(dice), np.asarray(faces)
        table, roster = self.roster.named(model), self.roster
        if which.ndim != 1 or which.shape != symbols.shape:
            raise InputError("`dice` and `faces` must be flat arrays of the same length.")
        if not which.size:
            return []
        for what, values, size in (
            ("dice", which, len(names)),
            ("faces", symbols, len(table.model.faces)),
        ):
            if values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= size:
                raise InputError(f"`{what}` must hold places from 0 to {size - 1}.")
        for place in np.flatnonzero(~table.model.pmfs.any(axis=0)):
            if place in symbols:
                table.model.symbol(table.model.faces.names[place])
        rows = []
        for name in names:
            die = roster.dice.get(name)  # type: ignore[arg-type]
            if die is None or not die.begun or die.table is not table:
                die = self._begin(checked_name("die", name), table, model)
            rows.append(die.row)
        done = table.advance(
            np.array(rows, np.uint32).take(which),
            symbols,
            trace=False,
            keep_rounds=self._finished is not None,
        )
        if self._finished is not None:
            self._finished += done.finished
        return [event for _, event in sorted(done.events, key=lambda item: item[0])]

    def reset(self, die: Name, *, forget: bool = False) -> None:
        """Start the die's next round, or remove the die."""
        for refusal in self.apply([Reset(checked_name("die", die), forget)]).refusals:
            raise InputError(refusal.reason)

    def apply(
        self,
        commands: Iterable[Command],
        now: float = 0.0,
        answered: Mapping[tuple[str, str], bytes] | None = None,
    ) -> Outcome:
        """Take a batch as it came off the bus. What is wrong in it is refused, never raised.

        `answered` holds, by die and transaction, the replies to resets that have taken effect.
        """
        return Applier(self.roster, now, self._finished, answered or {}).run(commands)

    def model_of(self, die: Name, model: str | None = None) -> Model:
        """The model that would take the die's next throw."""
        return self.roster.table_for(self.roster.dice.get(str(die)), model).model

    def report(self, die: Name, *, detailed: bool = False) -> Report:
        """Where the die's round stands. `detailed` adds its alerts and each face's interval."""
        if die not in self:
            raise InputError(f"there is no die {shown(die)}.")
        return next(self.reports([die], detailed=detailed))

    def reports(
        self, dice: Iterable[Name] | None = None, *, detailed: bool = False
    ) -> Iterator[Report]:
        """The reports of some dice, or of all in their order of first appearance."""
        names = iter(self.roster.dice) if dice is None else map(str, dice)
        while page := list(islice(names, 1_000)):
            made = {
                report.die: report
                for table, rows in self.roster.by_table(page)
                for report in table.reports(rows, detailed=detailed)
            }
            yield from (made[name] for name in page)

    def rounds(self) -> Iterator[Report]:
        """A detailed report of every round, die by die. Removed dice come last."""
        earlier: dict[str, list[Report]] = {}
        for report in self._finished or ():
            earlier.setdefault(report.die, []).append(report)
        for report in self.reports(detailed=True):
            yield from earlier.pop(report.die, ())
            yield report
        for reports in earlier.values():
            yield from reports

    def _begin(self, name: str, table: DiceTable, model: str | None) -> Die:
        die = self.roster.dice.get(name)
        own = die.table if die and die.begun else self.roster.table_for(die, model)
        if own is not table:
            raise InputError(f"die {shown(name)} follows {own.model.name}, not {table.model.name}.")
        return self.roster.begin(name, die, table)

    def _apply_one(self, throws: Throws) -> Report:
        for refusal in self.apply([throws]).refusals:
            raise InputError(refusal.reason)
        return self.report(throws.die)
