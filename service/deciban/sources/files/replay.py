"""Reads files, whatever they hold, and judges their throws."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from deciban.errors import InputError
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.protocol.checks import MAX_NAME
from deciban.protocol.commands import Bulk, Command, Faces
from deciban.sources.files.cells import KnownFaces, folded
from deciban.sources.files.formats.content import Text, label_of, opened, unpacked
from deciban.sources.files.formats.delimited import delimited
from deciban.sources.files.formats.records import is_json, records
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.input_file import Found, InputFile, Parsed
from deciban.sources.files.judging import judge, judge_what_waits
from deciban.sources.files.messages import is_capture, read_capture
from deciban.sources.files.objects import read_json
from deciban.sources.files.options import Options
from deciban.sources.files.tables import read_arms, read_table
from deciban.tracking.outcome import Outcome
from deciban.tracking.tracker import Tracker

Say = Callable[[str], None]


def replay_files(
    paths: Sequence[str],
    tracker: Tracker,
    options: Options,
    say: Say,
    recorder: Callable[[str, str], Callable[[Outcome], None]] | None = None,
) -> None:
    """`recorder` gives, for a file's path and label, whatever is to be told of its throws."""
    spellings, stems, seen = dict[str, str](), Counter(map(_stem, paths)), set()
    is_export, by_arm = False, {} if paths else options.by_arm
    if InputFile("", options, catalogue=tracker.catalogue).are_arms(list(stems)):
        by_arm = dict(zip(stems, paths, strict=False)) if len(stems) == len(paths) else {}
    if not (paths or by_arm):
        raise InputError("name a file; or one for each arm, with --arm NAME=FILE.")
    for path in [" and ".join(by_arm.values())] if by_arm else paths:
        if (place := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is given twice, so its throws would count twice.")
        seen.add(place)
        name = " and ".join(map(_stem, by_arm.values())) or _stem(path)
        label, die = label_of(path), label_of(name if stems[name] < 2 else path)[-MAX_NAME:]
        infile = InputFile(label, options, say, die, tracker.catalogue, bool(recorder), spellings)
        own = [recorder(path, label)] if recorder else []
        tracker.observers += own
        if by_arm:
            judge(partial(_read_arms, by_arm), tracker, infile)
        else:
            with opened(path) as stream:
                judge(partial(read, stream), tracker, infile)
        tracker.observers = [each for each in tracker.observers if each not in own]
        is_export |= infile.is_export
    if not (recorder or is_export):
        judge_what_waits(tracker)

    # On the bus, and so in JSON, ids are exact: a slip in one makes a second die.
    for die in tracker:
        bare = " ".join(word.strip(".,;:") for word in folded(die).split())
        if (first := spellings.setdefault(bare, die)) != die:
            say(f"{first!a} and {die!a} look alike, but count as two dice.")
            break


def usual_faces(infile: InputFile) -> KnownFaces:
    """Those by which to find a table's top, before any row has named its model."""
    return KnownFaces(infile.catalogue.served[:1] or [Model.load("d6")])


def read(stream: io.BufferedReader, infile: InputFile) -> Found:
    faces, arms = usual_faces(infile), list(infile.options.by_arm)
    stream.seek(0)
    with unpacked(stream, infile, faces.are_in) as content:
        if arms and (isinstance(content, Text) or "" in content):
            raise InputError("it has no sheets. Give each arm's file in --arm NAME=FILE alone.")
        if isinstance(content, Text) and is_json(content.head):
            yield from read_json(records(content, infile), infile, faces)
        elif isinstance(content, Text) and is_capture(content.head):
            yield from read_capture(content, infile)
        elif isinstance(content, Text):
            yield from read_table(delimited(content, infile, faces.is_thrown), infile, faces)
        elif arms or infile.are_arms(list(content)):
            yield from read_arms(zip(arms or content, content.values(), strict=True), infile, faces)
        else:
            for name, table in content.items():
                if len(content) > 1 and not infile.options.one_die:
                    infile.die = name[:MAX_NAME]
                yield from read_table(table, infile, faces)


def _read_arms(paths: dict[str, str], infile: InputFile) -> Found:
    def tables() -> Iterator[tuple[str, Table]]:
        for arm, path in paths.items():
            with opened(path) as stream, unpacked(stream, whole, faces.are_in) as content:
                if not isinstance(content, Text):
                    yield from ((arm, table) for table in content.values())
                elif is_json(content.head) or is_capture(content.head):
                    raise InputError("an arm's own file must be a table. In JSON, give each `arm`.")
                else:
                    yield arm, delimited(content, infile, faces.is_thrown)

    faces, whole = usual_faces(infile), replace(infile, options=replace(infile.options, arm=()))
    return read_arms(tables(), infile, faces)


def values_in(path: str, column: str | None, say: Say) -> list[float]:
    """All the numbers of a file, whatever dice or arms they are of."""
    stop = {"tolerance": 1, "alpha": 0.05, "beta": 0.05}
    anything = Catalogue([Model("values", {"kind": "mean", "target": 0, "stop": stop})])
    options = Options(value_column=[column] if column else (), one_die=True, as_is=True)
    values, tracker = list[float](), Tracker()
    tracker.serve(anything)

    def kept(infile: InputFile) -> Found:
        for batch in read(stream, infile):
            for each in batch.commands if isinstance(batch, Parsed) else ():
                if isinstance(each, Bulk) and each.numbers:
                    values.extend(each.numbers.values.tolist())
                elif isinstance(each, Command) and isinstance(each.what, Faces):
                    values.extend(each.what.faces)
            yield batch

    with opened(path) as stream:
        judge(kept, tracker, InputFile(label_of(path), options, say, "values", anything))
    return values


def _stem(path: str) -> str:
    name = Path(path)
    plain = Path(name.stem if name.suffix.lower() == ".gz" else name)
    return "stdin" if path == "-" else plain.stem
