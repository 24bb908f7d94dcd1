"""What only some dice need besides their records: those that take counts, and those that turn."""

from itertools import zip_longest
from typing import Any, Self

import msgspec

from deciban.inference.numbers.histograms import Histogram
from deciban.inference.reports import Kind, Raised
from deciban.inference.scatter import Scatter
from deciban.inference.watches.alerts import TURNS
from deciban.inference.watches.base import Further
from deciban.protocol.commands import Cumulative
from deciban.tracking.periods import Periods
from deciban.tracking.totals import Counter, Growth


class Start(msgspec.Struct, omit_defaults=True):
    """Of a round that must count nothing from before it."""

    time: float
    revision: str | None = None
    set_aside: int = 0
    straddling: set[str] = set()
    """The counters whose next rise may be partly from before."""


class Senders(msgspec.Struct, omit_defaults=True):
    """What is known of a die's input. Under `repeat` it carries over to the next round."""

    counters: dict[str, Counter] = {}
    pulled: dict[str, float] = {}
    """How far each pull has come. These two are by arm and source, and outlast a reset."""
    start: Start | None = None
    heard: dict[int, float] = {}
    """By arm, if its throws are timed: when it last had any, by the worker's clock."""
    is_closed: bool = False
    newcomers: dict[str, tuple[int, list[int]]] = {}
    """Sources that have sent totals only once: after how many periods they came, and with what."""
    growth: dict[str, Growth] = {}
    are_cumulative: bool = False
    periods: Periods | None = None
    times: dict[int, float] = {}
    """By arm: of its last single throws."""
    refusals: float = 0.0
    """It rises with each one, and falls with each throw that counts."""

    def forgive(self, throws: int) -> None:
        self.refusals = max(0.0, self.refusals - throws / 2)


class Trail(msgspec.Struct, array_like=True):
    """It lags a die's counts by some ten blocks, so what they have beyond it has come lately."""

    seen: list[float] = []
    unpaired: list[float] = []
    unknown_by_arm: dict[int, float] = {}

    def follow(self, seen: list[int], unpaired: list[int], unknown_by_arm: dict[int, int]) -> None:
        self.seen, self.unpaired = _towards(seen, self.seen), _towards(unpaired, self.unpaired)
        for arm, unknown in unknown_by_arm.items():
            [self.unknown_by_arm[arm]] = _towards([unknown], [self.unknown_by_arm.get(arm, 0.0)])


def _towards(counts: list[int], trail: list[float]) -> list[float]:
    return [at + (count - at) / 10 for count, at in zip_longest(counts, trail, fillvalue=0)]


class Extras(msgspec.Struct, omit_defaults=True):
    """It is stored by its fields' names. Counts are by symbol."""

    senders: Senders = msgspec.field(default_factory=Senders)
    alerts: list[Raised] = []
    """Those that its record does not hold."""

    scatter: Scatter | None = None
    """Of all the round's periods, late ones too."""
    periods: int = 0
    weakening: float = 1.0
    """These two are as of the verdict."""
    is_series: bool = False
    """Whether it needs several periods for a verdict."""
    cumulative: Cumulative = ""
    unknown: dict[str, int] = {}
    unknown_by_arm: dict[int, int] = {}
    trail: Trail | None = None
    alone: int = 0
    """How many periods in a row have had only the first arm."""

    leading_arm: int | None = None
    turn: list[int] = []
    """A block with no time, of that arm, which waits for the other's."""
    histograms: dict[int, Histogram] = {}
    """Likewise, by arm."""
    unpaired: list[int] = []
    before_pairs: list[int] | None = None
    """What was unpaired at the first pair of such blocks."""

    seen_at_turn: list[int] = []
    """When the watch last turned."""
    paired_at_turn: list[float] = []
    seen_before_turn: list[int] = []
    """Before the throws that made it turn."""
    readings: list[int] = []
    """Since the verdict, or since that turn."""
    further: Further = msgspec.field(default_factory=Further)
    paired: list[float] = []
    change: str | None = None
    """These two are from an export, which has no watch."""

    @property
    def has_trouble(self) -> bool:
        return any(each.kind not in TURNS for each in self.alerts)

    def has_raised(self, kind: Kind) -> bool:
        return any(each.kind == kind for each in self.alerts)

    def for_an_export(self, paired: list[float], *, has_late: bool) -> dict[str, Any] | None:
        """None if the round's own blocks would bring it all back."""
        periods = self.senders.periods
        is_told = self.has_raised("refused") or self.has_raised("totals") or self.readings
        times = self.senders.times
        if not (
            has_late
            or is_told
            or len(set(times.values())) > 1
            or (periods and (periods.throws or periods.absent))
        ):
            return None
        waiting = Senders(periods=periods, times=times)
        told = msgspec.structs.replace(self, senders=waiting, paired=self.paired or paired)
        fields: dict[str, Any] = msgspec.to_builtins(told, str_keys=True)
        return {name: each for name, each in fields.items() if each and name != "further"} or None

    def after_a_reset(self) -> Self | None:
        kept = Senders(self.senders.counters, self.senders.pulled, self.senders.start)
        return type(self)(kept) if kept != Senders() else None
