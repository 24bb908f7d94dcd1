"""JSON in a file, with the meaning that it has on the bus."""

from collections.abc import Iterator
from itertools import chain, islice

from deciban.errors import InputError, shown
from deciban.files.cells import Faces
from deciban.files.columns import FACE, key
from deciban.files.input_file import InputFile
from deciban.files.objects import read_objects
from deciban.files.records import Record
from deciban.files.rows import CHUNK
from deciban.protocol.commands import Command, Reset
from deciban.protocol.parsing import parse_one
from deciban.protocol.receipts import Totals
from deciban.tracking.export import Audit, is_model
from deciban.words import listed

BATCH = 10_000
_THROWN = {"face", "faces", "evidence"}
_FIELDS = {*_THROWN, "counts", "count", "die", "source", "seq", "model", "time"}


class Messages:
    """Hands commands to the tracker in batches, and traces what it refuses back to a line."""

    def __init__(self, infile: InputFile) -> None:
        self._infile = infile
        self._commands: list[Command] = []
        self._lines: list[int] = []
        self._totals = Totals()

    def add(self, line: int, command: Command | InputError) -> None:
        if isinstance(command, InputError):
            self._flush()  # An earlier line may be wrong too.
            self._infile.refuse(command, line)
            return
        self._commands.append(command)
        self._lines.append(line)
        if len(self._commands) >= BATCH:
            self._flush()

    def finish(self) -> None:
        self._flush()
        if self._totals.duplicates:
            self._infile.note(f"duplicates dropped by `seq`: {self._totals.duplicates:,}.")
        if self._totals.missing > 0:
            self._infile.note(f"throws missing by `seq`: {self._totals.missing:,}.")

    def _flush(self) -> None:
        infile, commands, lines = self._infile, self._commands, self._lines
        self._commands, self._lines = [], []
        if not commands:
            return
        outcome, skipped = infile.tracker.apply(commands), infile.skipped
        for refusal in outcome.refusals:
            # A capture may begin after a die's last throw, and still hold its reset.
            if not isinstance(commands[refusal.command], Reset):
                infile.refuse(refusal.reason, lines[refusal.command])
        infile.skipped = max(infile.skipped, skipped + outcome.totals.invalid)
        infile.throws += outcome.totals.throws + outcome.totals.duplicates
        infile.throws += sum(not isinstance(c, Reset) and bool(c.evidence) for c in commands)
        self._totals.add(outcome.totals)


def read_json(records: Iterator[Record], infile: InputFile, faces: Faces) -> None:
    sample = list(islice(records, CHUNK))
    if len(sample) == 1:
        sample = [(sample[0][0], value) for value in _unwrapped(sample[0][1])]
    values = [value for _, value in sample]
    if values and is_model(values[0]):
        return _audit(chain(sample, records), infile)
    keys = list(
        dict.fromkeys(name for value in values if isinstance(value, dict) for name in value)
    )
    options = infile.options
    has_block = any(isinstance(v, dict) and isinstance(v.get("counts"), dict) for v in values)
    if keys and (options.columns or options.shape or (_THROWN.isdisjoint(keys) and not has_block)):
        return read_objects(chain(sample, records), values, keys, infile, faces)

    die = None if "die" in keys else infile.die
    clauses = ["die from 'die'" if die is None else f"one die, {shown(die)}"]
    if ignored := [name for name in keys if name not in _FIELDS]:
        clauses.append(f"ignored {listed(map(shown, ignored))}")
    infile.note(f"read as JSON throws, as on the bus: {'; '.join(clauses)}.")
    messages = Messages(infile)
    for line, value in chain(sample, records):
        named = isinstance(value, dict) and "die" in value
        try:
            throws: Command | InputError = parse_one(_unbroken(value), None if named else die)
        except InputError as error:
            throws = error
        messages.add(line, throws)
    return messages.finish()


def _unwrapped(document: object) -> list[object]:
    """The throws in `{"rolls": [...]}`, or in an object that holds only a list for each die."""
    if not isinstance(document, dict) or not _THROWN.isdisjoint(document):
        return [document]
    if not all(isinstance(value, list) for value in document.values()):
        return [document]
    if len(document) == 1 and key(name := next(iter(document))) in FACE:
        return list(document[name])
    return [{"die": die, "faces": faces} for die, faces in document.items()]


def _unbroken(value: object) -> object:
    if isinstance(value, InputError):
        raise value
    return value


def _audit(records: Iterator[Record], infile: InputFile) -> None:
    tracker, unused = infile.tracker, ", not under --model" if infile.catalogue.served else ""
    if infile.to_send or len(tracker):
        raise infile.error("an export is replayed by itself, without other files or --broker.")
    for name in infile.catalogue.overrides:
        raise infile.error(f"an export holds its own models. Leave out the override of {name}.")
    infile.note(f"read as an export: each round under the model that it followed{unused}.")
    audit, line = Audit(tracker), 0
    try:
        for line, record in records:  # noqa: B007
            audit.take(_unbroken(record))
            infile.throws += not is_model(record)
        audit.flush()
    except InputError as error:
        raise infile.error(f"{error} Export the journal again.", line) from None
