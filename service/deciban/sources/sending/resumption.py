"""Tells whether a worker has had the start of a file already, so that only the rest is sent.

Each message of a file carries a `check`: where the file was, and digests of its die's opening and
of all that die's throws so far. The worker keeps the latest, and gives it back.
"""

import contextlib
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command, Faces, Reset
from deciban.protocol.messages import SentFile
from deciban.protocol.parser import timestamp
from deciban.sources.sending.recording import Recording

OPENING = 64
BEYOND_CHANCE = 20.0
"""Two runs of a die match this well by chance about twice in a thousand million."""


class Checkpoint(NamedTuple):
    digest: str
    weight: float
    """How unlikely another run of the same die is to match so far, as a natural logarithm."""


class Trail:
    """A running digest of one die's throws, however they were stored or cut into messages."""

    def __init__(self, wanted: set[int] | None = None) -> None:
        self.length = 0
        self.marks = {0: Checkpoint("", 0.0)}
        """At the end of the opening, and at each of the lengths that were wanted."""
        self.times: tuple[float, float] | None = None
        """The earliest and the latest, of the throws that have one."""
        self._wanted = {OPENING, *(wanted or ())}
        self._hash = hashlib.sha256()
        self._faces = Counter[str]()

    @property
    def opening(self) -> Checkpoint:
        return self.marks.get(OPENING, self.marks[0])

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:16]

    def add(self, command: Command) -> None:
        if isinstance(command.what, Reset):
            self._hash.update(b"reset")
            return
        if (time := command.time) is not None:
            first, last = self.times or (time, time)
            self.times = min(first, time), max(last, time)
        held, *exposure = msgspec.structs.astuple(command.what)
        for thrown in held if isinstance(command.what, Faces) else [held]:
            arm = list(filter(None, [command.arm, *exposure]))
            self._hash.update(ascii((thrown, command.model, command.time, *arm)).encode())
            self._faces[str(thrown)] += 1
            self.length += 1
            if self.length in self._wanted:
                # By the die's own shares: a line that only passes gives the same file every day.
                weight = sum(n * math.log(self.length / n) for n in self._faces.values())
                self.marks[self.length] = Checkpoint(self.digest, weight)


@dataclass
class Resumption:
    """The source that a file goes on under, and how many of each die's throws it has sent."""

    recording: Recording
    source: str
    sent: dict[str, int] = field(default_factory=dict)

    def rest(self) -> Iterator[tuple[int, Command, Trail]]:
        """Each command to send, with its place in the file and its die's trail through it."""
        trails: defaultdict[str, Trail] = defaultdict(Trail)
        for place, command in enumerate(self.recording):
            trail = trails[command.die]
            skipped = self.sent.get(command.die, 0) - trail.length
            trail.add(command)
            if skipped <= 0:
                yield place, command, trail
            elif trail.length > self.sent[command.die]:
                yield place, command.part(skipped, command.size), trail

    def check(self, trail: Trail) -> str:
        parts = self.recording.name, trail.opening.digest, trail.digest, *(trail.times or ())
        return ":".join(map(str, parts))


@dataclass
class _Likeness:
    """How a file compares with what one source has sent."""

    sent: dict[str, int] = field(default_factory=dict)
    same_place: bool = False
    differs: str | None = None
    """A die whose throws are not those that were sent."""
    weight: float = 0.0
    opening_weight: float = 0.0


def resume(
    recording: Recording, files: Mapping[str, Sequence[SentFile]], source: str | None
) -> Resumption:
    """`files` are the worker's, by die. `source` is the one that the user has named, if any."""
    plan = _recognise(recording, files, source)
    if source is None:
        _check_times(plan, files)
    return plan


def _check_times(plan: Resumption, files: Mapping[str, Sequence[SentFile]]) -> None:
    """A file that joins others, or is the end of one, does not begin like them."""
    spans: defaultdict[str, list[tuple[float, float, str]]] = defaultdict(list)
    for die, sent in files.items():
        for each in (each for each in sent if each.source != plan.source):
            with contextlib.suppress(ValueError):
                first, last = map(float, each.check.split(":")[3:])
                spans[die].append((first, last, each.source))
    for _, command, _ in plan.rest() if spans else ():
        if command.time is None or command.seq:
            continue
        for first, last, other in spans.get(command.die, ()):
            if first <= command.time <= last:
                raise InputError(
                    f"{plan.recording.label}: nothing was sent, because {other} has sent throws "
                    f"of {shown(command.die)} from {timestamp(first)} to {timestamp(last)}, and "
                    "so would this. Take those rows out; or if they are other throws, add "
                    f"--source {plan.source}."
                )


def _recognise(
    recording: Recording, files: Mapping[str, Sequence[SentFile]], source: str | None
) -> Resumption:
    known = _compare(recording, files)
    if source is not None:
        suspects = {name: each for name, each in known.items() if name == source}
    else:
        suspects = {name: each for name, each in known.items() if each.same_place} or {
            name: each
            for name, each in known.items()
            if not each.differs or each.opening_weight >= BEYOND_CHANCE
        }
    if not suspects:
        return Resumption(recording, source or recording.name)

    alike = [name for name, each in suspects.items() if not each.differs]
    if not alike:
        name, changed = next(iter(suspects.items()))
        raise InputError(
            f"{recording.label}: nothing was sent, because the first "
            f"{changed.sent[changed.differs or '']:,} throws of {shown(changed.differs)} are not "
            f"those that were sent before as {name}. If all of its throws are new, add --source "
            "with a new name. If it corrects the old ones, first remove its dice with "
            "`deciban reset DIE --forget`."
        )
    name = max(alike, key=lambda name: known[name].weight)
    best = known[name]
    if source or best.weight >= BEYOND_CHANCE or (best.same_place and len(alike) == 1):
        return Resumption(recording, name, best.sent)
    raise InputError(
        f"{recording.label}: nothing was sent, because it begins like the "
        f"{sum(best.sent.values()):,} throws that were sent before as {name}, and that could be "
        f"chance. If it is the same log, add --source {name}. If all of its throws are new, add "
        "--source with a new name."
    )


def _compare(recording: Recording, files: Mapping[str, Sequence[SentFile]]) -> dict[str, _Likeness]:
    known: defaultdict[str, _Likeness] = defaultdict(_Likeness)
    trails = {
        die: Trail({each.checked or each.seq for each in sent})
        for die, sent in files.items()
        if sent
    }
    for command in recording if trails else ():
        if trail := trails.get(command.die):
            trail.add(command)
    unchecked = {each.source for sent in files.values() for each in sent if not each.check}
    starts = recording.starts_named(unchecked)
    for die, trail in trails.items():
        for each in files[die]:
            likeness, mark = known[each.source], trail.marks.get(each.checked or each.seq)
            place, opening, digest = [*each.check.split(":"), "", ""][:3]
            likeness.sent[die] = each.seq
            likeness.same_place |= recording.name in (each.source, place)
            if not each.check:  # Only its name can tell what it was.
                likeness.same_place |= each.source == recording.content_name
                digest = mark.digest if mark and each.source in {*starts, recording.name} else ""
            if mark and mark.digest == digest:
                likeness.weight += mark.weight
            else:
                likeness.differs = die
            if opening == trail.opening.digest:
                likeness.opening_weight += trail.opening.weight
    return known
