"""`deciban backup`."""

import signal
from pathlib import Path

import click

from deciban.cli import options
from deciban.present.terminal import printable, say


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
