"""After its decision a die is watched for as long as it is thrown.

Each way in which it could go wrong keeps a Shiryaev-Roberts sum, R = (R + 1) x the throw's
likelihood ratio. For a healthy die, R less the number of throws is a martingale. So if `changed`
waits until the sums' mean reaches `false_alarm_every`, that many throws pass, on average, between
false alerts.

A fault is over when a CUSUM of healthy against half of the fault's shift reaches 1,000, unless the
same throws point to another fault. Then the sums go on, and the watch is armed again.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from deciban.inference.arrays import Field, Floats, Ints
from deciban.inference.definition import Section

RECOVERY = 1_000.0
DOUBT = 2.0
"""That half stays so many standard errors short of the shift, which its first throws overstate."""
ANOTHER_FAULT = 100.0
"""With this much evidence of another fault in its last throws, a die has not recovered."""
A_HINT = 2.0
"""And with this much, it is too early to say."""
LARGEST_STEP, LARGEST_SUM = 64.0, 1e200
"""Far above any threshold, so capping a log ratio or a sum here changes no alert."""

UNWATCHED, NEW = -1, -2
"""In place of a die's slot: its round is open; its watch begins with its next throw."""

# Every cell of a watch is a float, so that a loop sees one plain row. These come first.
AT, FAULTY, CULPRIT, FORTUNE, QUIET_AT, SPELL_AT, FIRST_SUM = range(7)
_FIRST = (
    "at",  # The number of the die's latest throw.
    "faulty",
    "culprit",  # The alternative that the fault looks like.
    "fortune",  # The CUSUM, as a ratio.
    "quiet_at",  # The last throw at which that stood at 1.
    "spell_at",  # The last throw before the fault.
)

Findings = dict[str, Any]


class WatchTable(Section, frozen=True):
    """`[watch]`, in a model file."""

    false_alarm_every: Annotated[float, msgspec.Meta(ge=10, le=1e18)] = 1e9
    alerts: tuple[Literal["changed", "stuck", "dependent"], ...] = ("changed", "stuck", "dependent")


class Watch(ABC):
    """A `spot` is one die's watch, and a `die` its record."""

    def __init__(self, every: float, preference: Floats, own: Sequence[Field]) -> None:
        """`preference` is by alternative, and only breaks ties."""
        self._threshold, self._favour = every * len(preference), 1 + 1e-6 * preference
        by_alternative = (Field(name, shape=preference.shape) for name in ("sums", "marks"))
        fields = (*map(Field, _FIRST), *by_alternative, *own)
        self.fields = [each._replace(type="<f8") for each in fields]
        """A mark is the last throw after which its sum was low: about where a change began."""

    @abstractmethod
    def step(
        self, cells: Floats, slots: Ints, rows: Ints, symbols: Ints, start: int, stop: int
    ) -> int:
        """Give each throw to the watch in `cells[slots[row]]`. Returns `stop`, or else the place
        of a throw that made a `turn` due, or of one not taken because its watch is NEW."""

    @abstractmethod
    def step_counts(self, spot: np.void, counts: Ints) -> bool:
        """Give a watch a block of throws. Returns whether a `turn` is due."""

    def begin(self, spot: np.void, die: np.void, fault: Ints | None) -> None:
        """`fault` has the counts that show the die to be faulty, if it is."""
        spot["at"] = die["total"]
        spot["marks"][:] = die["total"]
        if fault is not None:
            spot["spell_at"] = die["total"] - fault.sum()
            self._accuse(spot, die, self._blame(spot, die, fault))

    def turn(self, spot: np.void, die: np.void) -> Findings | None:
        """The fields of the alert that is due, if one still is on a closer look."""
        was_faulty, span = spot["faulty"], spot["at"] - spot["quiet_at"]
        if was_faulty and (others := spot["sums"].mean()) < ANOTHER_FAULT * span:
            if others > A_HINT * span or self._overshoots(spot):
                spot["fortune"] = RECOVERY / 10  # More throws will tell.
                return None
            spot["faulty"] = False
            return {"kind": "recovered", **self._recovery(spot, die)}
        culprit = int((spot["sums"] * self._favour).argmax())
        spot["spell_at"] = spot["marks"][culprit]
        self._take_over(spot, culprit)
        self._accuse(spot, die, culprit)
        return None if was_faulty else {"kind": "changed", **self.change(spot, die)}

    @abstractmethod
    def change(self, spot: np.void, die: np.void) -> Findings:
        """What a faulty die has shown since it changed."""

    @abstractmethod
    def _recovery(self, spot: np.void, die: np.void) -> Findings: ...

    @abstractmethod
    def _blame(self, spot: np.void, die: np.void, counts: Ints) -> int:
        """Begin a spell with these counts. Returns the alternative that they look most like."""

    @abstractmethod
    def _take_over(self, spot: np.void, culprit: int) -> None:
        """Begin a spell with the throws since an alternative's mark."""

    def _overshoots(self, spot: np.void) -> bool:
        """Whether the latest throws are off the other way."""
        return False

    def _accuse(self, spot: np.void, die: np.void, culprit: int) -> None:
        spot["faulty"], spot["culprit"], spot["fortune"] = True, culprit, 1.0
        spot["quiet_at"] = spot["at"]
        spot["sums"][:], spot["marks"][:] = 0, spot["at"]


def least_shift(seen: float, supposed: float) -> float:
    """The smallest to bet on. Other evidence than throws may have flagged a die."""
    return (seen if 0 < seen / supposed < 1 else supposed) / 4


def cells_of(spot: np.void) -> Floats:
    """A watch as a loop sees it."""
    cells: Floats = np.asarray(spot).reshape(1).view(np.float64)
    return cells
