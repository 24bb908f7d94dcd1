"""One module for each kind of test. Nothing outside a rule asks which kind it is."""

from collections.abc import Mapping
from typing import Any

from deciban.errors import InputError, shown
from deciban.inference.rules.base import Rule
from deciban.inference.rules.compare import Compare
from deciban.inference.rules.fit import Fit
from deciban.inference.rules.hypotheses import Hypotheses
from deciban.inference.rules.mean import Mean
from deciban.inference.rules.numbers import CompareNumbers, MeanOfNumbers

RULES: dict[str, type[Rule]] = {
    "hypotheses": Hypotheses,
    "fit": Fit,
    "mean": Mean,
    "compare": Compare,
}
OF_NUMBERS: dict[str, type[Rule]] = {"mean": MeanOfNumbers, "compare": CompareNumbers}
"""For a model with no faces."""


def usual_kind(document: Mapping[str, Any]) -> str:
    """The kind of a model that names none."""
    hypotheses = document.get("hypotheses")
    return "hypotheses" if isinstance(hypotheses, dict) and len(hypotheses) > 1 else "fit"


def rule_of(document: Mapping[str, Any]) -> type[Rule]:
    if "kind" not in document and (own := {"target", "arms"} & document.keys()):
        raise InputError(f'add kind = "{"mean" if "target" in own else "compare"}" at the top.')
    kind = document.get("kind", usual_kind(document))
    if not isinstance(kind, str) or kind not in RULES:
        raise InputError(f"kind is {shown(kind)}; there are {', '.join(RULES)}.")
    has_faces = not {"faces", "event", "values", "pmf", "weights"}.isdisjoint(document)
    return RULES[kind] if has_faces else OF_NUMBERS.get(kind, RULES[kind])
