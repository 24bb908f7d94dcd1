"""`deciban replay`."""

import sys
from pathlib import Path

import click

from deciban.cli import options
from deciban.errors import InputError
from deciban.sources.files.options import Mark, Options, Shape


def _column(meaning: str, *, multiple: bool = True) -> options.Bundle:
    return {"metavar": "C", "multiple": multiple, "help": meaning}


how_to_read = options.bundle(
    "how",
    layout={
        "type": click.Choice(Shape, case_sensitive=False),
        "help": "A throw a row, a column a die, faces along lines, or a tally.",
    },
    face_column=_column("The faces, by name or by number from 1. Several are pooled."),
    die_column=_column("Names the die. Several are joined."),
    one_die={"is_flag": True, "help": "A file is one die, whatever its names."},
    model_column=_column("Names each row's model.", multiple=False),
    arm_column=_column("Names each row's arm, for a comparison.", multiple=False),
    count_column=_column("A tally's counts; one a die. FACE=C counts one face."),
    total_column=_column("What the counts are out of.", multiple=False),
    value_column=_column("The numbers, for a model that takes them."),
    exposure_column=_column("The time or product that each is a total over.", multiple=False),
    unit_column=_column("Names the user or item, so that each counts once.", multiple=False),
    where={"metavar": "C=VALUE", "multiple": True, "help": "Only such rows. C!=VALUE leaves out."},
    arm={"metavar": "NAME=FILE", "multiple": True, "help": "An arm's own file, or its sheet."},
    totals={"is_flag": True, "help": "The counts are running totals."},
    round={"is_flag": True, "help": "Round counts that have fractions."},
    day_first={"is_flag": True, "help": "01/02/2026 is in February."},
    month_first={"is_flag": True, "help": "01/02/2026 is in January."},
    decimal={"type": click.Choice(Mark, case_sensitive=False), "help": "Which mark 1,250 has."},
    unordered={"is_flag": True, "help": "The rows are in no order: judge their totals."},
    in_order={"is_flag": True, "help": "The rows are oldest first, whatever their dates."},
    as_is={"is_flag": True, "help": "Take throws that look sorted, cut or of another die."},
    sheet={"metavar": "NAME", "multiple": True, "help": "A workbook's sheet, or a list in JSON."},
    encoding={"metavar": "E", "help": "Such as cp1252, if not UTF-8."},
    skip_invalid={"is_flag": True, "help": "Count bad rows, and go on."},
)


@click.command(cls=options.Strict)
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("--model", multiple=True, metavar="M", help=options.MODELS)
@options.json
@click.option("--csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@options.plot
@options.header
@how_to_read
@options.overrides
# Unlike other commands, this one ignores DECIBAN_BROKER: reading a file must not publish it.
@click.option("--broker", metavar="URL", help="Send the throws to the worker on this broker.")
@click.option("--speed", type=float, help="With --broker: times the recorded pace, or inf.")
@click.option("--source", metavar="NAME", help="With --broker: which log this is, if in doubt.")
@options.link
def replay(
    files: tuple[str, ...],
    model: tuple[str, ...],
    json: bool,
    csv: bool,
    plot: Path | None,
    header: bool | None,
    how: options.Bundle,
    overrides: options.Bundle,
    broker: str | None,
    speed: float | None,
    source: str | None,
    link: options.Bundle,
) -> None:
    """Judge the throws in files, or typed by hand.

    A FILE is CSV, TSV, text, xlsx, Parquet, JSON, a capture or an export, perhaps gzipped. - is
    standard input; at a terminal, type the faces.
    """
    from deciban.inference.models.catalogue import Catalogue
    from deciban.inference.models.model import overrides_from
    from deciban.present.output import print_reports
    from deciban.present.terminal import say
    from deciban.sources.files.replay import replay_files
    from deciban.tracking.tracker import Tracker

    options.check_one_format(json, csv)
    if speed is not None and (broker is None or not speed > 0):
        raise InputError("--speed needs --broker, and a number above 0.")
    if source is not None and broker is None:
        raise InputError("--source needs --broker.")
    tracker, tape = Tracker(keep_rounds=True), None
    tracker.serve(Catalogue.load(model, overrides_from(**overrides)))
    if plot:
        from deciban.present import plan_plot

        plan_plot.check(plot)
        from deciban.present.tape import Tape

        tape = Tape(tracker)
    reading = Options(**how, header=header, prefix=link["prefix"])

    if broker is not None:
        from deciban.bus.broker import Broker
        from deciban.cli.replay_broker import send_files

        where = Broker.at(broker, **link)
        reports, models = send_files(files, tracker, reading, where, speed or 1.0, source)
    else:
        if files == ("-",) and sys.stdin.isatty():
            from deciban.cli.replay_keyboard import take_typed

            take_typed(tracker)
        else:
            replay_files(files, tracker, reading, say)
        reports, models = tracker.rounds(), tracker.models
    if plot and tape:
        from deciban.present.throw_plot import save

        save(tape.figure(kept := list(reports), models), plot)
        reports = iter(kept)
    print_reports(reports, models, "json" if json else "csv" if csv else "text")
