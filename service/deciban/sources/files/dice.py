"""The dice that a table names, and the faces in its cells. Each distinct cell is read once."""

import unicodedata
from functools import cache

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import NO_MODEL
from deciban.inference.models.model import Model
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import Command, Kind
from deciban.sources.files.cells import Row, answer_in, as_face, folded
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Column, sides_in
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.options import Doubt, Way
from deciban.words import listed

OTHER_ARMS = """To compare other arms, name them, the baseline first: --set 'arms=["A", "B"]'."""
Label = tuple[str, ...]
"""The cells that name a throw's die, then those that name its arm and its model."""


class Dice:
    def __init__(self, layout: Layout, infile: InputFile) -> None:
        self._layout, self._infile = layout, infile
        self.number_of = cache(self._number)
        """From a label: the die's place in the lists below. Each arm has a place of its own."""
        self.names: list[str] = []
        self.models: list[Model] = []
        self.firsts: list[int] = []
        """The first symbol of each one's arm."""
        self._arms: list[str | None] = []
        self._by_name: dict[tuple[str, int], int] = {}
        self.kinds: set[tuple[Model, int]] = set()
        """Each model that it has met, with each first symbol."""
        self.place_of = cache(self._symbol)
        """From a model and a cell: the face's place."""
        self._own = set(layout.column_dice)
        self.naming = [each for each in (*layout.dice, layout.arm, layout.model) if each]

    def own_name(self, column: Column) -> Label:
        """How its dice's labels begin."""
        if column not in self._own:
            return ()
        name = column.name or self._infile.die
        return (name if column.name and column.is_unique else f"{name} {column.place + 1}",)

    def in_row(self, row: Row, column: Column) -> int:
        return self.number_of((*self.own_name(column), *(row[each.place] for each in self.naming)))

    def symbol_of(self, die: int, cell: str) -> int:
        return self.firsts[die] + self.place_of(self.models[die], cell)

    def face_of(self, die: int, symbol: int) -> str:
        names = self.models[die].faces.names
        return names[symbol % len(names)]

    def command(
        self, die: int, what: Kind, time: float | None = None, source: str | None = None
    ) -> Command:
        model = self.models[die].name
        return Command(self.names[die], what, source, model=model, time=time, arm=self._arms[die])

    def _number(self, label: Label) -> int:
        infile = self._infile
        parts = list(label)
        model = infile.catalogue.find(named := parts.pop()) if self._layout.model else None
        if self._layout.model and not model and not infile.catalogue.default:
            raise InputError(f"{shown(named)} names no model. {NO_MODEL}")
        if self._layout.by_sides:
            model = infile.catalogue.find(f"d{sides_in(parts[0])}")
        model = model or infile.catalogue.named(None)
        if model.takes_numbers != bool(self._layout.decimal):
            raise InputError("one table cannot hold both faces and numbers. Split it.")
        arm = parts.pop() if self._layout.arm else None
        if model.arms and arm is None and self._layout.column_dice:
            arm = parts.pop(0)
        first = self._first_symbol(model, arm)
        spelled = " ".join(unicodedata.normalize("NFC", " ".join(parts)).split())
        if parts and not spelled:
            raise InputError("the die's name is empty.")
        spelled = checked_name("die", spelled or infile.die)
        name = infile.spellings.setdefault(folded(spelled), spelled)
        if name != spelled:
            same = f"{shown(spelled)} is the die {shown(name)}"
            infile.note_once("case", f"letter case is ignored: {same}.")

        number = self._by_name.setdefault((name, first), len(self.names))
        if number == len(self.names):
            self.names.append(name)
            self.models.append(model)
            self.firsts.append(first)
            self._arms.append(arm and arm.strip())
            self.kinds.add((model, first))
        elif (current := self.models[number]).digest != model.digest:
            raise InputError(
                f"the die {shown(name)} was a {current.name}, and is now a {model.name}. "
                "If these are two dice, add a --die-column that tells them apart."
            )
        return number

    def _first_symbol(self, model: Model, arm: str | None) -> int:
        try:
            first = model.first_symbol(arm)
        except InputError as error:
            if not (model.arms and (column := self._layout.arm) and arm and arm.strip()):
                raise
            others = [
                each for each in sorted({arm, *column.distinct}) if model.arms.find(each) is None
            ]
            where = {"where": [f"{column.argument}!={each}" for each in others]}
            way = Way(f"without {listed(map(shown, others))}", where)
            are_slips = (
                folded(own) in folded(each)
                for own in model.arms.names
                for each in others
                if len(own) > 3
            )
            is_another = len(others) < 20 and not any(are_slips)
            raise Doubt(f"{error} {OTHER_ARMS}", [way] * is_another) from None
        if model.arms:
            self._infile.arms.add(model.arms.names[first // len(model.faces)])
        return first

    def _symbol(self, model: Model, cell: str) -> int:
        if not cell.strip():
            raise InputError("the face is empty.")
        if self._layout.flag and (answer := answer_in(cell)) is not None:
            flagged = model.symbol(self._layout.flag)
            return flagged if answer else 1 - flagged
        try:
            symbol = model.symbol(as_face(cell, model))
        except InputError as error:
            raise InputError(f"{error} {self._advice()}") from None
        name = model.faces.names[symbol]
        if cell.strip().isdigit() and not name.lstrip("-").isdigit():
            self._infile.note_once(f"alias {name}", f"took {cell.strip()} for {name}.")
        return symbol

    def _advice(self) -> str:
        layout = self._layout
        for column in (*layout.dice, *layout.ignored) if not layout.model else ():
            if any(map(self._infile.catalogue.knows, column.distinct)):
                return f"If {column} names each die's model, add --model-column {column.argument}."
        return "Correct it, or check --model. A model's [aliases] can give a face other spellings."
