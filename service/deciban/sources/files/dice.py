"""The dice that a table names, and their throws as arrays."""

import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats, Ints
from deciban.inference.models.catalogue import NO_MODEL
from deciban.inference.models.model import Model
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import Command, Kind
from deciban.sources.files.cells import face_in, folded
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.names import sides_in
from deciban.sources.files.options import Doubt, Way
from deciban.words import listed

OTHER_ARMS = """To compare other arms, name them, the baseline first: --set 'arms=["A", "B"]'."""
Label = tuple[str, ...]
"""The cells that name a throw's die, then those that name its arm and its model."""
Texts = NDArray[np.object_]
_none: Any = partial(np.empty, 0)


@dataclass
class Throws:
    """By throw; or in a tally, by count. An array that the table has no column for is empty."""

    which: Ints
    symbols: Ints = field(default_factory=_none)
    faces: Texts = field(default_factory=_none)
    """In a tally, which may have some that the model lacks."""
    values: Floats = field(default_factory=_none)
    exposures: Floats = field(default_factory=_none)
    counts: Ints = field(default_factory=_none)
    stamps: Texts = field(default_factory=_none)
    times: Floats = field(default_factory=_none)
    """What the stamps say."""
    periods: Texts = field(default_factory=_none)
    owners: Texts = field(default_factory=_none)
    """The user that a throw is of, or the sender of a count."""

    @classmethod
    def joined(cls, parts: "Sequence[Throws]") -> "Throws":
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def at(self, places: Ints) -> "Throws":
        return Throws(*(each[places] if len(each) else each for each in vars(self).values()))


class Dice:
    """Each arm of a die has a place of its own in the lists."""

    def __init__(self, layout: Layout, infile: InputFile) -> None:
        self._layout, self._infile = layout, infile
        self.names: list[str] = []
        self.models: list[Model] = []
        self.firsts: list[int] = []
        """The first symbol of each one's arm."""
        self._arms: list[str | None] = []
        self._by_name: dict[tuple[str, int], int] = {}
        self.number_of, self.place_of = cache(self._number_of), cache(self._place_of)

    def command(
        self, die: int, what: Kind, time: float | None = None, source: str | None = None
    ) -> Command:
        model = self.models[die].name
        return Command(self.names[die], what, source, model=model, time=time, arm=self._arms[die])

    def _number_of(self, label: Label) -> int:
        layout, infile, parts = self._layout, self._infile, list(label)
        named = parts.pop() if layout.model else ""
        if layout.by_sides:
            named = f"d{sides_in(parts[0])}"
        if not (model := infile.catalogue.find(named) or infile.catalogue.default):
            raise InputError(f"{shown(named)} names no model. {NO_MODEL}")
        if model.takes_numbers != bool(layout.decimal):
            raise InputError("one table cannot hold both faces and numbers. Split it.")
        arm = parts.pop() if layout.arm else None
        if model.arms and arm is None and layout.column_dice:
            arm = parts.pop(0)
        first = self._first_symbol(model, arm)
        spelled = " ".join(unicodedata.normalize("NFC", " ".join(parts)).split())
        if parts and not spelled:
            raise InputError("the die's name is empty.")
        spelled = checked_name("die", spelled or infile.die)
        if (name := infile.spellings.setdefault(folded(spelled), spelled)) != spelled:
            infile.note(f"letter case is ignored: {shown(spelled)} is {shown(name)}.", "case")
        twin = name[1:] if name.startswith("#") else f"#{name}"
        if folded(twin) in infile.spellings:
            way = "If a row is a comment, put a space after its #."
            raise InputError(f"{shown(name)} and {shown(twin)} would be two dice. {way}")

        number = self._by_name.setdefault((name, first), len(self.names))
        if number == len(self.names):
            self.names.append(name)
            self.models.append(model)
            self.firsts.append(first)
            self._arms.append(arm and arm.strip())
        elif (current := self.models[number]).digest != model.digest:
            raise InputError(
                f"the die {shown(name)} was a {current.name}, and is now a {model.name}. "
                "If these are two dice, add a --die-column that tells them apart."
            )
        return number

    def _first_symbol(self, model: Model, arm: str | None) -> int:
        arms, column = model.arms, self._layout.arm
        try:
            first = model.first_symbol(arm)
        except InputError as error:
            if not (arms and column and arm and arm.strip()):
                raise
            others = [each for each in sorted({arm, *column.distinct}) if arms.find(each) is None]
            where = {"where": [f"{column.argument}!={each}" for each in others]}
            longer = [folded(own) for own in arms.names if len(own) > 3]
            is_a_slip = any(own in folded(each) for own in longer for each in others)
            way = Way(f"without {listed(map(shown, others))}", where)
            leaves_none = column.distinct <= set(others)
            ways = [] if is_a_slip or leaves_none or len(others) > 19 else [way]
            raise Doubt(f"{error} {OTHER_ARMS}", *ways) from None
        if arms:
            self._infile.arms.add(arms.names[first // len(model.faces)])
        return first

    def _place_of(self, model: Model, cell: str) -> int:
        """Among the model's faces."""
        if not (cell := cell.strip()):
            raise InputError("the face is empty.")
        flag = self._layout.flag
        place = flag.place(cell, model) if flag else face_in(cell, model)
        try:
            place = model.symbol(cell if place is None else model.faces.names[place])
        except InputError as error:
            way = "Correct it, or check --model. A model's [aliases] can give it other spellings."
            if flag and flag.leaves_open(cell):
                sets = (shlex.quote(f'aliases.4xx="{face}"') for face in model.faces.names)
                way = f"Say what a 4xx is: --set {' or --set '.join(sets)}."
            raise InputError(f"{error} {way}") from None
        name = model.faces.names[place]
        if cell.isdigit() and not (flag or name.lstrip("-").isdigit()):
            self._infile.note(f"took {cell} for {name}.", f"alias {name}")
        return place
