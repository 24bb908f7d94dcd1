"""The journal as JSON Lines, and back: an auditor's way from throws to decisions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Reset, Throws, checked_name
from deciban.protocol.parsing import parse_one, timestamp
from deciban.tracking.outcome import Entry
from deciban.tracking.table import DiceTable
from deciban.tracking.tracker import Tracker

FORMAT = 2
Line = dict[str, Any]


def lines(models: Sequence[Model], journal: Iterable[Entry]) -> Iterator[Line]:
    """The models, then the throws, readings and resets in the order in which they were applied."""
    for model in models:
        named = {"model": model.name, "model_digest": model.digest}
        yield {**named, "definition": model.definition, "format": FORMAT}
    known = {model.digest: model for model in models}
    for entry in journal:
        model = known[entry.model_digest]
        line: Line = {"die": entry.die, "round": entry.round}
        if entry.is_reset:
            line |= {"reset": True, "forget": entry.forget}
        else:
            throws = throws_of(entry, model)
            thrown = {"faces": throws.faces, "evidence": throws.evidence, "counts": throws.counts}
            line |= {key: value for key, value in thrown.items() if value}
        line |= {"model": model.name, "model_digest": model.digest, "time": timestamp(entry.time)}
        if entry.source is not None:
            line["source"] = entry.source
        if entry.seq is not None:
            line["seq"] = entry.seq
        yield line


def throws_of(entry: Entry, model: Model) -> Throws:
    """The command that an entry of the journal stands for."""
    throws, names = Throws(entry.die, [], None, entry.source, entry.seq), model.faces.names
    if entry.counts:
        throws.counts = dict(zip(names, entry.counts, strict=True))
    elif entry.symbols[0] < len(names):
        throws.faces = [names[symbol] for symbol in entry.symbols]
    else:
        throws.evidence = model.rule.reading(entry.symbols)
    return throws


def is_model(line: object) -> bool:
    """Whether a line defines a model, as the first line of every export does."""
    return isinstance(line, dict) and "definition" in line and "model_digest" in line


class Audit:
    """Takes an export's lines, and judges each round under the model that it followed."""

    def __init__(self, tracker: Tracker) -> None:
        tracker.serve(Catalogue())  # A served model would take over from an older one of its name.
        self._tracker = tracker
        self._tables: dict[str, DiceTable] = {}
        self._rounds: dict[str, int] = {}
        self._pending: list[Command] = []

    def take(self, line: object) -> None:
        roster = self._tracker.roster
        if not isinstance(line, dict) or not isinstance(line.get("model_digest"), str):
            raise InputError("this is not a line of an export: it has no `model_digest`.")
        if is_model(line):
            self._tables[line["model_digest"]] = roster.table_of(_model(line))
            return
        name, number = checked_name("die", line.get("die")), line.get("round")
        table = self._tables.get(line["model_digest"])
        if table is None or type(number) is not int or not 0 < number < 2**53:
            raise InputError(f"die {shown(name)} lacks its round, or the definition of its model.")
        if line.get("reset"):
            if line.get("forget") and name in self._rounds:
                self._pending.append(Reset(name, forget=True))
                self.flush()
                del self._rounds[name]
            return
        if self._rounds.get(name) != number:
            # Each line says its round, because earlier rounds may have been pruned.
            if name in self._rounds:
                self._pending.append(Reset(name))
                self.flush()
            else:
                roster.enrol(name, table)
            roster.restart(name, table, number)
            roster.begin(name, table)
            self._rounds[name] = number
        throws = parse_one(line | {"seq": None, "model": None})
        table.model.symbols(throws.faces)
        self._pending.append(throws)
        if len(self._pending) >= 10_000:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        for refusal in self._tracker.apply(pending).refusals:
            raise InputError(refusal.reason)


def _model(line: Line) -> Model:
    if line.get("format", 1) not in range(1, FORMAT + 1):
        raise InputError(f"this export has format {shown(line['format'])}. Upgrade deciban.")
    return Model(str(line.get("model")), line["definition"], line["model_digest"])
