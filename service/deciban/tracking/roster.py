"""Which dice there are, which model each follows, and where its record is."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.tracking.extras import Senders
from deciban.tracking.outcome import Apart
from deciban.tracking.pairs_table import new_table
from deciban.tracking.table import DiceTable
from deciban.tracking.tail import Snapshot, Tail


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
    only_thrown: bool = False
    """Whether nothing but single throws has changed its record since it was saved."""
    tail: Tail | None = None
    base: Snapshot | None = None
    """Where it stood before its tail, unless it was fresh."""

    @property
    def senders(self) -> Senders:
        """This gives it extras, if it has none."""
        return self.table.extras_of(self.row).senders

    @property
    def revision(self) -> str | None:
        extras = self.table.extras.get(self.row)
        return extras.senders.start.revision if extras and extras.senders.start else None


class Roster:
    def __init__(self, catalogue: Catalogue, max_dice: int | None) -> None:
        self.catalogue, self.max_dice = catalogue, max_dice
        self.room = max_dice
        """How many dice it may hold. That is less than `max_dice` if others share the limit."""
        self.dice: dict[str, Die] = {}
        self.tables: dict[str, DiceTable] = {}
        """By digest: the served models, and any other that a die has followed."""
        self.apart: Apart = {}
        self.replies: dict[tuple[str, str], bytes] = {}
        """By die and transaction: the replies to the resets that have taken effect."""
        self.keeps_all_tails = False
        """As an audit must, whose throws have lost their numbers."""
        self.has_forgotten = False
        """Whether any numbers have come and not been kept, as those of a die that was removed."""
        for model in catalogue.served:
            self.table_of(model)

    def table_of(self, model: Model) -> DiceTable:
        if model.digest not in self.tables:
            self.tables[model.digest] = new_table(model)
        return self.tables[model.digest]

    def successor(self, table: DiceTable) -> DiceTable:
        return self.table_of(self.catalogue.successor(table.model))

    def table_for(self, die: Die | None, model: str | None) -> DiceTable:
        """The table that must take a die's next throws, if they name `model`."""
        if die is None or not die.begun:
            if die and model is None and die.table.round(die.row) > 1:  # It was reset.
                return self.successor(die.table)
            return self.table_of(self.catalogue.named(model))
        current = die.table.model.name
        if (
            model is not None
            and model != current
            and model.strip().casefold() != current.casefold()
        ):
            raise InputError(
                f"this round follows the model {current}, not {shown(model)}. "
                "Reset the die to change its model."
            )
        return die.table

    def enrol(self, name: str, table: DiceTable) -> Die:
        self._check_room(1)
        die = self.dice[name] = Die(table, table.add(name))
        return die

    def restart(self, name: str, table: DiceTable, number: int) -> None:
        """Give a die the empty round `number`, in `table`."""
        die = self.dice[name]
        extras = die.table.extras.get(die.row)
        die.table.remove(die.row)
        die.table, die.row, die.begun, die.only_thrown = table, table.add(name), False, False
        table.records.state["round"][die.row] = number
        die.tail = die.base = None
        if kept := extras and extras.after_a_reset():
            table.extras[die.row] = kept

    def repeat_in(self, name: str, table: DiceTable) -> None:
        """Start a die's next lot under an edited model. What waits carries over, if it can."""
        die = self.dice[name]
        before, extras = die.table.model, die.table.extras.get(die.row)
        self.restart(name, table, die.table.round(die.row) + 1)
        shapes = [(m.faces.names, m.arms and m.arms.names, m.period) for m in (before, table.model)]
        if extras and shapes[0] == shapes[1]:
            table.extras_of(die.row).senders = extras.senders

    def begin(self, name: str, table: DiceTable) -> Die:
        """The die, enrolled if it is new, with its round under way in `table`."""
        die = self.dice.get(name) or self.enrol(name, table)
        if die.table is not table:
            self.restart(name, table, die.table.round(die.row))
        die.begun = True
        return die

    def begin_all(self, names: Sequence[str], tables: Sequence[DiceTable]) -> list[int]:
        """The rows of those dice, as `begin` leaves them. New ones of one model come in one go."""
        new = [name for name in dict.fromkeys(names) if name not in self.dice]
        self._check_room(len(new))
        if new and tables.count(table := tables[0]) == len(tables):
            rows = table.load(new, table.records.fresh * len(new))
            self.dice.update(zip(new, map(Die, repeat(table), rows, repeat(True)), strict=True))
        return [
            die.row if die and die.begun else self.begin(name, table).row
            for name, die, table in zip(names, map(self.dice.get, names), tables, strict=True)
        ]

    def remove(self, name: str) -> None:
        die = self.dice.pop(name)
        self.apart.pop(name, None)
        die.table.remove(die.row)

    def by_table(self, names: Iterable[str]) -> Iterable[tuple[DiceTable, list[int]]]:
        rows = defaultdict(list)
        for name in names:
            die = self.dice[name]
            rows[die.table].append(die.row)
        return rows.items()

    def _check_room(self, more: int) -> None:
        if more and self.room is not None and len(self.dice) + more > self.room:
            raise InputError(f"no new die is taken: the limit max_dice is {self.max_dice:,}.")
