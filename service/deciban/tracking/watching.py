"""The watches of one model's decided dice. A die has one only from its first late throw on."""

import numpy as np

from deciban.inference.arrays import NO_THROWS, Ints, State, fresh_state
from deciban.inference.models.model import Model
from deciban.inference.rules.alerts import is_changed, note_turn
from deciban.inference.rules.watch import NEW, UNWATCHED, Findings


class Watches:
    def __init__(self, model: Model, rows: int) -> None:
        self._watch = model.rule.watch(model.watch.false_alarm_every)
        self._is_on = "changed" in model.watch.alerts and not model.repeat
        self.fields = self._watch.fields
        self._spots = fresh_state(self.fields, 2)
        self._cells = self._spots.view(np.float64).reshape(len(self._spots), -1)
        self.size = self._spots.itemsize
        """The bytes of one watch."""
        self._slots = np.full(rows, UNWATCHED)
        self._free = [1, 0]
        self._has_work = False

    def __len__(self) -> int:
        return len(self._spots) - len(self._free)

    def make_room(self, rows: int) -> None:
        self._slots = np.append(self._slots, np.full(rows - len(self._slots), UNWATCHED))

    def expect(self, rows: int | Ints) -> None:
        """These dice have been decided."""
        if self._is_on:
            self._slots[rows] = NEW
            self._has_work |= isinstance(rows, int) or len(rows) > 0

    def end(self, row: int) -> None:
        if (slot := int(self._slots[row])) >= 0:
            self._free.append(slot)
        self._slots[row] = UNWATCHED

    def has(self, row: int) -> bool:
        return bool(self._slots.item(row) >= 0)

    def save(self, row: int) -> bytes:
        return self._cells[slot].tobytes() if (slot := self._slots.item(row)) >= 0 else b""

    def load(self, row: int, saved: bytes) -> None:
        slot = self._open(row)
        self._cells[slot] = np.frombuffer(saved)

    def step(self, records: State, rows: Ints, symbols: Ints, start: int, stop: int) -> int:
        """Returns the place of the first throw that makes a `turn` due, or else `stop`."""
        while self._has_work:
            start = self._watch.step(self._cells, self._slots, rows, symbols, start, stop)
            if start == stop or self._slots[row := int(rows[start])] != NEW:
                return start
            self._begin(row, records[row : row + 1])
        return stop

    def warm_up(self) -> None:
        if self._is_on:
            self._watch.step(self._cells, self._slots, *NO_THROWS, 0, 0)

    def step_counts(self, row: int, die: State, counts: Ints) -> bool:
        """Before the die's record has them. Returns whether a `turn` is due."""
        if self._slots[row] == NEW:
            self._begin(row, die)
        return self.has(row) and self._watch.step_counts(self._spots[self._slots[row]], counts)

    def turn(self, row: int, die: np.void) -> Findings | None:
        if findings := self._watch.turn(self._spots[self._slots[row]], die):
            note_turn(die, int(die["total"]))
        return findings

    def change(self, row: int, die: np.void) -> str | None:
        """What a die that has changed has shown since."""
        if not self.has(row):
            return None
        return str(self._watch.change(self._spots[self._slots[row]], die)["message"])

    def _begin(self, row: int, state: State) -> None:
        die, slot = state[0], self._open(row)
        counts, fault = die["counts"][: len(die["seen"])], None
        if is_changed(state)[0]:  # Its watch was not stored.
            fault = die["seen"] - counts
        elif die["ending"] > 0 and not die["turned"]:
            fault = die["seen"]
        self._cells[slot] = 0
        self._watch.begin(self._spots[slot], die, fault)

    def _open(self, row: int) -> int:
        if not self._free:
            more = len(self._spots) // 4 + 2
            self._free += reversed(range(len(self._spots), len(self._spots) + more))
            self._spots = np.append(self._spots, fresh_state(self.fields, more))
            self._cells = self._spots.view(np.float64).reshape(len(self._spots), -1)
        self._slots[row] = slot = self._free.pop()
        return slot
