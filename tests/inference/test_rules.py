"""The rule suite, over the registry."""

import pytest

from deciban import Model
from deciban.inference.rules import RULES
from tests.inference.rule_suite import RuleSuite
from tests.programs import ROOT

LOOSE = {"alpha": 0.05, "beta": 0.1}
EXAMPLES = {
    "hypotheses": Model.load("tub", **LOOSE),
    "fit": Model.load("d4", tolerance=0.5, **LOOSE),
    "mean": Model.load("d6:mean", tolerance=0.6, **LOOSE),
    "compare": Model.load(
        ROOT / "examples/models/canary.toml", {"rate": 0.3}, side="both", tolerance=4, **LOOSE
    ),
}


class TestEveryKind(RuleSuite):
    @pytest.fixture(params=list(RULES))
    def model(self, request):
        assert type(EXAMPLES[request.param].rule) is RULES[request.param]
        return EXAMPLES[request.param]
