"""`deciban ask`: probabilities from a joint table, or from a small Bayesian network."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deciban.cli import options
from deciban.present.terminal import print_json, printable

if TYPE_CHECKING:
    from deciban.inference.bayesnet.queries import Answer


def ask(
    query: Annotated[
        str,
        Argument(metavar="QUERY", help="In quotes: 'a=yes | b=no', 'a | b=no' or 'a indep b | c'."),
    ],
    tables: Annotated[
        list[Path],
        Argument(
            metavar="TABLE...",
            readable=False,
            help="CSV files with a column for each variable, and then p. They are multiplied.",
        ),
    ],
    encoding: Annotated[str | None, Option(help="The tables' encoding, if not UTF-8.")] = None,
    json: options.Json = False,
) -> None:
    """Answer a question about a table of probabilities."""
    from deciban.files.probability_tables import read_table
    from deciban.inference.bayesnet.joint import Joint
    from deciban.inference.bayesnet.queries import answer

    result = answer(query, Joint([read_table(path, encoding) for path in tables]))
    if json:
        print_json([result])
    else:
        print(*map(printable, _describe(query.strip(), result)), sep="\n")


def _describe(query: str, result: "Answer") -> Iterator[str]:
    asked = query if query[:2].upper() == "P(" else f"P({query})"
    if result.independent is not None:
        yield f"{query}: {'yes, independent' if result.independent else 'no, not independent'}"
    elif result.distribution is None:
        yield f"{asked} = {result.probability:g}"
    else:
        yield asked
        width = max(map(len, result.distribution))
        for values, chance in result.distribution.items():
            yield f"  {values:{width}}  {chance:g}{'  (most likely)' * (values == result.map)}"
