"""A doubt about a file, as a question: the columns, and the command for each possible reading."""

import shlex
import sys

import click

from deciban.files.options import Doubt
from deciban.present.terminal import say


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
