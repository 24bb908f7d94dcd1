"""`deciban shortlist`."""

import click

from deciban.cli import options
from deciban.cli.replay import how_to_read
from deciban.errors import InputError
from deciban.present.terminal import say
from deciban.sources.files.options import Options
from deciban.words import counted


@click.command(cls=options.Strict)
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option(
    "--fdr", type=float, default=0.05, help="The share that may be false; 0.05 by default."
)
@click.option("--model", multiple=True, metavar="M", help=f"For files. {options.MODELS}")
@options.json
@click.option("--csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@options.header
@how_to_read
@options.overrides
@options.url
@options.broker
@options.link
def shortlist(
    files: tuple[str, ...],
    fdr: float,
    model: tuple[str, ...],
    json: bool,
    csv: bool,
    header: bool | None,
    how: options.Bundle,
    overrides: options.Bundle,
    url: str | None,
    broker: str | None,
    link: options.Bundle,
) -> None:
    """Name the dice that are off, among all those of some files or of a worker."""
    from deciban.cli.remote import remote
    from deciban.inference.models.catalogue import Catalogue
    from deciban.inference.models.model import overrides_from
    from deciban.present.output import print_reports
    from deciban.present.summary import as_table
    from deciban.sources.files.replay import replay_files
    from deciban.tasks import run
    from deciban.tracking.shortlist import checked_fdr
    from deciban.tracking.tracker import Tracker

    options.check_one_format(json, csv)
    checked_fdr(fdr)
    if files or how["arm"]:
        tracker = Tracker()
        tracker.serve(Catalogue.load(model, overrides_from(**overrides)))
        replay_files(files, tracker, Options(**how, header=header, prefix=link["prefix"]), say)
        reports, models = tracker.shortlist(fdr), tracker.models
    elif model or overrides_from(**overrides):
        raise InputError("a worker has its own models. Name some files, or leave out --model.")
    else:
        worker = remote(url, broker, link)
        reports, models = run(worker.reports(run(worker.shortlist(fdr))))
    if json or csv:
        print_reports(reports, models, "json" if json else "csv")
    elif reports:
        dice = counted(len(reports), "die is", "dice are")
        print(f"{dice} off. On average at most {100 * fdr:g}% of such a list is false.\n")
        print(as_table(reports, models, most=len(reports)))
    else:
        print("No die has enough evidence against it. That does not clear any.")
