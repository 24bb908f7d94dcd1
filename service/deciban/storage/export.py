"""The journal as JSON Lines, and back: an auditor's way from throws to decisions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Raised
from deciban.protocol.checks import checked_name, counts_in, histogram_in
from deciban.protocol.commands import (
    Buckets,
    Close,
    Command,
    Counts,
    Epilogue,
    Faces,
    Reading,
    Reset,
    Restore,
    Resume,
    Rewind,
    Tallied,
    Values,
    as_fields,
)
from deciban.protocol.parser import parse_one, timestamp
from deciban.storage.dice import Keeper
from deciban.storage.migrations import FORMAT
from deciban.storage.migrations.records import stored_model
from deciban.tracking.extras import Extras
from deciban.tracking.journal import Closed, Ended, Entry, Read, Retracted, Thrown, translated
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
            yield _line(entry, model, _content(entry, model))
            continue
        if rounds.pop(entry.die, None) == entry.round:
            yield from _epilogue(entry, model)
        yield _line(entry, model, {"reset": True, "forget": entry.what.forget})
    for entry in epilogues:
        if rounds.get(entry.die) == entry.round:  # Or else it has been pruned.
            yield from _epilogue(entry, known[entry.model_digest])


def _content(entry: Entry, model: Model) -> Line:
    block = entry.what
    if isinstance(block, Closed):
        return {"close": True}
    if isinstance(block, Retracted):
        return {"retract": block.throws}
    if not isinstance(block, Tallied):
        return as_fields(command_of(entry, model))
    content: Line = {"period" if block.is_period else "counts": {}}
    if block.pair and model.arms:
        content["pair"], model = model.arms.names[block.pair], model.pairs[block.pair - 1]
    if block.histograms:
        arms = model.arms.names if model.arms else ["all"]
        content["histograms"] = {
            arms[arm]: as_fields(Command("", Buckets(each)))
            for arm, each in block.histograms.items()
        }
    if block.is_period:
        content["period"] = _named(model, block.counts)
    elif any(block.counts) and not block.histograms:
        content |= as_fields(command_of(replace(entry, what=Tallied(block.counts)), model))
    if model.arms and block.unknown:
        content["arm"] = model.arms.names[block.arm]
    more = {"unknown": block.unknown, "cumulative": block.cumulative}
    return content | {name: value for name, value in more.items() if value}


def _named(model: Model, counts: list[int]) -> Line:
    named = by_arm(model, counts)
    return named.get(None, named)


def _line(entry: Entry, model: Model, content: Line) -> Line:
    line = {"die": entry.die, "round": entry.round, **content, "model": model.name}
    line |= {"model_digest": model.digest, "time": timestamp(entry.time)}
    numbering = {"source": entry.source, "seq": entry.seq}
    return line | {key: value for key, value in numbering.items() if value is not None}


def _epilogue(entry: Entry, model: Model) -> Iterator[Line]:
    if isinstance(entry.what, Ended) and (epilogue := entry.what.epilogue):
        content = {"late": _named(model, epilogue.late), "alerts": epilogue.alerts}
        yield _line(
            entry, model, content | ({"extras": epilogue.extras} if epilogue.extras else {})
        )


def command_of(entry: Entry, model: Model) -> Command:
    """The one that an entry of the journal stands for."""
    names, command = model.faces.names, Command(entry.die, Reset(), entry.source, entry.seq)
    match entry.what:
        case Thrown(symbols):
            command.what = Faces([names[symbol % len(names)] for symbol in symbols])
            if values := entry.what.values:
                command.what = Values(
                    values, (entry.what.exposures and entry.what.exposures[0]) or None
                )
            command.arm = model.arms and model.arms.names[symbols[0] // len(names)]
        case Tallied(histograms=histograms) if histograms:
            [(arm, histogram)] = histograms.items()
            command.what, command.arm = Buckets(histogram), model.arms and model.arms.names[arm]
        case Tallied(counts, unknown=unknown):
            command.what = Counts(unknown)
            command.arm = model.arms and model.arms.names[entry.what.arm]
            for name, by_face in by_arm(model, counts).items():
                if any(by_face.values()):
                    command.arm, command.what = name, Counts(by_face | unknown)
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
        self._tracker, tracker.roster.keeps_all_tails = tracker, True
        self._models: dict[str, Model] = {}
        self._rounds: dict[str, int] = {}
        self._pending: list[Command] = []
        self.older_series: Counter[str] = Counter()
        """By die: its blocks of counts, if an earlier release made the export."""
        self._is_older = False

    def take(self, line: object) -> None:
        if not isinstance(line, dict) or not isinstance(line.get("model_digest"), str):
            raise InputError("this is not a line of an export: it has no `model_digest`.")
        if is_model(line):
            self._models[line["model_digest"]] = defined = _model(line)
            self._is_older = line.get("format", 1) < FORMAT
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
            if self._is_older and "counts" in line:
                self.older_series[name] += 1
            self._pending += _commands_in(name, line, model)
        if len(self._pending) >= 10_000:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        for refusal in self._tracker.apply(pending).refusals:
            raise InputError(refusal.reason)


def _commands_in(name: str, line: Line, model: Model) -> list[Command]:
    """The journal has what was judged, so a block's `time` no longer says where it belongs."""
    if line.get("close"):
        return [Command(name, Close())]
    if "retract" in line:
        if type(line["retract"]) is not int or line["retract"] < 0:
            raise InputError(f"die {shown(name)}: `retract` is damaged.")
        return [Command(name, Rewind(line["retract"]))]
    if "period" not in line and "counts" not in line:
        commands = parse_one(line | {"seq": None, "model": None})
        for command in commands:
            translated(command, model)  # So that an error names this line.
        return [replace(command, time=None) for command in commands]
    try:
        return [Command(name, _block_in(line, model))]
    except (AttributeError, KeyError, TypeError, msgspec.ValidationError):
        raise InputError(f"die {shown(name)}: a block of counts is damaged.") from None


