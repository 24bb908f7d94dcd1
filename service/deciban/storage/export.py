"""The journal as JSON Lines, and back: an auditor's way from throws to decisions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Raised
from deciban.protocol.commands import (
    Command,
    Counts,
    Epilogue,
    Faces,
    Reading,
    Reset,
    Restore,
    Resume,
    as_fields,
    checked_name,
    counts_in,
)
from deciban.protocol.parser import parse_one, timestamp
from deciban.storage.dice import Keeper
from deciban.storage.migrations import FORMAT
from deciban.storage.migrations.records import stored_model
from deciban.tracking.journal import Ended, Entry, Read, Tallied, Thrown, translated
from deciban.tracking.reporter import by_arm
from deciban.tracking.tracker import Tracker

Line = dict[str, Any]


def lines(
    models: Sequence[Model], journal: Iterable[Entry], epilogues: Iterable[Entry] = ()
) -> Iterator[Line]:
    """The models; the throws, readings and resets in the order in which they were applied; and
    what has followed the decisions of the rounds that still stand."""
    for model in models:
        named = {"model": model.name, "model_digest": model.digest}
        yield {**named, "definition": model.definition, "format": FORMAT}
    known, rounds = {model.digest: model for model in models}, dict[str, int]()
    for entry in journal:
        model = known[entry.model_digest]
        if not isinstance(entry.what, Ended):
            rounds[entry.die] = entry.round
            yield _line(entry, model, as_fields(command_of(entry, model)))
            continue
        if rounds.pop(entry.die, None) == entry.round:
            yield from _epilogue(entry, model)
        yield _line(entry, model, {"reset": True, "forget": entry.what.forget})
    for entry in epilogues:
        if rounds.get(entry.die) == entry.round:  # Or else it has been pruned.
            yield from _epilogue(entry, known[entry.model_digest])


def _line(entry: Entry, model: Model, content: Line) -> Line:
    line = {"die": entry.die, "round": entry.round, **content, "model": model.name}
    line |= {"model_digest": model.digest, "time": timestamp(entry.time)}
    numbering = {"source": entry.source, "seq": entry.seq}
    return line | {key: value for key, value in numbering.items() if value is not None}


def _epilogue(entry: Entry, model: Model) -> Iterator[Line]:
    if isinstance(entry.what, Ended) and (epilogue := entry.what.epilogue):
        late = by_arm(model, epilogue.late)
        yield _line(entry, model, {"late": late.get(None, late), "alerts": epilogue.alerts})


def command_of(entry: Entry, model: Model) -> Command:
    """The one that an entry of the journal stands for."""
    names, command = model.faces.names, Command(entry.die, Reset(), entry.source, entry.seq)
    match entry.what:
        case Thrown(symbols):
            command.what = Faces([names[symbol % len(names)] for symbol in symbols])
            command.arm = model.arms and model.arms.names[symbols[0] // len(names)]
        case Tallied(counts):
            for arm, by_face in by_arm(model, counts).items():
                if any(by_face.values()):
                    command.arm, command.what = arm, Counts(by_face)
        case Read(parts):
            command.what = Reading(model.rule.sample.evidence.joined(parts))
    return command


def is_model(line: object) -> bool:
    """Whether a line defines a model, as the first line of every export does."""
    return isinstance(line, dict) and "definition" in line and "model_digest" in line


class Audit:
    """Takes an export's lines, and judges each round under the model that it followed."""

    def __init__(self, tracker: Tracker) -> None:
        tracker.serve(Catalogue())  # A served model would take over from an older one of its name.
        self._tracker = tracker
        self._models: dict[str, Model] = {}
        self._rounds: dict[str, int] = {}
        self._pending: list[Command] = []

    def take(self, line: object) -> None:
        if not isinstance(line, dict) or not isinstance(line.get("model_digest"), str):
            raise InputError("this is not a line of an export: it has no `model_digest`.")
        if is_model(line):
            self._models[line["model_digest"]] = defined = _model(line)
            Keeper(self._tracker).know([defined], {})
            return
        name, number = checked_name("die", line.get("die")), line.get("round")
        model = self._models.get(line["model_digest"])
        if model is None or type(number) is not int or not 0 < number < 2**53:
            raise InputError(f"die {shown(name)} lacks its round, or the definition of its model.")
        if line.get("reset"):
            if line.get("forget") and self._rounds.pop(name, None):
                self._pending.append(Command(name, Reset(forget=True)))
        elif "late" in line:
            if self._rounds.get(name) != number:
                raise InputError(
                    f"die {shown(name)} has late throws, but its own do not decide it."
                )
            self._pending.append(Command(name, Restore(_epilogue_in(line, model))))
            self.flush()
        else:
            if self._rounds.get(name) != number:
                self._pending.append(Command(name, Resume(number, model.digest)))
                self._rounds[name] = number
            for command in parse_one(line | {"seq": None, "model": None}):
                translated(command, model)  # So that an error names this line.
                self._pending.append(command)
        if len(self._pending) >= 10_000:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        for refusal in self._tracker.apply(pending).refusals:
            raise InputError(refusal.reason)


def _epilogue_in(line: Line, model: Model) -> Epilogue:
    try:
        late = line["late"] if model.arms else {None: line["late"]}
        blocks = [model.tally(counts_in(counts), arm) for arm, counts in late.items()]
        alerts = msgspec.convert(line.get("alerts", []), list[Raised])
    except (AttributeError, msgspec.ValidationError):
        raise InputError(f"die {shown(line['die'])}: `late` or `alerts` is damaged.") from None
    return Epilogue(np.sum(blocks, axis=0).tolist(), alerts)


def _model(line: Line) -> Model:
    if line.get("format", 1) not in range(1, FORMAT + 1):
        raise InputError(f"this export has format {shown(line['format'])}. Upgrade deciban.")
    return stored_model(str(line.get("model")), line["definition"], line["model_digest"])
