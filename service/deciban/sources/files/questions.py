"""People take the first reading that is offered. So each is tried on the whole file first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from deciban.errors import InputError
from deciban.protocol.commands import Bulk
from deciban.sources.files.applying import apply_parsed
from deciban.sources.files.input_file import Found, InputFile, Parsed
from deciban.sources.files.options import Doubt, Way
from deciban.tracking.tracker import Tracker
from deciban.words import counted

Reader = Callable[[InputFile], Iterable[Found]]
"""Reads a file from its start."""

MOST_TRIED, DEEPEST = 24, 3
ENOUGH = 1_000_000
"""A reading that has given so many throws is not tried further."""
OPTIONS = (
    "Say what its columns are: --face-column C, --value-column C, --count-column C, or "
    "--count-column FACE=C with --total-column T."
)


def asking(read: Reader, infile: InputFile) -> Iterator[Found]:
    """What `read` finds. A Doubt that it raises is left with the ways that work."""
    try:
        yield from read(infile)
    except Doubt as doubt:
        failures: list[str] = []
        ways: dict[str, Way] = {}
        for way in _that_work(read, infile, doubt, Way("", {}), failures):
            ways.setdefault(way.meaning, way)
        reason = str(doubt)
        if not ways:
            why = f": {failures[0].removeprefix(infile.label).lstrip(':, ')}" if failures else "."
            reason += f" No reading fits all of it{why}" + f" {OPTIONS}" * bool(doubt.cells)
        raise Doubt(reason, list(ways.values()), doubt.cells) from None


def _that_work(
    read: Reader, infile: InputFile, doubt: Doubt, before: Way, failures: list[str], depth: int = 1
) -> Iterator[Way]:
    """One that leads to another doubt is offered with each answer to that."""
    for way in islice(doubt.ways, MOST_TRIED // depth**2):
        more = _joined(before.options, way.options)
        meaning = "; ".join(filter(None, [before.meaning, way.meaning]))
        try:
            options = replace(infile.options, **_joined({"where": infile.options.where}, more))
            trial = InputFile(infile.label, options, die=infile.die, catalogue=infile.catalogue)
            throws = _throws_in(read(trial), trial)
        except Doubt as further:
            failures.append(str(further))
            if depth < DEEPEST and not (further.cells and doubt.cells):
                so_far = Way(meaning, more)
                yield from _that_work(read, infile, further, so_far, failures, depth + 1)
        except InputError as error:
            failures.append(str(error))
        else:
            meaning = "; ".join(filter(None, [trial.reading, meaning]))
            yield Way(f"{meaning}: {throws}.", more)


def _joined(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    where = [*first.get("where", ()), *second.get("where", ())]
    return first | second | ({"where": where} if where else {})


def _throws_in(found: Iterable[Found], trial: InputFile) -> str:
    def enough() -> Iterator[Found]:
        for batch in found:
            yield batch
            bulks = batch.commands if isinstance(batch, Parsed) else ()
            sizes.extend(len(each.faces) for each in bulks if isinstance(each, Bulk))
            if sum(sizes) >= ENOUGH:
                return

    sizes, tracker = list[int](), Tracker()
    tracker.serve(trial.catalogue)
    throws = apply_parsed(enough(), tracker, trial)
    if len(trial.arms) == 1:
        raise trial.error(f"that leaves only the arm {trial.arms.pop()}.")
    model = trial.catalogue.default
    text = counted(throws, "value" if model and model.takes_numbers else "throw")
    return f"{text} or more" if sum(sizes) >= ENOUGH else text
