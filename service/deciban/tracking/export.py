"""The journal as JSON Lines, and back: an auditor's way from throws to decisions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Reset, checked_name
from deciban.protocol.parsing import parse_one, timestamp
from deciban.tracking.outcome import Entry
from deciban.tracking.table import DiceTable
from deciban.tracking.tracker import Tracker

Line = dict[str, Any]


def lines(models: Sequence[Model], journal: Iterable[Entry]) -> Iterator[Line]:
    """The models, then the throws, readings and resets in the order in which they were applied."""
    return chain(model_lines(models), entry_lines(models, journal))


def model_lines(models: Iterable[Model]) -> Iterator[Line]:
    for model in models:
        definition = msgspec.to_builtins(model.definition)
        yield {"model": model.name, "model_digest": model.digest, "definition": definition}


def entry_lines(models: Iterable[Model], journal: Iterable[Entry]) -> Iterator[Line]:
    known = {model.digest: model for model in models}
    for entry in journal:
        model = known[entry.model_digest]
        line: Line = {"die": entry.die, "round": entry.round}
        if not entry.symbols:
            line |= {"reset": True, "forget": entry.forget}
        elif entry.symbols[0] < len(model.faces):
            line["faces"] = [model.faces.names[symbol] for symbol in entry.symbols]
        else:
            line["evidence"] = model.reading(entry.symbols)
        line |= {"model": model.name, "model_digest": model.digest, "time": timestamp(entry.time)}
        if entry.source is not None:
            line["source"] = entry.source
        if entry.seq is not None:
            line["seq"] = entry.seq
        yield line


def is_model(line: object) -> bool:
    """Whether a line defines a model, as the first line of every export does."""
    return isinstance(line, dict) and "definition" in line and "model_digest" in line


class Audit:
    """Takes an export's lines, and judges each round under the model that it followed."""

    def __init__(self, first: Line, kind: type[Tracker] = Tracker) -> None:
        # Serving a model by its name would let it take over from an older one of that name.
        self._tracker = kind(Model("", _model(first).definition), keep_rounds=True)
        self._tables: dict[str, DiceTable] = {}
        self._rounds: dict[str, int] = {}
        self._pending: list[Command] = []
        self.take(first)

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
                self._flush()
                del self._rounds[name]
            return
        if self._rounds.get(name) != number:
            # Each line says its round, because earlier rounds may have been pruned.
            if name in self._rounds:
                self._pending.append(Reset(name))
                self._flush()
            else:
                roster.enrol(name, table)
            roster.restart(name, table, number)
            roster.dice[name].begun = True
            self._rounds[name] = number
        throws = parse_one(line | {"seq": None, "model": None})
        table.model.symbols(throws.faces)
        self._pending.append(throws)
        if len(self._pending) >= 10_000:
            self._flush()

    def finish(self) -> Tracker:
        """The tracker, whose `rounds()` are the result."""
        self._flush()
        return self._tracker

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        for refusal in self._tracker.apply(pending).refusals:
            raise InputError(refusal.reason)


def _model(line: Line) -> Model:
    return Model.from_dict(str(line.get("model")), line["definition"])
