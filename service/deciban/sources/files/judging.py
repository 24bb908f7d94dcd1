"""Hands what a file holds to a tracker. People take the first reading that is offered, so if the
file is in doubt, each is tried on the whole of it first."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from deciban.errors import InputError, shown
from deciban.inference.reports import is_inexact
from deciban.protocol.commands import Close, Command, Reading, Reset
from deciban.protocol.messages import Totals
from deciban.sources.files.input_file import Export, Found, InputFile
from deciban.sources.files.options import Doubt, Way
from deciban.storage.export import Audit, is_model
from deciban.tracking.applier import UNKNOWN
from deciban.tracking.tracker import Tracker
from deciban.words import counted, listed

Reader = Callable[[InputFile], Found]
"""Reads a file from its start."""

MOST_SKIPPED = 0.001
MOST_TRIED = (24, 6, 2)
"""Answers to a question, to a question that one of those leads to, and to a third."""
OPTIONS = (
    " Say what its columns are: --face-column C, --value-column C, --count-column C, or "
    "--count-column FACE=C for each column of counts; with --total-column T, one face needs none."
)


def judge(read: Reader, tracker: Tracker, infile: InputFile) -> None:
    """A Doubt that it raises has only the ways that work."""
    with infile.named_in_errors():
        try:
            _apply(read(infile), tracker, infile)
        except Doubt as doubt:
            failures: list[str] = []
            ways: dict[str, Way] = {}
            for way in _that_work(read, infile, doubt, failures):
                ways.setdefault(way.meaning, way)
            doubt.ways = list(ways.values())
            if not ways:
                why = f": {failures[0]}" if failures else "."
                advice = OPTIONS if doubt.cells else ""
                doubt.args = (f"{doubt} No reading fits all of it{why}{advice}",)
            raise


def judge_what_waits(tracker: Tracker) -> None:
    """The end of the files closes every period, but no round."""
    tracker.apply([Command(die, Close(ends_round=False)) for die in tracker.unfinished()])


def _that_work(
    read: Reader, infile: InputFile, doubt: Doubt, failures: list[str], depth: int = 0
) -> Iterator[Way]:
    """One that leads to another doubt is offered with each answer to that."""
    for way in doubt.ways[: MOST_TRIED[depth]]:
        tracker = Tracker()
        tracker.serve(infile.catalogue)
        try:
            before = Way("", {"where": infile.options.where})
            options = replace(infile.options, **_joined(before, way).options)
            trial = InputFile(infile.label, options, die=infile.die, catalogue=infile.catalogue)
            with trial.named_in_errors():
                throws = _apply(read(trial), tracker, trial)
                if len(trial.arms) == 1:
                    raise InputError(f"that leaves only the arm {trial.arms.pop()}.")
        except InputError as error:
            failures.append(str(error).removeprefix(infile.label).lstrip(":, "))
            may_go_on = depth + 1 < len(MOST_TRIED)
            if may_go_on and isinstance(error, Doubt) and not (error.cells and doubt.cells):
                further = Doubt("", *(_joined(way, each) for each in error.ways), cells=error.cells)
                yield from _that_work(read, infile, further, failures, depth + 1)
        else:
            model = infile.catalogue.default
            size = counted(throws, "value" if model and model.takes_numbers else "throw")
            yield Way(f"{_joined(Way(trial.reading, {}), way).meaning}: {size}.", way.options)


def _joined(first: Way, second: Way) -> Way:
    options = first.options | second.options
    if where := [*first.options.get("where", ()), *second.options.get("where", ())]:
        options["where"] = where
    return Way("; ".join(filter(None, [first.meaning, second.meaning])), options)


def _apply(found: Found, tracker: Tracker, infile: InputFile) -> int:
    """Traces what the tracker refuses back to a line. Returns how many throws there were."""
    totals, others = Totals(), 0
    for batch in found:
        if isinstance(batch, Export):
            others += _audit(batch, tracker, infile)
            continue
        outcome, skipped = tracker.apply(batch.commands), infile.skipped
        kinds = [type(each.what) for each in batch.commands if isinstance(each, Command)]
        for place, reason, numbers in outcome.refusals:
            if not numbers and UNKNOWN in reason:
                infile.note(reason, "unknown")
            elif not batch.lines:
                raise InputError(reason)
            elif kinds[place] not in (Reset, Close):  # A capture may lack that die's throws.
                infile.refuse(batch.lines[place], reason)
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
    if infile.skipped > MOST_SKIPPED * totals.throws:
        infile.note("if the skipped ones were not a random sample, the verdict is biased.")
    if not totals.throws + totals.duplicates + others:
        raise InputError("there are no throws in it. Check that it is the right file.")
    return totals.throws


def _audit(export: Export, tracker: Tracker, infile: InputFile) -> int:
    """Returns how many lines of throws there were."""
    if infile.to_send or len(tracker):
        raise InputError("an export is replayed by itself, without other files or --broker.")
    if names := listed(infile.catalogue.overrides):
        raise InputError(f"an export holds its own models. Leave out the override of {names}.")
    unused = ", not under --model" if infile.catalogue.served else ""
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
        raise infile.at(line, f"{error} Export the journal again.") from None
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
