"""`deciban ask`: probabilities from a joint table, or from a small Bayesian network."""

import click

from deciban.cli import options
from deciban.files.options import Options
from deciban.present.terminal import print_json, printable, say


@click.command(cls=options.Strict)
@click.argument("query")
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True)
@click.option("--sheet", help="The workbook's sheet to read.")
@click.option("--encoding", help="The tables' encoding, if not UTF-8.")
@options.json
def ask(
    query: str, tables: tuple[str, ...], sheet: str | None, encoding: str | None, json: bool
) -> None:
    """Answer a question about a table of probabilities.

    QUERY goes in quotes: 'a=yes | b=no', 'a | b=no' or 'a indep b | c'. Each TABLE is a file
    with a column for each variable, and one named p. They are multiplied.
    """
    from deciban.files.probability_tables import read_table
    from deciban.inference.bayesnet.joint import Joint
    from deciban.inference.bayesnet.queries import answer
    from deciban.present.answer_text import describe

    result = answer(
        query,
        Joint(
            [
                read_table(path, Options(sheet=[sheet] if sheet else [], encoding=encoding), say)
                for path in tables
            ]
        ),
    )
    if json:
        print_json([result])
    else:
        print(*map(printable, describe(query.strip(), result)), sep="\n")
