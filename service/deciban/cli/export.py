"""`deciban export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from deciban.cli import options
from deciban.present.terminal import print_json


def export(
    die: Annotated[str | None, Argument(help="Only this die.")] = None,
    state: options.State = None,
    broker: options.BrokerUrl = None,
    prefix: options.Prefix = None,
) -> None:
    """Print the throws behind the decisions, for `replay` to check."""
    from itertools import chain

    from deciban.bus.broker import Broker
    from deciban.errors import InputError, shown
    from deciban.storage.statefile import default_path
    from deciban.storage.store import Reader
    from deciban.tracking.export import lines

    path = Path(state) if state else default_path(Broker.at(broker, prefix))
    with Reader.snapshot(path) as reader:
        models, journal = reader.models(), reader.copy_of_journal()
    if die is not None:
        journal = (entry for entry in journal if entry.die == die)
        if (entry := next(journal, None)) is None:
            raise InputError(f"{path} holds no throws of the die {shown(die)}.")
        journal = chain([entry], journal)
    print_json(lines(models, journal))
