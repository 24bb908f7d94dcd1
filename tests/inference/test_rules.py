"""The rule suite, over the registry."""

import pytest

from deciban import Model
from deciban.inference.rules import RULES
from tests.inference.rule_suite import RuleSuite

LOOSE = {"alpha": 0.05, "beta": 0.1}
EXAMPLES = {
    "hypotheses": Model.load("tub", **LOOSE),
    "fit": Model.load("d4", tolerance=0.5, **LOOSE),
}


class TestEveryKind(RuleSuite):
    @pytest.fixture(params=list(RULES))
    def model(self, request):
        assert type(EXAMPLES[request.param].rule) is RULES[request.param]
        return EXAMPLES[request.param]
