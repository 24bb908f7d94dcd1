"""JSON in a file, with the meaning that it has on the bus."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command
from deciban.protocol.messages import ThrowMessage
from deciban.protocol.parser import parse_one
from deciban.sources.files.cells import KnownFaces
from deciban.sources.files.formats.records import Record
from deciban.sources.files.formats.rows import CHUNK
from deciban.sources.files.input_file import Export, InputFile, Parsed
from deciban.sources.files.layouts.columns import Role, role_of, sides_in, sounds_counted
from deciban.sources.files.objects import read_objects, unwrapped
from deciban.storage.export import is_model
from deciban.words import listed

BATCH = 10_000
_THROWN = {"face", "faces", "evidence"}
_MEASURED = {"value", "values", "buckets"}
_OF_NUMBERS = {*_MEASURED, "exposure", "sum"}
_TELLING = (Role.FACE, Role.TOTAL, Role.SIDES, Role.ADVANTAGE)


def batched(
    found: Iterable[tuple[int, Command | InputError]], infile: InputFile
) -> Iterator[Parsed]:
    commands, lines = list[Command](), list[int]()
    for line, command in found:
        if not isinstance(command, InputError):
            commands.append(command)
            lines.append(line)
        if commands and (len(commands) >= BATCH or isinstance(command, InputError)):
            yield Parsed(commands, lines)  # An earlier line may be wrong too.
            commands, lines = [], []
        if isinstance(command, InputError):
            infile.refuse(command, line)
    yield Parsed(commands, lines)


def read_json(
    records: Iterator[Record], infile: InputFile, faces: KnownFaces
) -> Iterator[Parsed | Export]:
    sample = list(islice(records, CHUNK))
    if sample and is_model(sample[0][1]):
        yield Export(chain(sample, records))
        return
    if (
        len(sample) == 1
        and isinstance(whole := sample[0][1], dict)
        and _THROWN.isdisjoint(whole)
        and not (faces.size == 1 and _MEASURED & whole.keys())
    ):
        sample = [(sample[0][0], value) for value in unwrapped(whole, infile)]
    values, options = [value for _, value in sample], infile.options
    objects = [value for value in values if isinstance(value, dict)]
    keys = list(dict.fromkeys(chain.from_iterable(objects)))
    takes_numbers = faces.models[0].takes_numbers
    ours = set(ThrowMessage.__struct_fields__) - (set() if takes_numbers else _OF_NUMBERS)
    ignored = [name for name in keys if name not in ours]
    is_numbered = not _MEASURED.isdisjoint(keys) and (takes_numbers or "seq" in keys)
    is_ours = (
        is_numbered
        or not _THROWN.isdisjoint(keys)
        or any(type(v.get("counts", v.get("totals"))) is dict for v in objects)
    )
    # What the bus would pass over, but could change the answer, makes it a table like any other.
    matters = any(sounds_counted(name) or role_of(name) in _TELLING for name in ignored)
    kinds = {sides_in(str(each.get("die"))) for each in objects} - {None, faces.size}
    matters |= bool(kinds) and {"model", "faces", "counts", "totals", "evidence"}.isdisjoint(keys)
    asked = (
        options.columns or options.layout or options.one_die or options.unordered or options.where
    )
    if keys and (asked or not is_ours or (matters and "seq" not in keys)):
        yield from read_objects(chain(sample, records), objects, keys, infile, faces)
        return

    die = None if "die" in keys else infile.die
    clauses = ["die from 'die'" if die is None else f"one die, {shown(die)}"]
    clauses += [f"ignored {listed(map(shown, ignored))}"] * bool(ignored)
    infile.note(f"read as JSON throws, as on the bus: {'; '.join(clauses)}.")
    found = ((n, each) for n, value in chain(sample, records) for each in _commands(value, die))
    yield from batched(found, infile)


def _commands(value: object, die: str | None) -> Sequence[Command | InputError]:
    if isinstance(value, InputError):
        return [value]
    try:
        return parse_one(value, None if isinstance(value, dict) and "die" in value else die)
    except InputError as error:
        return [error]
