"""The `deciban` command. Each command imports what it needs when it runs, so help is quick."""

import atexit
import gc
import os
import shlex
import sys

import click

from deciban.cli.ask import ask
from deciban.cli.cluster import cluster
from deciban.cli.demo import demo
from deciban.cli.feed import feed
from deciban.cli.gate import gate
from deciban.cli.plan import plan
from deciban.cli.replay import replay
from deciban.cli.requests import close, get, history, reset, retract
from deciban.cli.serve import serve
from deciban.cli.shortlist import shortlist
from deciban.cli.state import backup, export
from deciban.errors import InputError, ServiceError
from deciban.present.terminal import printable, say
from deciban.sources.files.options import Doubt


@click.group(
    commands=[
        demo,
        serve,
        feed,
        replay,
        plan,
        ask,
        get,
        history,
        shortlist,
        gate,
        reset,
        close,
        retract,
        export,
        backup,
        cluster,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="deciban", message="%(version)s")
def app() -> None:
    """Is this die loaded? Decide in the fewest throws, from MQTT or from a file."""


def main() -> None:
    """Exit with 0 when done, 1 when the work could not be finished, 2 for wrong input."""
    # What is made in bulk here is seldom garbage in a cycle, and looking for some is slow.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        while True:
            try:
                app(prog_name="deciban")
            except Doubt as doubt:
                sys.argv += answer_to(doubt)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, ServiceError, OSError) as error:
        print(*map(printable, f"deciban: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def answer_to(doubt: Doubt) -> list[str]:
    """The options that the person at the terminal picks. With nobody there, it exits."""
    say(f"deciban: {doubt}")
    for line in doubt.cells:
        say(f"    {line}")
    if doubt.ways:
        say("Which is it?" if doubt.ways[1:] else "Is it this?")
    for number, way in enumerate(doubt.ways, 1):
        say(f"  {number}. {way.meaning[0].upper()}{way.meaning[1:]}")
        say(f"     {shlex.join(['deciban', *sys.argv[1:], *way.flags])}")
    if doubt.ways and sys.stdin.isatty() and sys.stderr.isatty():
        numbers = click.IntRange(0, len(doubt.ways))
        try:
            if picked := click.prompt("Its number, or 0 for none", type=numbers, err=True):
                flags: list[str] = doubt.ways[picked - 1].flags
                return flags
        except click.Abort:
            say("")
    sys.exit(2)
