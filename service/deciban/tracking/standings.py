"""Where many dice stand, without the price of their reports; and which are the most suspect."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from deciban.inference.arrays import Floats, Mask, State, rounded
from deciban.inference.models.model import Model
from deciban.inference.rules.alerts import is_changed
from deciban.inference.rules.base import OPEN, code_of
from deciban.tracking.roster import Roster

PAGE_BYTES = 2**22

Concern = Literal["", "changed", "suspicious"]
"""Why a die's verdict is not the whole story: its watch, or another alert."""
CONCERNS: tuple[Concern, ...] = ("", "changed", "suspicious")


class Group(NamedTuple):
    """Dice that stand alike."""

    model: str
    verdict: str
    code: int
    concern: Concern = ""


@dataclass
class Standings:
    """Some dice of one model."""

    model: Model
    names: list[str]
    _state: State

    @property
    def log_odds(self) -> Floats:
        return self.model.rule.log_odds(self._state)

    @property
    def is_open(self) -> Mask:
        is_open: Mask = self._state["ending"] == OPEN
        return is_open

    def __iter__(self) -> Iterator[tuple[str, float, int]]:
        """Each die's name, log-odds and ending."""
        return zip(self.names, rounded(self.log_odds), self._state["ending"].tolist(), strict=True)

    @property
    def concerns(self) -> list[Concern]:
        state = self._state
        places = np.select([is_changed(state), state["stuck"] + state["dependent"] > 0], [1, 2])
        return [CONCERNS[each] for each in places.tolist()]

    def census(self) -> Counter[Group]:
        name, rule = self.model.name, self.model.rule
        counts = Counter(zip(self._state["ending"].tolist(), self.concerns, strict=True))
        groups: Counter[Group] = Counter()
        for (ending, concern), count in counts.items():
            groups[Group(name, rule.verdict(ending), code_of(ending), concern)] += count
        return groups

    def open_rounds(self) -> dict[str, int]:
        rounds = zip(self.names, self._state["round"].tolist(), strict=True)
        return dict(itertools.compress(rounds, self.is_open))


def standings_of(roster: Roster, names: Iterable[str] | None = None) -> Iterator[Standings]:
    """Of some dice; or of all, a page at a time, and then they may change in between."""
    if names is not None:
        for table, rows in roster.by_table(names):
            yield Standings(table.model, [table.names[r] for r in rows], table.records.take(rows))
        return
    for table in list(roster.tables.values()):
        size = max(1, PAGE_BYTES // table.size)
        for start in range(0, len(table.names), size):
            page = table.names[start : start + size]
            rows = [row for row, name in enumerate(page, start) if name]  # A free row has no name.
            yield Standings(table.model, list(filter(None, page)), table.records.take(rows))


class Ranking:
    """The dice with the highest log-odds whose name holds a text. Ties keep their order."""

    def __init__(self, limit: int, text: str, only_open: bool) -> None:
        self.matching = 0
        self._limit, self._text, self._only_open = limit, text.casefold(), only_open
        self._best: list[tuple[str, float]] = []

    def add(self, names: Sequence[str], log_odds: Floats, is_open: Mask) -> None:
        wanted = is_open | (not self._only_open)
        if self._text:
            wanted &= np.array([self._text in name.casefold() for name in names], bool)
        (places,) = wanted.nonzero()
        self.matching += len(places)
        places = places[np.argsort(-log_odds[places], kind="stable")[: self._limit]]
        self._best += [(names[place], log_odds[place]) for place in places.tolist()]

    def best(self) -> list[str]:
        # A die that moved to another row between two pages has been met twice.
        ranked = dict.fromkeys(name for name, _ in sorted(self._best, key=lambda each: -each[1]))
        return list(ranked)[: self._limit]
