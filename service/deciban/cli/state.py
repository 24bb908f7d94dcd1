"""The commands that read a state file: `export` and `backup`."""

import signal
from itertools import chain
from pathlib import Path

import click

from deciban.cli import options
from deciban.errors import InputError, shown
from deciban.present.terminal import print_json, printable, say


@click.command()
@click.argument("die", required=False)
@options.state
@options.broker
@options.prefix
def export(die: str | None, **where: str | None) -> None:
    """Print the throws behind the decisions, for `replay` to check."""
    from deciban.storage.dice import Keeper
    from deciban.storage.export import lines
    from deciban.storage.store import Reader
    from deciban.tracking.tracker import Tracker
    from deciban.worker.settings import Settings

    with Reader.snapshot(path := Settings.gather(None, **where).state_path()) as reader:
        models, journal = reader.models(), reader.copy_of_journal()
        reader.restore(keeper := Keeper(Tracker()))
    if die is not None:
        journal = (entry for entry in journal if entry.die == die)
        if (entry := next(journal, None)) is None:
            raise InputError(f"{path} holds no throws of the die {shown(die)}.")
        journal = chain([entry], journal)
    print_json(lines(models, journal, keeper.epilogues(keeper.tracker)))


@click.command()
@click.argument("file", type=Path)
@options.state
@options.broker
@options.prefix
def backup(file: Path, **where: str | None) -> None:
    """Copy the state file safely to FILE, while the worker runs."""
    from deciban.storage.statefile import back_up, in_use
    from deciban.worker.settings import Settings

    path = Settings.gather(None, **where).state_path()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its draft is removed.
    back_up(path, file)
    if not in_use(path):
        say(f"No worker is using {path}. If one runs on another file, name that with --state.")
    print(printable(f"Saved {path} as {file}. To restore it, give a copy to serve with --state."))
