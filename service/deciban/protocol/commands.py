"""What a tracker can be told. Faces are still as the sender wrote them."""

import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from deciban.inference.arrays import Floats, Ints
from deciban.inference.numbers.histograms import Histogram
from deciban.inference.reports import Raised

MARKS = 2**32


class _Kind(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A cluster stores commands, so a tag never changes, and a new field goes at the end."""


class Faces(_Kind, tag="faces"):
    """Single throws, in order."""

    faces: list[Any]


class Values(Faces, tag="values"):
    """Numbers, in the place of faces."""

    exposure: float | None = None
    """The time, area or product that each is a total over."""


class Buckets(_Kind, tag="buckets"):
    """Numbers that are new, in no order."""

    histogram: Histogram


class Counts(_Kind, tag="counts"):
    """A block of throws, in no order."""

    counts: dict[Any, int]


class RunningTotals(_Kind, tag="totals"):
    """A source's counters. Each counts by its rise."""

    totals: dict[Any, int]


class Reading(_Kind, tag="reading"):
    evidence: dict[str, Any]


class Bundle(_Kind, tag="bundle"):
    """The throws of a device's message that has one number for them all."""

    parts: "list[Command]"


class Wrong(_Kind, tag="wrong"):
    """Throws that are refused already. They come this far to use up their numbers."""

    reason: str
    size: int = 1


class Skip(_Kind, tag="skip"):
    """A numbered message that an input has filtered out. Its number is not missing."""


class Reset(_Kind, tag="reset"):
    """Start the die's next round, or remove the die."""

    forget: bool = False
    transaction: str | None = None
    """A reset takes effect once for each of these, for its die."""
    if_idle_since: float | None = None
    """It is passed over if the die has been told something after this time."""
    revision: str | None = None
    """The new round is this revision's. If the present one is already, it goes on."""


class Close(_Kind, tag="close"):
    """There is no more to come: judge what waits."""

    transaction: str | None = None
    ends_round: bool = True
    """The end of a file does not."""


class Retract(_Kind, tag="retract"):
    """Take back one of the die's latest throws."""

    mark: int
    """From `mark_of`."""
    transaction: str | None = None


class Rewind(_Kind, tag="rewind"):
    """Undo a round's latest throws. The journal has this, and then those that stand."""

    throws: int


def mark_of(source: str, seq: int) -> int:
    """A throw's source and number in four bytes, which is enough to tell a hundred apart."""
    return (zlib.crc32(source.encode()) + seq) % MARKS


Cumulative = Literal["", "perhaps", "likely"]
"""Whether a die's counts are really running totals."""


class Tallied(_Kind, tag="c"):
    """A block as it was judged. The journal has these, and an export gives them back."""

    counts: list[int]
    """By symbol."""
    is_period: bool = False
    unknown: dict[str, int] = {}
    cumulative: Cumulative = ""
    arm: int = 0
    """The place of the one that has shown those unknown faces."""
    histograms: dict[int, Histogram] = {}
    """By arm, if it is of numbers."""
    pair: int = 0
    """With many arms: the place of the later one. The rest is then as that pair's model has it."""

    def plus(self, other: "Tallied") -> "Tallied":
        histograms = dict(self.histograms)
        for arm, each in other.histograms.items():
            histograms[arm] = histograms[arm].plus(each) if arm in histograms else each
        counts = [one + more for one, more in zip(self.counts, other.counts, strict=True)]
        return Tallied(counts, histograms=histograms)


class Resume(_Kind, tag="resume"):
    """Start a round of an export, whose earlier rounds may have been pruned."""

    round: int
    model_digest: str


class Epilogue(_Kind):
    """What a round's journal lacks, such as its late throws. An export has this in their place."""

    late: list[int]
    """By symbol."""
    alerts: list[Raised]
    extras: dict[str, Any] | None = None


class Restore(_Kind, tag="restore"):
    epilogue: Epilogue


Block = Counts | RunningTotals | Buckets
Observation = Faces | Values | Block | Reading
Action = Reset | Close | Retract
Kind = Observation | Bundle | Wrong | Skip | Action | Tallied | Rewind | Resume | Restore


class Pulled(_Kind):
    """What a pull knows of a block, whose `time` is the start of its slice."""

    until: float
    """The slice's end. The next block of that source and arm starts no sooner."""
    earliest: float
    latest: float
    """When its throws may have happened, by the worker's clock and not by Prometheus's."""


class Command(_Kind):
    """The one envelope, from every door to the tracker."""

    die: str
    what: Kind
    source: str | None = None
    seq: int | None = None
    """The first throw's number."""
    model: str | None = None
    time: float | None = None
    arm: Any = None
    settled: int = 0
    """The sender will never send the numbers up to this one again."""
    check: str | None = None
    """The sender's own digest of its throws so far, kept for it."""
    origin: tuple[str, int] | None = None
    """The `source` and `seq` that it had before it was passed on."""
    arrived: float | None = None
    """When a gateway took it."""
    opening: bytes = b""
    """With an `origin`: the marks of the first numbers of that source's run."""
    pulled: Pulled | None = None

    @property
    def size(self) -> int:
        """How many numbers it takes."""
        if isinstance(self.what, Faces):
            return len(self.what.faces)
        return self.what.size if isinstance(self.what, Wrong) else 1

    @property
    def throws(self) -> int:
        """How many it holds."""
        match self.what:
            case Faces() | Wrong():
                return self.size
            case Counts(counts):
                return sum(counts.values())
            case Buckets(histogram):
                return histogram.count
            case Bundle(parts):
                return sum(each.throws for each in parts)
        return 0

    def followed_by(self, reading: Reading) -> "list[Command]":
        """With a reading, which takes the next number."""
        after = msgspec.structs.replace(self.part(self.size, self.size), what=reading)
        return [msgspec.structs.replace(self, check=None), after]

    def part(self, start: int, stop: int) -> "Command":
        """Of its numbers, counted from 0."""
        part = msgspec.structs.replace(self, seq=self.seq and self.seq + start)
        if isinstance(self.what, Faces):
            part.what = msgspec.structs.replace(self.what, faces=self.what.faces[start:stop])
        elif isinstance(self.what, Wrong):
            part.what = Wrong(self.what.reason, stop - start)
        if self.origin:
            source, seq = self.origin
            part.origin = source, seq + start
        if stop < self.size:
            part.check = None
        return part


class Numbers(NamedTuple):
    """What throws of a model of numbers have beside their symbols, which are their arms."""

    values: Floats
    exposures: Floats
    """It is empty, or has 0 for a value with none."""

    def at(self, places: Ints | slice) -> "Numbers":
        exposures = self.exposures[places] if len(self.exposures) else self.exposures
        return Numbers(self.values[places], exposures)


class Bulk(NamedTuple):
    """Throws of many dice, in arrays. Throw i is of `names[dice[i]]`, whose model is named at the
    same place in `models`, and shows the symbol `faces[i]` of that model."""

    names: Sequence[str]
    models: Sequence[str | None]
    dice: Ints
    faces: Ints
    numbers: Numbers | None = None


def join_faces(earlier: Command, later: Command) -> bool:
    """Add the later one's faces to the earlier, if the two differ in nothing else."""
    if not (isinstance(earlier.what, Faces) and isinstance(later.what, Faces)):
        return False
    if msgspec.structs.replace(earlier.what, faces=later.what.faces) != later.what:
        return False
    if msgspec.structs.replace(earlier, what=later.what, check=later.check) != later:
        return False
    earlier.what.faces += later.what.faces
    earlier.check = later.check
    return True


def as_fields(command: Command) -> dict[str, Any]:
    """An observation's `arm` and what it holds, as a message or an export names them."""
    arm = {} if command.arm is None else {"arm": command.arm}
    match command.what:
        case Values(values, exposure):
            return arm | {"values": values} | ({} if exposure is None else {"exposure": exposure})
        case Buckets(histogram):
            bounds = [*map(repr, histogram.bounds), "+Inf"]
            buckets = dict(zip(bounds, histogram.below, strict=True))
            return arm | {"buckets": buckets, "sum": histogram.sum}
    return arm | msgspec.structs.asdict(command.what)