def _block_in(line: Line, model: Model) -> Tallied:
    pair = model.place_of(line["pair"]) if model.pairs else 0
    model = model.pairs[pair - 1] if pair else model
    counts = [0] * model.rule.sample.symbols
    if "period" in line:
        counts = _symbols_in(line["period"], model)
    elif line["counts"]:
        counts = model.tally(counts_in(line["counts"]), line.get("arm"))
    fields = counts, "period" in line, line.get("unknown", {}), line.get("cumulative", "")
    arm = model.place_of(line["arm"]) if "arm" in line else 0
    block = replace(msgspec.convert(["c", *fields, arm], Tallied), pair=pair)
    for name, each in line.get("histograms", {}).items():
        arm = model.place_of(name) if model.arms else 0
        block.histograms[arm] = histogram_in(counts_in(each["buckets"]), each["sum"])
        block.counts[arm] = block.histograms[arm].count
    return block


def _symbols_in(named: Any, model: Model) -> list[int]:
    by_arms = named if model.arms else {None: named}
    if model.takes_numbers:  # Any number stands for their one face.
        by_arms = {arm: {0: sum(counts_in(counts).values())} for arm, counts in by_arms.items()}
    blocks = [model.tally(counts_in(counts), arm) for arm, counts in by_arms.items()]
    return list(np.sum([[0] * model.rule.sample.symbols, *blocks], axis=0).tolist())


def _epilogue_in(line: Line, model: Model) -> Epilogue:
    try:
        alerts = msgspec.convert(line.get("alerts", []), list[Raised])
        msgspec.convert(line.get("extras", {}), Extras, str_keys=True)
        return Epilogue(_symbols_in(line["late"], model), alerts, line.get("extras"))
    except (AttributeError, msgspec.ValidationError):
        raise InputError(f"die {shown(line['die'])}: `late` or `alerts` is damaged.") from None


def _model(line: Line) -> Model:
    if line.get("format", 1) not in range(1, FORMAT + 1):
        raise InputError(f"this export has format {shown(line['format'])}. Upgrade deciban.")
    return stored_model(str(line.get("model")), line["definition"], line["model_digest"])
