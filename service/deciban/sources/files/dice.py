"""The dice that a table names, and the faces in its cells. Each distinct cell is read once."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import Generic, TypeVar

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import NO_MODEL
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Counts, Faces, checked_name
from deciban.sources.files.cells import as_face, folded
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.layout import Layout

Key = TypeVar("Key", bound=Hashable)
Label = str | tuple[str, ...]
"""The cells that name a throw's die, then those that name its arm and its model."""


class Memo(dict[Key, int], Generic[Key]):
    def __init__(self, work_out: Callable[[Key], int]) -> None:
        self._work_out = work_out

    def of(self, keys: Iterable[Key]) -> Sequence[int]:
        """In half the time that `map` takes."""
        listed = tuple(keys)
        return itemgetter(*listed)(self) if len(listed) > 1 else [self[key] for key in listed]

    def __missing__(self, key: Key) -> int:
        value = self[key] = self._work_out(key)
        return value


class Dice:
    def __init__(self, layout: Layout, infile: InputFile) -> None:
        self._layout, self._infile = layout, infile
        self.numbers = Memo(self._number)
        """By label: the die's place in the lists below. Each arm has a place of its own."""
        self.names: list[str] = []
        self.models: list[Model] = []
        self.symbols: list[Memo[str]] = []
        self.firsts: list[int] = []
        """The first symbol of each one's arm."""
        self._arms: list[str | None] = []
        self._by_name: dict[tuple[str, int], int] = {}
        self.cells: dict[tuple[Model, int], Memo[str]] = {}
        """By model and the first symbol of an arm: the symbol of each cell that has been read."""

    def command(self, die: int, what: Faces | Counts, time: float | None = None) -> Command:
        model = self.models[die].name
        return Command(self.names[die], what, model=model, time=time, arm=self._arms[die])

    def _number(self, label: Label) -> int:
        infile = self._infile
        parts = [label] if isinstance(label, str) else list(label)
        model = infile.catalogue.find(named := parts.pop()) if self._layout.model else None
        if self._layout.model and not model and not infile.catalogue.default:
            raise InputError(f"{shown(named)} names no model. {NO_MODEL}")
        model = model or infile.catalogue.named(None)
        if model.takes_numbers != bool(self._layout.decimal):
            raise InputError("one table cannot hold both faces and numbers. Split it.")
        arm = parts.pop() if self._layout.arm else None
        if model.arms and arm is None and self._layout.column_dice:
            arm = parts.pop(0)
        first = model.first_symbol(arm)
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
            symbols = Memo[str](lambda cell: first + self._symbol(model, cell))
            self.symbols.append(self.cells.setdefault((model, first), symbols))
        elif (current := self.models[number]).digest != model.digest:
            raise InputError(
                f"the die {shown(name)} was a {current.name}, and is now a {model.name}. "
                "If these are two dice, add a --die-column that tells them apart."
            )
        return number

    def _symbol(self, model: Model, cell: str) -> int:
        if not cell.strip():
            raise InputError("the face is empty.")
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
        return "Correct it, or check --model."
