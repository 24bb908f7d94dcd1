"""Which dice there are, which model each follows, and where its record is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from deciban.inference.errors import InputError, shown
from deciban.inference.model import Model
from deciban.inference.presets import preset_name
from deciban.tracking.bank import Bank

Apart = dict[str, dict[str, bytes]]
"""By die and source: the seen numbers that are not kept within their die."""


class Die(msgspec.Struct, gc=False):
    """Where a die's record is, and the little that does not fit a fixed record."""

    bank: Bank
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
        self.banks: dict[str, Bank] = {}
        """By digest: the served models, and any other that a die follows."""
        self.apart: Apart = {}
        self.max_dice = max_dice
        self.room: int | None = None
        """If `max_dice` is shared with other rosters: how many dice this one may hold."""
        self._served: dict[str, Bank] = {}
        for model in models:
            if (
                self._served.setdefault(model.name, self.bank_of(model)).model.digest
                != model.digest
            ):
                raise InputError(f"two different models are named {shown(model.name)}.")
        self.default = self._served[models[0].name]

    def serve(self, model: Model) -> None:
        """From now on, the model's name means this definition."""
        self._served[model.name] = self.bank_of(model)

    def bank_of(self, model: Model) -> Bank:
        if model.digest not in self.banks:
            self.banks[model.digest] = Bank(model)
        return self.banks[model.digest]

    def named(self, name: str | None) -> Bank:
        """The bank of a served model or a preset. A name is never read as a path."""
        if name is None:
            return self.default
        if name not in self._served:
            preset = preset_name(name)
            if preset is None:
                raise InputError(f"the model {shown(name)} is neither served nor a preset.")
            if preset not in self._served:
                self._served[preset] = self.bank_of(Model.load(preset))
            name = preset
        return self._served[name]

    def successor(self, bank: Bank) -> Bank:
        """The bank of today's definition of a model, which may have been edited."""
        return self._served.get(bank.model.name, bank)

    def bank_for(self, die: Die | None, model: str | None) -> Bank:
        """The bank that must take a die's next throws, if they name `model`."""
        if die is None:
            return self.named(model)
        if not die.begun:
            was_reset = die.bank.round(die.row) > 1
            return self.successor(die.bank) if was_reset and model is None else self.named(model)
        current = die.bank.model.name
        if model is not None and model != current and preset_name(model) != current:
            raise InputError(
                f"this round follows the model {current}, not {shown(model)}. "
                "Reset the die to change its model."
            )
        return die.bank

    def enrol(self, name: str, bank: Bank) -> Die:
        most = self.max_dice if self.room is None else self.room
        if most is not None and len(self.dice) >= most:
            raise InputError(f"no new die is taken: the limit max_dice is {self.max_dice:,}.")
        die = self.dice[name] = Die(bank, bank.add(name))
        return die

    def restart(self, name: str, bank: Bank, number: int) -> None:
        """Give a die the empty round `number`, in `bank`."""
        die = self.dice[name]
        die.bank.remove(die.row)
        die.bank, die.row, die.begun = bank, bank.add(name), False
        bank.records["round"][die.row] = number

    def begin(self, name: str, die: Die | None, bank: Bank) -> Die:
        """The die, enrolled if it is new, with its round under way in `bank`."""
        if die is None:
            die = self.enrol(name, bank)
        elif die.bank is not bank:
            self.restart(name, bank, die.bank.round(die.row))
        die.begun = True
        return die

    def remove(self, name: str) -> None:
        die = self.dice.pop(name)
        self.apart.pop(name, None)
        die.bank.remove(die.row)

    def by_bank(self, names: Iterable[str]) -> Iterator[tuple[Bank, list[int]]]:
        rows = defaultdict(list)
        for name in names:
            die = self.dice[name]
            rows[die.bank].append(die.row)
        return iter(rows.items())

    def save(self, name: str) -> SavedDie:
        die = self.dice[name]
        digest, record = die.bank.model.digest, die.bank.save(die.row)
        return SavedDie(name, digest, record, die.begun, die.sources, die.time, die.apart)

    def load(self, dice: Iterable[SavedDie]) -> None:
        """Bring back dice that are not here. `bank_of` must know their models."""
        for saved in dice:
            bank = self.banks[saved.model_digest]
            row = bank.add(saved.name, saved.record)
            self.dice[saved.name] = Die(
                bank, row, saved.begun, saved.sources, saved.time, saved.apart
            )
