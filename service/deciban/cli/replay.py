"""`deciban replay`."""

import sys
from pathlib import Path

import click

from deciban.cli import options
from deciban.errors import InputError
from deciban.files.options import Options, Shape

_how = options.bundle(
    "how",
    face_column={"metavar": "C", "help": "The column of faces, by name or by number from 1."},
    model_column={"metavar": "C", "help": "The column that names each row's model."},
    sheet={"metavar": "NAME", "help": "The workbook's sheet to read."},
    encoding={"metavar": "E", "default": "utf-8", "help": "Such as cp1252 or utf-16."},
    skip_invalid={"is_flag": True, "help": "Count bad rows, and go on."},
)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--model", multiple=True, metavar="M", help=options.MODELS)
@options.json
@click.option("--csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@options.plot
@click.option("--die-column", multiple=True, metavar="C", help="Names the die. Several are joined.")
@click.option("--count-column", multiple=True, metavar="C", help="A tally's counts; one a die.")
@click.option(
    "--layout",
    type=click.Choice(Shape, case_sensitive=False),
    help="A throw a row, a column a die, faces along lines, or a tally.",
)
@click.option("--header/--no-header", default=None, help="Whether a row names the columns.")
@_how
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
    die_column: tuple[str, ...],
    count_column: tuple[str, ...],
    layout: Shape | None,
    header: bool | None,
    how: options.Bundle,
    overrides: options.Bundle,
    broker: str | None,
    speed: float | None,
    source: str | None,
    link: options.Bundle,
) -> None:
    """Judge the throws in files, or typed by hand.

    A FILE is CSV, TSV, text, xlsx, JSON, a capture or an export, perhaps gzipped. - is standard
    input; at a terminal, type the faces.
    """
    from deciban.cli.replay_files import read_files
    from deciban.inference.models.catalogue import Catalogue
    from deciban.inference.models.overrides import overrides_from
    from deciban.present.report_output import print_reports
    from deciban.tracking.tracker import Tracker

    if json and csv:
        raise InputError("give --json or --csv, not both.")
    if speed is not None and (broker is None or not speed > 0):
        raise InputError("--speed needs --broker, and a number above 0.")
    if source is not None and broker is None:
        raise InputError("--source needs --broker.")
    if count_column and layout not in (None, Shape.TALLY):
        raise InputError(f"--count-column reads a tally; leave out --layout {layout}.")
    tracker, tape = Tracker(keep_rounds=True), None
    tracker.serve(Catalogue.load(model, overrides_from(**overrides)))
    if plot:
        from deciban.present import plan_plot

        plan_plot.check(plot)
        from deciban.present.tape import Tape

        tape = Tape(tracker)
    how |= {"die_columns": die_column, "count_columns": count_column, "shape": layout}
    reading = Options(**how, header=header, prefix=link["prefix"])

    if broker is not None:
        from deciban.bus.broker import Broker
        from deciban.cli.replay_sending import send_files

        where = Broker.at(broker, **link)
        reports, models = send_files(files, tracker, reading, where, speed or 1.0, source)
    else:
        if files == ("-",) and sys.stdin.isatty():
            from deciban.cli.replay_typing import take_typed

            take_typed(tracker)
        else:
            read_files(files, tracker, reading)
        reports, models = tracker.rounds(), tracker.models
    if plot and tape:
        reports = tape.plotting(reports, models, plot)
    print_reports(reports, models, "json" if json else "csv" if csv else "text")
