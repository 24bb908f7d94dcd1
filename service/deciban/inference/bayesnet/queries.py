"""Questions about a joint distribution: `a=x | b=y`, `a, b | c=z` and `a indep b | c`."""

import re
from dataclasses import dataclass
from typing import Self

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.bayesnet.joint import Facts, Joint

MAX_ANSWERS = 100_000
FORMS = "Ask like 'a=yes | b=no', 'a | b=no' or 'a indep b | c'."


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """Probabilities have six significant digits. Several variables' values join with commas."""

    probability: float | None = None
    distribution: dict[str, float] | None = None
    map: str | None = None
    independent: bool | None = None


@dataclass(frozen=True)
class Terms:
    """A list such as `a, b=yes`."""

    names: list[str]
    facts: Facts

    @classmethod
    def parse(cls, text: str) -> Self:
        terms = [[part.strip() for part in term.split("=", 1)] for term in text.split(",")]
        if not all(part for term in terms for part in term):
            raise InputError(f"the query lacks a name or a value in {shown(text.strip())}. {FORMS}")
        return cls(
            [term[0] for term in terms if len(term) == 1],
            [(term[0], term[1]) for term in terms if len(term) == 2],
        )


def answer(query: str, joint: Joint) -> Answer:
    """A probability, a distribution with its likeliest value, or whether independence holds.

    >>> from deciban.inference.bayesnet.joint import Factor
    >>> answer("rain", Joint([Factor("t", ("rain",), {("yes",): 0.2, ("no",): 0.8})])).map
    'no'
    """
    if wrapped := re.fullmatch(r"\s*[Pp]\s*\((.*)\)\s*", query):
        query = wrapped[1]
    asked, *conditions = query.split("|")
    sides = [Terms.parse(side) for side in re.split(r"(?i)(?<!\S)indep(?!\S)", asked)]
    if len(conditions) > 1 or len(sides) > 2:
        raise InputError(f"a query has at most one '|' and one 'indep'. {FORMS}")
    given = Terms.parse(conditions[0]) if conditions else Terms([], [])
    if len(sides) == 1:
        return _chances(joint, sides[0], given)
    these, those = sides
    if these.facts or those.facts:
        raise InputError(f"'indep' stands between variables, without values. {FORMS}")
    return Answer(independent=joint.independent(these.names, those.names, given.names, given.facts))


def _chances(joint: Joint, asked: Terms, given: Terms) -> Answer:
    if given.names:
        raise InputError(f"the condition {shown(given.names[0])} needs a value. {FORMS}")
    if asked.names and asked.facts:
        raise InputError(f"before the '|', give every variable a value, or none. {FORMS}")
    if asked.facts:
        return Answer(probability=_rounded(joint.probability(asked.facts, given.facts)))
    if joint.size(asked.names) > MAX_ANSWERS:
        raise InputError(
            f"the answer is past the limit of {MAX_ANSWERS:,} rows. Ask about fewer variables."
        )
    chances = joint.distribution(asked.names, given.facts)
    return Answer(
        distribution={", ".join(values): _rounded(chance) for values, chance in chances.items()},
        map=", ".join(max(chances, key=lambda values: round(chances[values], 14))),
    )


def _rounded(chance: float) -> float:
    return float(f"{chance:.6g}")
