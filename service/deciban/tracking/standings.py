"""Where many dice stand, without the price of their reports; and which are the most suspect."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntFlag
from typing import Literal, NamedTuple

import numpy as np

from deciban.inference.arrays import Floats, Ints, Mask, rounded
from deciban.inference.driver import OPEN, REJECT, code_of
from deciban.inference.watches.alerts import has_changed
from deciban.tracking.roster import Roster
from deciban.tracking.table import DiceTable

PAGE_BYTES = 2**22
FOR_THE_WATCH = 0.1
MOST_WEIGHED = 200
"""Of a page. Among so many flagged dice, their order matters little."""


class Attention(IntFlag):
    """Why a die is of interest. The higher, the sooner it is shown."""

    RECOVERED = 1
    """The watch has turned, and it is right again."""
    OPEN = 2
    SUSPICIOUS = 4
    """It has raised an alert other than the watch's."""
    EARLIER = 8
    """A round that `repeat` has replaced was flagged."""
    FLAGGED = 16
    CHANGED = 32
    SOUGHT = 64
    """Its name is just what was searched for."""


ANY = Attention(0)
Concern = Literal["", "changed", "suspicious", "recovered", "past"]
"""Why a verdict is not the whole story. "past" counts replaced rounds, and not dice."""


class Group(NamedTuple):
    """Dice that stand alike."""

    model: str
    verdict: str
    code: int
    concern: Concern = ""


class Standings:
    """Some dice of one model. It is to be read at once."""

    def __init__(self, table: DiceTable, rows: list[int]) -> None:
        self.model, self.names = table.model, [table.names[row] for row in rows]
        self._table, self._rows, self._state = table, rows, table.records.state.take(rows)

    @property
    def log_odds(self) -> Floats:
        return self._table.log_odds(self._rows)

    @property
    def log_odds_now(self) -> Floats:
        """Those of a die that has been flagged go on with its late throws, for a ranking."""
        log_odds, state = self.log_odds, self._state
        is_off = (state["ending"] > 0) | has_changed(state["ending"], state["turned"])
        for place in np.flatnonzero(is_off & (state["total"] > state["throws"]))[:MOST_WEIGHED]:
            log_odds[place] = self._table.log_odds_now(self._rows[place])
        return log_odds

    @property
    def log_evidence(self) -> Floats:
        """Their e-values. A die that is right now has none. One that has gone wrong lately may
        look well over all its throws, so its watch has a small part of the evidence."""
        ending, turned = self._state["ending"], self._state["turned"]
        is_right = ~has_changed(ending, turned) & ((ending == REJECT) | (ending > 0) & (turned > 0))
        logs, places = np.full(len(self._rows), -np.inf), np.flatnonzero(~is_right)
        if places.size:
            logs[places] = self._table.log_evidence([self._rows[place] for place in places])
        odds = self.model.watch.false_alarm_every / np.maximum(self._state["total"], 1)
        by_the_watch = np.where(has_changed(ending, turned), np.log(FOR_THE_WATCH * odds), -np.inf)
        both: Floats = np.logaddexp(logs + np.log1p(-FOR_THE_WATCH), by_the_watch)
        return both

    @property
    def is_open(self) -> Mask:
        is_open: Mask = self._state["ending"] == OPEN
        return is_open

    def __iter__(self) -> Iterator[tuple[str, float, int]]:
        """Each die's name, log-odds and ending."""
        return zip(self.names, rounded(self.log_odds), self._state["ending"].tolist(), strict=True)

    @property
    def earlier(self) -> list[tuple[int, int]]:
        """By die: how many rounds `repeat` has replaced, and how many of those were flagged."""
        return list(map(tuple, self._state["earlier"].tolist()))

    @property
    def attention(self) -> Ints:
        state = self._state
        has_alerts, extras = state["stuck"] + state["dependent"] > 0, self._table.extras
        for place, row in enumerate(self._rows) if extras else ():
            has_alerts[place] |= row in extras and extras[row].has_trouble
        is_changed = has_changed(state["ending"], state["turned"])
        has_recovered = (state["turned"] > 0) & ~is_changed
        reasons = {
            Attention.RECOVERED: has_recovered,
            Attention.OPEN: self.is_open,
            Attention.SUSPICIOUS: has_alerts,
            Attention.EARLIER: state["earlier"][:, 1] > 0,
            Attention.FLAGGED: (state["ending"] > 0) & ~has_recovered,
            Attention.CHANGED: is_changed,
        }
        attention: Ints = np.array(list(reasons)) @ np.array(list(reasons.values()))
        return attention

    def census(self) -> Counter[Group]:
        name, rule, groups = self.model.name, self.model.rule, Counter[Group]()
        alike = Counter(zip(self._state["ending"].tolist(), self.attention.tolist(), strict=True))
        for (ending, attention), count in alike.items():
            concern: Concern = "suspicious" if attention & Attention.SUSPICIOUS else ""
            concern = "recovered" if attention & Attention.RECOVERED and ending > 0 else concern
            concern = "changed" if attention & Attention.CHANGED else concern
            groups[Group(name, rule.verdicts.verdict(ending), code_of(ending), concern)] += count
        over, flagged = self._state["earlier"].sum(axis=0).tolist()
        groups[Group(name, rule.verdicts.suspicion, 1, "past")] = flagged
        groups[Group(name, "", 0, "past")] = over - flagged
        return +groups

    def open_rounds(self) -> dict[str, int]:
        rounds = zip(self.names, self._state["round"].tolist(), strict=True)
        return dict(itertools.compress(rounds, self.is_open))


def standings_of(roster: Roster, names: Iterable[str] | None = None) -> Iterator[Standings]:
    """Of some dice; or of all, a page at a time, and then they may change in between."""
    if names is not None:
        for table, rows in roster.by_table(names):
            yield Standings(table, rows)
        return
    for table in list(roster.tables.values()):
        size = max(1, PAGE_BYTES // table.records.size)
        for start in range(0, len(table.names), size):
            page = table.names[start : start + size]
            if rows := [row for row, name in enumerate(page, start) if name]:
                yield Standings(table, rows)


class Rank(NamedTuple):
    attention: int
    log_odds: float
    die: str


class Ranking:
    """Gathers the best ranks among the dice whose name holds a text."""

    def __init__(self, limit: int, text: str, only: Attention) -> None:
        self.matching, self.ranks = 0, list[Rank]()
        self._limit, self._text, self._only = limit, text.casefold(), only

    def add(self, names: Sequence[str], log_odds: Floats, attention: Ints) -> None:
        wanted = (attention & self._only > 0) | (not self._only)
        if self._text:
            wanted &= np.array([self._text in name.casefold() for name in names], bool)
        (places,) = wanted.nonzero()
        self.matching += len(places)
        if self._only == Attention.OPEN:  # Which to throw next is for the odds alone to say.
            attention = attention & Attention.OPEN
        if self._text:
            sought = [at for at in places.tolist() if names[at].casefold() == self._text]
            attention[sought] |= Attention.SOUGHT
        places = places[np.lexsort((-log_odds[places], -attention[places]))[: self._limit]]
        self.ranks += [
            Rank(attention.item(at), log_odds.item(at), names[at]) for at in places.tolist()
        ]


def best_of(ranks: Iterable[Rank], limit: int) -> list[Rank]:
    """Those that need attention most, and then the highest log-odds. Ties keep their order."""
    best: dict[str, Rank] = {}
    for rank in sorted(ranks, key=lambda each: (-each.attention, -each.log_odds)):
        best.setdefault(rank.die, rank)  # One that has moved to another row was met twice.
    return list(best.values())[:limit]
