"""The `deciban` command. Each command imports what it needs when it runs, so help is quick."""

import os
import sys
from typing import Annotated

import typer

from deciban.cli.ask import ask
from deciban.cli.backup import backup
from deciban.cli.cluster import cluster
from deciban.cli.demo import demo
from deciban.cli.export import export
from deciban.cli.feed import feed
from deciban.cli.get import get
from deciban.cli.plan import plan
from deciban.cli.replay import replay
from deciban.cli.reset import reset
from deciban.cli.serve import serve
from deciban.errors import InputError, ServiceError
from deciban.present.terminal import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo)
app.command(context_settings={"auto_envvar_prefix": "DECIBAN"})(serve)
app.command()(feed)
app.command()(replay)
app.command()(plan)
app.command()(ask)
app.command()(get)
app.command()(reset)
app.command()(export)
app.command()(backup)
app.add_typer(cluster, name="cluster")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("deciban"))
        raise typer.Exit


@app.callback()
def _deciban(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Is this die loaded? Decide in the fewest throws, from MQTT or from a file."""


def main() -> None:
    """Exit with 0 when done, 1 when the work could not be finished, 2 for wrong input."""
    try:
        app(prog_name="deciban")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, ServiceError, OSError) as error:
        print(*map(printable, f"deciban: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
