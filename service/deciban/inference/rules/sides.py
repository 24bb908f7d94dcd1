"""What the tests share that end as `higher`, `lower` or `within`."""

from typing import Literal

from deciban.inference.definition import Stop

Side = Literal["both", "above", "below"]

SIGNS: dict[Side, tuple[int, ...]] = {"both": (1, -1), "above": (1,), "below": (-1,)}
WORDS = {1: "higher", -1: "lower"}


class SidedStop(Stop, frozen=True, kw_only=True):
    tolerance: float
    alpha: float
    beta: float
    side: Side = "both"


def verdicts_for(side: Side) -> tuple[str, ...]:
    return ("within", *(WORDS[sign] for sign in SIGNS[side]))
