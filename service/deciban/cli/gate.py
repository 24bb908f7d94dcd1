"""`deciban gate`."""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from deciban.cli import options
from deciban.cli.requests import moment
from deciban.errors import InputError
from deciban.present.terminal import print_json

EXITS = {"pass": 0, "fail": 3, "wait": 4}


@click.command(cls=options.Strict)
@click.argument("dice", metavar="[DIE]...", nargs=-1)
@click.option(
    "--revision", metavar="R", help="The release, such as a commit. It gets its own round."
)
@click.option("--timeout", metavar="TIME", default="1h", help="1h by default; 0 asks just once.")
@click.option("--config", type=Path, metavar="FILE", help="Run this file's pulls, with no worker.")
@click.option("--since", metavar="T", help="With --config: when the release began, such as 10m.")
@options.json
@options.url
@options.broker
@options.link
def gate(
    dice: tuple[str, ...],
    revision: str | None,
    timeout: str,
    config: Path | None,
    since: str | None,
    json: bool,
    url: str | None,
    broker: str | None,
    link: options.Bundle,
) -> None:
    """Wait until a release has passed or failed.

    It exits with 0 for pass, 3 for fail, and 4 if time runs out.
    """
    from deciban.cli.gating import wait_alone, wait_at
    from deciban.cli.remote import remote
    from deciban.inference.definition import duration
    from deciban.protocol.checks import checked_name
    from deciban.tasks import run

    seconds = 0.0 if timeout.strip().rstrip("smhd") == "0" else duration("--timeout", timeout)
    names = list(dict.fromkeys(checked_name("die", each) for each in dice))
    if (
        config
        and click.get_current_context().get_parameter_source("url") is ParameterSource.COMMANDLINE
    ):
        raise InputError("give --config or --url, not both.")
    if config:
        reply = run(wait_alone(config, names, moment("--since", since), seconds))
    elif since:
        raise InputError("--since needs --config. A worker's round begins with its --revision.")
    elif not names:
        raise InputError("name the dice to wait for, or give --config.")
    else:
        reply = run(wait_at(remote(url, broker, link), names, revision, seconds))
    if json:
        print_json([reply])
    else:
        print(reply.text)
    sys.exit(EXITS[reply.status])
