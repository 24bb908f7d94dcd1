"""`deciban replay`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deciban.cli import options
from deciban.errors import InputError
from deciban.files.options import Options, Shape

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="CSV, TSV, text, xlsx, JSON, a capture or an export, perhaps gzipped. "
        "- is standard input; at a terminal, type the faces.",
    ),
]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="M", help=f"{options.MODEL_HELP} The first is the default."),
]
Csv = Annotated[bool, Option("--csv", help="Print CSV, for a spreadsheet.")]
Plot = Annotated[
    Path | None, Option(metavar="FILE", help="Draw the odds and the faces: .png, .svg or .pdf.")
]
DieColumns = Annotated[
    list[str] | None,
    Option("--die-column", metavar="C", help="The column that names the die. Several are joined."),
]
FaceColumn = Annotated[
    str | None, Option(metavar="C", help="The column of faces, by name or by number from 1.")
]
ModelColumn = Annotated[
    str | None, Option(metavar="C", help="The column that names each row's model.")
]
CountColumns = Annotated[
    list[str] | None,
    Option("--count-column", metavar="C", help="A tally's counts. Several are a die each."),
]
Layout = Annotated[
    Shape | None, Option(help="A throw a row, a column a die, faces along lines, or a tally.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")]
Encoding = Annotated[str, Option(metavar="E", help="Such as cp1252 or utf-16.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Count bad rows, and go on.")]
# Unlike other commands, this one ignores DECIBAN_BROKER: reading a file must not publish it.
Broker = Annotated[
    str | None, Option(metavar="URL", help="Send the throws to the worker on this broker.")
]
Speed = Annotated[
    float | None,
    Option(metavar="X", help="With --broker: X times the recorded pace; inf does not wait."),
]
Source = Annotated[
    str | None,
    Option(metavar="NAME", help="With --broker: which log this is, where that is in doubt."),
]


def replay(
    files: Files,
    model: Models = None,
    json: options.Json = False,
    csv: Csv = False,
    plot: Plot = None,
    die_column: DieColumns = None,
    face_column: FaceColumn = None,
    model_column: ModelColumn = None,
    count_column: CountColumns = None,
    layout: Layout = None,
    header: Header = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    skip_invalid: SkipInvalid = False,
    repeat: options.Repeat = None,
    tolerance: options.Tolerance = None,
    alpha: options.Alpha = None,
    beta: options.Beta = None,
    p1: options.P1 = None,
    p2: options.P2 = None,
    broker: Broker = None,
    speed: Speed = None,
    source: Source = None,
    prefix: options.Prefix = None,
    ca_file: options.CaFile = None,
    cert_file: options.CertFile = None,
    key_file: options.KeyFile = None,
) -> None:
    """Judge the throws in files, or typed by hand."""
    from deciban.cli.replay_files import read_files
    from deciban.files.catalogue import Catalogue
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
    stop = {"tolerance": tolerance, "alpha": alpha, "beta": beta, "p1": p1, "p2": p2}
    kind: type[Tracker] = Tracker
    if plot:
        from deciban.present import plan_plot

        plan_plot.check(plot)
        from deciban.present.tape import TapedTracker

        kind = TapedTracker
    catalogue = Catalogue(model or (), stop | {"repeat": repeat}, kind)
    how = Options(
        die_columns=die_column or (),
        face_column=face_column,
        model_column=model_column,
        count_columns=count_column or (),
        shape=layout,
        header=header,
        sheet=sheet,
        encoding=encoding,
        prefix=prefix,
        skip_invalid=skip_invalid,
    )

    if broker is not None:
        from deciban.bus.broker import Broker
        from deciban.cli.replay_bus import send_files

        where = Broker.at(broker, prefix, ca_file, cert_file, key_file)
        reports, models = send_files(files, catalogue, how, where, speed or 1.0, source)
        tracker = catalogue.tracker
    else:
        if files == ["-"] and sys.stdin.isatty():
            from deciban.cli.replay_typing import take_typed

            tracker = take_typed(catalogue.default(), kind)
        else:
            tracker = read_files(files, catalogue, how)
        reports = tracker.rounds()
        models = {digest: table.model for digest, table in tracker.roster.tables.items()}
    if plot and isinstance(tracker, TapedTracker):
        reports = tracker.tape.plotting(reports, models, plot)
    print_reports(reports, models, "json" if json else "csv" if csv else "text")
