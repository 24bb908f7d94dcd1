"""Hands what a file holds to a tracker, and traces what that refuses back to a line."""

from collections.abc import Iterable

from deciban.errors import InputError, shown
from deciban.inference.reports import is_inexact
from deciban.protocol.commands import Close, Command, Reading, Reset
from deciban.protocol.messages import Totals
from deciban.sources.files.input_file import Export, InputFile, Parsed
from deciban.storage.export import Audit, is_model
from deciban.tracking.applier import UNKNOWN
from deciban.tracking.tracker import Tracker
from deciban.words import listed

MOST_SKIPPED = 0.001


def judge_what_waits(tracker: Tracker) -> None:
    """The end of the files closes every period, but no round."""
    tracker.apply([Command(die, Close(ends_round=False)) for die in tracker.unfinished()])


def apply_parsed(found: Iterable[Parsed | Export], tracker: Tracker, infile: InputFile) -> int:
    """Returns how many throws there were."""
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
        if infile.skipped > MOST_SKIPPED * totals.throws:
            infile.note("if the skipped ones were not a random sample, the verdict is biased.")
    if not totals.throws + totals.duplicates + others:
        raise infile.error("there are no throws in it. Check that it is the right file.")
    return totals.throws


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
