"""The one tracker, behind `serve`, `replay`, `demo`, the cluster and the Python API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from deciban.inference.errors import InputError, shown
from deciban.inference.model import Model
from deciban.tracking.batch import Batch
from deciban.tracking.commands import Command, Reset, Throws, checked_name, listed
from deciban.tracking.outcome import Outcome
from deciban.tracking.reports import Event, Report
from deciban.tracking.roster import Roster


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

    def __contains__(self, die: str) -> bool:
        return die in self.roster.dice

    @property
    def open(self) -> int:
        """How many dice are undecided."""
        return sum(bank.open for bank in self.roster.banks.values())

    def throw(self, die: str, faces: object, *, model: str | None = None) -> Report:
        """Take one face, or several. If any is wrong, raise InputError and take none."""
        thrown = listed(faces)
        self.model_of(die, model).symbols(thrown)
        return self._apply_one(Throws(checked_name("die", die), thrown, model=model))

    def observe(
        self, die: str, evidence: Mapping[str, object], *, model: str | None = None
    ) -> Report:
        """Take one reading of evidence, such as `{"float_test": "tilts"}`."""
        return self._apply_one(Throws(checked_name("die", die), [], dict(evidence), model=model))

    def tally(self, die: str, counts: Mapping[object, int], *, model: str | None = None) -> Report:
        """Judge a new die, once, on how often each face came up."""
        known = self.roster.dice.get(die)
        if known and known.begun:
            raise InputError(f"die {shown(die)} has throws already; a tally needs a new round.")
        if not all(0 <= count <= 10**12 and count == int(count) for count in counts.values()):
            raise InputError("a count must be a whole number from 0 to a million million.")
        bank = self.roster.named(model)
        totals = np.zeros(len(bank.model.faces), np.int64)
        for face, count in zip(listed(counts), counts.values(), strict=True):
            if count or bank.model.faces.find(face) is None:
                totals[bank.model.symbol(face)] += int(count)
        bank.judge(self.roster.begin(checked_name("die", die), known, bank).row, totals)
        return self.report(die)

    def throw_arrays(
        self, names: Sequence[str], dice: ArrayLike, faces: ArrayLike, *, model: str | None = None
    ) -> list[Event]:
        """Take many throws at numpy's pace. Returns the decisions and alerts, in order.

        Throw i is of the die `names[dice[i]]`, and shows the face at place `faces[i]` in the
        model's `faces`. All the dice named must follow that one model.
        """
        which, symbols = np.asarray(dice), np.asarray(faces)
        bank, roster = self.roster.named(model), self.roster
        if which.ndim != 1 or which.shape != symbols.shape:
            raise InputError("`dice` and `faces` must be flat arrays of the same length.")
        if not which.size:
            return []
        for what, values, size in (
            ("dice", which, len(names)),
            ("faces", symbols, len(bank.model.faces)),
        ):
            if values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= size:
                raise InputError(f"`{what}` must hold places from 0 to {size - 1}.")
        for place in np.flatnonzero(~bank.model.pmfs.any(axis=0)):
            if place in symbols:
                bank.model.symbol(bank.model.faces.names[place])
        rows = []
        for name in names:
            die = roster.dice.get(name)
            if die is None or not die.begun:
                die = roster.begin(checked_name("die", name), die, bank)
            elif die.bank is not bank:
                raise InputError(
                    f"die {shown(name)} follows {die.bank.model.name}, not {bank.model.name}."
                )
            rows.append(die.row)
        done = bank.advance(
            np.array(rows, np.uint32).take(which),
            symbols,
            trace=False,
            keep_rounds=self._finished is not None,
        )
        if self._finished is not None:
            self._finished += done.finished
        return [event for _, event in sorted(done.events, key=lambda item: item[0])]

    def reset(self, die: str, *, forget: bool = False) -> None:
        """Start the die's next round, or remove the die."""
        for refusal in self.apply([Reset(die, forget)]).refusals:
            raise InputError(refusal.reason)

    def apply(
        self,
        commands: Iterable[Command],
        now: float = 0.0,
        answered: Mapping[str, bytes] | None = None,
    ) -> Outcome:
        """Take a batch as it came off the bus. What is wrong in it is refused, never raised.

        `answered` holds the replies to transactions that have taken effect before.
        """
        return Batch(self.roster, now, self._finished, answered or {}).run(commands)

    def model_of(self, die: str, model: str | None = None) -> Model:
        """The model that would take the die's next throw."""
        return self.roster.bank_for(self.roster.dice.get(die), model).model

    def report(self, die: str, *, detailed: bool = False) -> Report:
        """Where the die's round stands. `detailed` adds its alerts and each face's interval."""
        if die not in self:
            raise InputError(f"there is no die {shown(die)}.")
        return next(self.reports([die], detailed=detailed))

    def reports(
        self, dice: Iterable[str] | None = None, *, detailed: bool = False
    ) -> Iterator[Report]:
        """The reports of some dice, or of all in their order of first appearance."""
        names = iter(self.roster.dice if dice is None else dice)
        while page := list(islice(names, 1_000)):
            made = {
                report.die: report
                for bank, rows in self.roster.by_bank(page)
                for report in bank.reports(rows, detailed=detailed)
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

    def _apply_one(self, throws: Throws) -> Report:
        for refusal in self.apply([throws]).refusals:
            raise InputError(refusal.reason)
        return self.report(throws.die)
