"""JSON in a file, with the meaning that it has on the bus."""

from collections.abc import Iterator
from itertools import chain, islice

from deciban.files.catalogue import NO_MODEL
from deciban.files.cells import Faces
from deciban.files.columns import FACE, key
from deciban.files.objects import read_objects
from deciban.files.reading import Reading, listed
from deciban.files.records import Record
from deciban.files.rows import CHUNK
from deciban.inference.errors import InputError, shown
from deciban.tracking.commands import Command, Reset
from deciban.tracking.export import Audit, is_model
from deciban.tracking.parsing import parse_one
from deciban.tracking.reports import Totals

BATCH = 10_000
_THROWN = {"face", "faces", "evidence"}
_FIELDS = {*_THROWN, "die", "source", "seq", "model", "time"}


class Messages:
    """Hands commands to the tracker in batches, and traces what it refuses back to a line."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._commands: list[Command] = []
        self._lines: list[int] = []
        self._totals = Totals()
        self._modelled: set[str] = set()

    def add(self, line: int, command: Command | InputError) -> None:
        if isinstance(command, InputError):
            self._flush()  # An earlier line may be wrong too.
            self._reading.refuse(command, line)
            return
        self._settle_model(line, command)
        self._commands.append(command)
        self._lines.append(line)
        if len(self._commands) >= BATCH:
            self._flush()

    def finish(self) -> None:
        self._flush()
        if self._totals.duplicates:
            self._reading.note(f"duplicates dropped by `seq`: {self._totals.duplicates:,}.")
        if self._totals.missing > 0:
            self._reading.note(f"throws missing by `seq`: {self._totals.missing:,}.")

    def _settle_model(self, line: int, command: Command) -> None:
        """Load the model that a throw names. With no --model, each die must name one."""
        catalogue = self._reading.catalogue
        if isinstance(command, Reset):
            if command.forget:
                self._modelled.discard(command.die)
        elif command.model is not None:
            if model := catalogue.find(command.model):
                command.model = model.name
                self._modelled.add(command.die)
        elif not catalogue.given and command.die not in self._modelled:
            raise self._reading.error(f"no model is named. {NO_MODEL}", line)

    def _flush(self) -> None:
        reading, commands, lines = self._reading, self._commands, self._lines
        self._commands, self._lines = [], []
        if not commands:
            return
        outcome, skipped = reading.tracker.apply(commands), reading.skipped
        for refusal in outcome.refusals:
            # A capture may begin after a die's last throw, and still hold its reset.
            if not isinstance(commands[refusal.command], Reset):
                reading.refuse(refusal.reason, lines[refusal.command])
        reading.skipped = max(reading.skipped, skipped + outcome.totals.invalid)
        reading.throws += outcome.totals.throws + outcome.totals.duplicates
        reading.throws += sum(not isinstance(c, Reset) and bool(c.evidence) for c in commands)
        self._totals.add(outcome.totals)
        if reading.record:
            reading.record(commands)


def read_json(records: Iterator[Record], reading: Reading, faces: Faces) -> None:
    sample = list(islice(records, CHUNK))
    if len(sample) == 1:
        sample = [(sample[0][0], value) for value in _unwrapped(sample[0][1])]
    values = [value for _, value in sample]
    if values and is_model(values[0]):
        return _audit(chain(sample, records), reading)
    keys = list(
        dict.fromkeys(name for value in values if isinstance(value, dict) for name in value)
    )
    options = reading.options
    if keys and (options.columns or options.shape or "count" in keys or _THROWN.isdisjoint(keys)):
        return read_objects(chain(sample, records), values, keys, reading, faces)

    die = None if "die" in keys else reading.die
    clauses = ["die from 'die'" if die is None else f"one die, {shown(die)}"]
    if ignored := [name for name in keys if name not in _FIELDS]:
        clauses.append(f"ignored {listed(map(shown, ignored))}")
    reading.note(f"read as JSON throws, as on the bus: {'; '.join(clauses)}.")
    messages = Messages(reading)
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


def _audit(records: Iterator[Record], reading: Reading) -> None:
    """Replaces the reading's tracker with one that has the export's own models."""
    if reading.record or len(reading.tracker):
        raise reading.error("an export is replayed by itself, without other files or --broker.")
    if reading.catalogue.overrides:
        option = next(iter(reading.catalogue.overrides))
        raise reading.error(f"an export holds its own models. Leave out --{option}.")
    unused = ", not under --model" if reading.catalogue.given else ""
    reading.note(f"read as an export: each round under the model that it followed{unused}.")
    audit = None
    for line, record in records:
        try:
            if audit:
                audit.take(_unbroken(record))
                reading.throws += not is_model(record)
            elif isinstance(record, dict):
                audit = Audit(record, type(reading.tracker))
        except InputError as error:
            raise reading.error(f"{error} Export the journal again.", line) from None
    try:
        reading.catalogue.tracker = audit.finish() if audit else reading.tracker
    except InputError as error:
        raise reading.error(error) from None
