"""The answer of `ask`, in words."""

from deciban.inference.bayesnet.queries import Answer
from deciban.present.tables import table


def describe(query: str, result: Answer) -> list[str]:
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
