"""`deciban ask`: probabilities from a joint table, or from a small Bayesian network."""

from pathlib import Path

import click

from deciban.cli import options
from deciban.present.terminal import print_json, printable


@click.command()
@click.argument("query")
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True, type=Path)
@click.option("--encoding", help="The tables' encoding, if not UTF-8.")
@options.json
def ask(query: str, tables: tuple[Path, ...], encoding: str | None, json: bool) -> None:
    """Answer a question about a table of probabilities.

    QUERY goes in quotes: 'a=yes | b=no', 'a | b=no' or 'a indep b | c'. Each TABLE is a CSV file
    with a column for each variable, and then p. They are multiplied.
    """
    from deciban.files.probability_tables import read_table
    from deciban.inference.bayesnet.joint import Joint
    from deciban.inference.bayesnet.queries import answer
    from deciban.present.answer_text import describe

    result = answer(query, Joint([read_table(path, encoding) for path in tables]))
    if json:
        print_json([result])
    else:
        print(*map(printable, describe(query.strip(), result)), sep="\n")
