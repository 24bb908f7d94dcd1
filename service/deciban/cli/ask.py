"""`deciban ask`: probabilities from a joint table, or from a small Bayesian network."""

from typing import TYPE_CHECKING

import click

from deciban.cli import options
from deciban.present.terminal import print_json, printable, say, table
from deciban.sources.files.options import Options

if TYPE_CHECKING:
    from deciban.inference.bayesnet.queries import Answer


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
    from deciban.inference.bayesnet.joint import Joint
    from deciban.inference.bayesnet.queries import answer
    from deciban.sources.files.probability_tables import read_table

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
        print(*map(printable, _described(query.strip(), result)), sep="\n")


def _described(query: str, result: "Answer") -> list[str]:
    asked = query if query[:2].upper() == "P(" else f"P({query})"
    if result.independent is not None:
        return [f"{query}: {'yes, independent' if result.independent else 'no, not independent'}"]
    if result.distribution is None:
        return [f"{asked} = {result.probability:g}"]
    rows = (
        [values, f"{chance:g}{'  (most likely)' * (values == result.map)}"]
        for values, chance in result.distribution.items()
    )
    return [asked, *(f"  {line}" for line in table(rows, "ll"))]
