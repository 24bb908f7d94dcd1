"""Which dice there are, which model each follows, and where its record is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.models.presets import preset_name
from deciban.tracking.table import DiceTable

Apart = dict[str, dict[str, bytes]]
"""By die and source: the seen numbers that are not kept within their die."""


class Die(msgspec.Struct, gc=False):
    """Where a die's record is, and the little that does not fit a fixed record."""

    table: DiceTable
    row: int
    begun: bool = False
    """Whether the round has taken anything. Until then, it may still change its model."""
    sources: bytes = b""
    time: float = 0.0
    """When it was last told something."""
    apart: int = 0
    """How many more sources it has than those in `sources`."""


class SavedDie(msgspec.Struct, array_like=True, gc=False):
    """One die's whole state, for a store."""

    name: str
    model_digest: str
    record: bytes
    begun: bool
    sources: bytes
    time: float
    apart: int = 0


class Roster:
    def __init__(self, models: Sequence[Model], max_dice: int | None) -> None:
        if not models:
            raise InputError("a tracker needs a model.")
        self.dice: dict[str, Die] = {}
        self.tables: dict[str, DiceTable] = {}
        """By digest: the served models, and any other that a die follows."""
        self.apart: Apart = {}
        self.max_dice = max_dice
        self.room: int | None = None
        """If `max_dice` is shared with other rosters: how many dice this one may hold."""
        self._served: dict[str, DiceTable] = {}
        for model in models:
            if (
                self._served.setdefault(model.name, self.table_of(model)).model.digest
                != model.digest
            ):
                raise InputError(f"two different models are named {shown(model.name)}.")
        self.default = self._served[models[0].name]

    def serve(self, model: Model) -> None:
        """From now on, the model's name means this definition."""
        self._served[model.name] = self.table_of(model)

    def table_of(self, model: Model) -> DiceTable:
        if model.digest not in self.tables:
            self.tables[model.digest] = DiceTable(model)
        return self.tables[model.digest]

    def named(self, name: str | None) -> DiceTable:
        """The bank of a served model or a preset. A name is never read as a path."""
        if name is None:
            return self.default
        if name not in self._served:
            preset = preset_name(name)
            if preset is None:
                raise InputError(f"the model {shown(name)} is neither served nor a preset.")
            if preset not in self._served:
                self._served[preset] = self.table_of(Model.load(preset))
            name = preset
        return self._served[name]

    def successor(self, table: DiceTable) -> DiceTable:
        """The bank of today's definition of a model, which may have been edited."""
        return self._served.get(table.model.name, table)

    def table_for(self, die: Die | None, model: str | None) -> DiceTable:
        """The bank that must take a die's next throws, if they name `model`."""
        if die is None:
            return self.named(model)
        if not die.begun:
            was_reset = die.table.round(die.row) > 1
            return self.successor(die.table) if was_reset and model is None else self.named(model)
        current = die.table.model.name
        if model is not None and model != current and preset_name(model) != current:
            raise InputError(
                f"this round follows the model {current}, not {shown(model)}. "
                "Reset the die to change its model."
            )
        return die.table

    def enrol(self, name: str, table: DiceTable) -> Die:
        most = self.max_dice if self.room is None else self.room
        if most is not None and len(self.dice) >= most:
            raise InputError(f"no new die is taken: the limit max_dice is {self.max_dice:,}.")
        die = self.dice[name] = Die(table, table.add(name))
        return die

    def restart(self, name: str, table: DiceTable, number: int) -> None:
        """Give a die the empty round `number`, in `bank`."""
        die = self.dice[name]
        die.table.remove(die.row)
        die.table, die.row, die.begun = table, table.add(name), False
        table.records["round"][die.row] = number

    def begin(self, name: str, die: Die | None, table: DiceTable) -> Die:
        """The die, enrolled if it is new, with its round under way in `bank`."""
        if die is None:
            die = self.enrol(name, table)
        elif die.table is not table:
            self.restart(name, table, die.table.round(die.row))
        die.begun = True
        return die

    def remove(self, name: str) -> None:
        die = self.dice.pop(name)
        self.apart.pop(name, None)
        die.table.remove(die.row)

    def by_table(self, names: Iterable[str]) -> Iterator[tuple[DiceTable, list[int]]]:
        rows = defaultdict(list)
        for name in names:
            die = self.dice[name]
            rows[die.table].append(die.row)
        return iter(rows.items())

    def save(self, name: str) -> SavedDie:
        die = self.dice[name]
        digest, record = die.table.model.digest, die.table.save(die.row)
        return SavedDie(name, digest, record, die.begun, die.sources, die.time, die.apart)

    def load(self, dice: Iterable[SavedDie]) -> None:
        """Bring back dice that are not here. `bank_of` must know their models."""
        for saved in dice:
            table = self.tables[saved.model_digest]
            row = table.add(saved.name, saved.record)
            self.dice[saved.name] = Die(
                table, row, saved.begun, saved.sources, saved.time, saved.apart
            )
