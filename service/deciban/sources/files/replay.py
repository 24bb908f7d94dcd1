"""Reads files as commands, hands those to a tracker, and traces what it refuses back to a line."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import is_inexact
from deciban.protocol.commands import MAX_NAME, Bulk, Close, Command, Faces, Reading, Reset
from deciban.protocol.messages import Totals
from deciban.sources.files.capture import is_capture, read_capture
from deciban.sources.files.cells import KnownFaces, folded
from deciban.sources.files.formats.content import label_of, opened, unpacked
from deciban.sources.files.formats.delimited import delimited
from deciban.sources.files.formats.records import is_json, records
from deciban.sources.files.formats.text import Text
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.messages import Export, read_json
from deciban.sources.files.options import Options
from deciban.sources.files.tables import read_table
from deciban.storage.export import Audit, is_model
from deciban.tracking.applier import UNKNOWN
from deciban.tracking.outcome import Outcome
from deciban.tracking.tracker import Tracker
from deciban.words import listed

Say = Callable[[str], None]


def usual_faces(infile: InputFile) -> KnownFaces:
    """Those by which to find a table's top, before any row has named its model."""
    return KnownFaces(infile.catalogue.served[:1] or [Model.load("d6")])


def read(stream: io.BufferedReader, infile: InputFile) -> Iterator[Parsed | Export]:
    faces = usual_faces(infile)
    with unpacked(stream, infile, faces.are_in) as content:
        if not isinstance(content, Text):
            for name, table in content.items():
                if len(content) > 1 and not infile.options.one_die:
                    infile.die = name[:MAX_NAME]
                yield from read_table(table, infile, faces)
        elif is_json(content.head):
            yield from read_json(records(content, infile), infile, faces)
        elif is_capture(content.head):
            yield from read_capture(content, infile)
        else:
            yield from read_table(delimited(content, infile, faces.is_thrown), infile, faces)


def replay_files(
    paths: Sequence[str],
    tracker: Tracker,
    options: Options,
    say: Say,
    recorder: Callable[[str, str], Callable[[Outcome], None]] | None = None,
) -> None:
    """`recorder` gives, for a file's path and label, whatever is to be told of its throws."""
    spellings, stems, seen = dict[str, str](), Counter(map(_stem, paths)), set()
    is_export = False
    for path in paths:
        if (place := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is given twice, so its throws would count twice.")
        seen.add(place)
        label = label_of(path)
        die = label_of(_stem(path) if stems[_stem(path)] == 1 else path)[-MAX_NAME:]
        infile = InputFile(label, options, say, die, tracker.catalogue, bool(recorder), spellings)
        tracker.observers += (own := [recorder(path, label)] if recorder else [])
        with opened(path) as stream:
            apply_parsed(read(stream, infile), tracker, infile)
        tracker.observers = [each for each in tracker.observers if each not in own]
        is_export |= infile.is_export
    if not (recorder or is_export):
        judge_what_waits(tracker)
    _warn_of_twins(tracker, say)


def values_in(path: str, column: str | None, say: Say) -> list[float]:
    """All the numbers of a file, whatever dice or arms they are of."""
    stop = {"tolerance": 1, "alpha": 0.05, "beta": 0.05}
    anything = Catalogue([Model("values", {"kind": "mean", "target": 0, "stop": stop})])
    options = Options(value_column=[column] if column else (), one_die=True)
    infile, values = InputFile(label_of(path), options, say, "values", anything), list[float]()
    with opened(path) as stream:
        for batch in read(stream, infile):
            for each in batch.commands if isinstance(batch, Parsed) else ():
                if isinstance(each, Bulk) and each.numbers:
                    values += each.numbers.values.tolist()
                elif isinstance(each, Command) and isinstance(each.what, Faces):
                    values += each.what.faces
    return values


def judge_what_waits(tracker: Tracker) -> None:
    """The end of the files closes every period, but no round."""
    tracker.apply([Command(die, Close(ends_round=False)) for die in tracker.unfinished()])


def apply_parsed(found: Iterable[Parsed | Export], tracker: Tracker, infile: InputFile) -> None:
    totals, others = Totals(), 0
    for batch in found:
        if isinstance(batch, Export):
            others += _audit(batch, tracker, infile)
            continue
        outcome, skipped = tracker.apply(batch.commands), infile.skipped
        kinds = [type(each.what) for each in batch.commands if isinstance(each, Command)]
        for place, reason, numbers in outcome.refusals:
            if not numbers and UNKNOWN in reason:
                infile.note_once("unknown", reason)
                continue
            if not batch.lines:
                raise infile.error(reason)
            # A capture may begin after a die's last throw, and still hold its reset.
            if kinds[place] not in (Reset, Close):
                infile.refuse(reason, batch.lines[place])
        infile.skipped = max(infile.skipped, skipped + outcome.totals.invalid)
        others += kinds.count(Reading)
        totals.add(outcome.totals)
        totals.duplicates -= outcome.reprieved
    if totals.duplicates:
        infile.note(f"duplicates dropped by `seq`: {totals.duplicates:,}.")
    if totals.missing > 0:
        infile.note(f"throws missing by `seq`: {totals.missing:,}.")
    if infile.skipped:
        infile.note(f"skipped {infile.skipped:,} invalid, and took {totals.throws + others:,}.")
    if not totals.throws + totals.duplicates + others:
        raise infile.error("there are no throws in it. Check that it is the right file.")


def _audit(export: Export, tracker: Tracker, infile: InputFile) -> int:
    """Returns how many lines of throws there were."""
    unused = ", not under --model" if infile.catalogue.served else ""
    if infile.to_send or len(tracker):
        raise infile.error("an export is replayed by itself, without other files or --broker.")
    for name in infile.catalogue.overrides:
        raise infile.error(f"an export holds its own models. Leave out the override of {name}.")
    infile.note(f"read as an export: each round under the model that it followed{unused}.")
    audit, line, taken, infile.is_export = Audit(tracker), 0, 0, True
    try:
        for line, record in export.records:  # noqa: B007
            if isinstance(record, InputError):
                raise record
            audit.take(record)
            taken += not is_model(record)
        audit.flush()
    except InputError as error:
        raise infile.error(f"{error} Export the journal again.", line) from None
    if series := [shown(die) for die, blocks in audit.older_series.items() if blocks > 1]:
        infile.note(
            f"counts of {listed(series)} are judged with their scatter, and paired only in turn. "
            "Releases before 0.3 did neither, so a stored verdict may differ."
        )
    if inexact := [shown(each.die) for each in tracker.rounds() if is_inexact(each)]:
        infile.note(
            f"cleared, as off by less than the tolerance: {listed(dict.fromkeys(inexact))}. "
            "Releases before 0.3 made a finding of that, so a stored verdict may differ."
        )
    return taken


def _warn_of_twins(dice: Iterable[str], say: Say) -> None:
    """On the bus, and so in JSON, ids are exact: a slip in one makes a second die."""
    firsts: dict[str, str] = {}
    for die in dice:
        if (first := firsts.setdefault(folded(die).strip(".,;:"), die)) != die:
            say(f"{first!a} and {die!a} look alike, but count as two dice.")
            return


def _stem(path: str) -> str:
    name = Path(path)
    plain = Path(name.stem if name.suffix.lower() == ".gz" else name)
    return "stdin" if path == "-" else plain.stem
