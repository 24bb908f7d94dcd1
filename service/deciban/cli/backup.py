"""`deciban backup`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from deciban.cli import options
from deciban.present.terminal import printable


def backup(
    copy: Annotated[Path, Argument(metavar="FILE", help="The new file to write.")],
    state: options.State = None,
    broker: options.BrokerUrl = None,
    prefix: options.Prefix = None,
) -> None:
    """Copy the state file safely, while the worker runs."""
    from deciban.bus.broker import Broker
    from deciban.storage.statefile import back_up, default_path, in_use

    path = Path(state) if state else default_path(Broker.at(broker, prefix))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its draft is removed.
    back_up(path, copy)
    if not in_use(path):
        note = f"No worker is using {path}. If one runs on another file, name that with --state."
        print(printable(note), file=sys.stderr)
    print(printable(f"Saved {path} as {copy}. To restore it, give a copy to serve with --state."))
