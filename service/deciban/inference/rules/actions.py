"""What each action is worth under each hypothesis, and so which is best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats, rounded


class Actions:
    def __init__(self, worth: Mapping[str, Mapping[str, float]], hypotheses: Sequence[str]) -> None:
        for action, each in worth.items():
            if each.keys() != set(hypotheses):
                names = ", ".join(hypotheses)
                raise InputError(
                    f"actions.{action} needs one utility for each hypothesis: {names}."
                )
            if not all(abs(value) < 1e100 for value in each.values()):
                raise InputError(f"actions.{action}: a utility must be a finite number.")
        self.names = tuple(worth)
        self._utilities = np.array([[each[name] for name in hypotheses] for each in worth.values()])

    def report_fields(self, posteriors: Floats) -> dict[str, Any]:
        if not self.names:
            return {}
        worth = (posteriors * self._utilities).sum(axis=1)
        return {
            "action": self.names[worth.argmax()],
            "expected_utility": rounded(worth.max()),
            "utilities": named(self.names, worth),
        }


def named(names: Sequence[str], values: Floats) -> dict[str, float]:
    return dict(zip(names, rounded(values), strict=True))
