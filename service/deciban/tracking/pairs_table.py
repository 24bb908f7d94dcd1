"""The dice of a model with many arms. Each later arm and the first are a die of their own table.

Those pairs go their own ways, each with its periods, its holds and its watch. The die's record only
counts the throws, and follows what the pairs have said, in the order in which they said it.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from deciban.errors import InputError
from deciban.inference.arrays import NEVER, Field, Floats, Ints, rounded_one
from deciban.inference.driver import OPEN, REJECT
from deciban.inference.models.model import Model
from deciban.inference.reports import Comparison, Event, Raised, Report, Stretch
from deciban.inference.rules.many_arms import ManyArms
from deciban.inference.watches import alerts
from deciban.protocol.commands import Epilogue, Numbers, Tallied
from deciban.tracking.number_table import NumberTable
from deciban.tracking.reporter import blank_report, by_arm, by_face, watch_of
from deciban.tracking.series import SeriesTable
from deciban.tracking.table import Advance, DiceTable, Finished

Said = tuple[int, int, Event]
"""The place of a throw, that of a pair, and what the pair said at it."""


def new_table(model: Model) -> DiceTable:
    if model.pairs:
        return PairsTable(model)
    return NumberTable(model) if model.takes_numbers else SeriesTable(model)


class PairsTable(DiceTable):
    def __init__(self, model: Model) -> None:
        assert isinstance(model.rule, ManyArms) and model.arms
        self._rule, self._arms, self._faces = model.rule, model.arms.names, len(model.faces)
        self.pairs = [new_table(each) for each in model.pairs]
        by_pair = (len(self.pairs),)
        own = [Field("endings", shape=by_pair), Field("changed", "?", by_pair)]
        super().__init__(model, [*own, Field("recovered", "?", by_pair)])

    # Dice come and go.

    def add(self, name: str) -> int:
        for pair in self.pairs:
            pair.add(name)
        return super().add(name)

    def load(self, names: Sequence[str], saved: bytes) -> list[int]:
        """Their pairs start afresh."""
        for pair in self.pairs:
            pair.load(names, pair.records.fresh * len(names))
        return super().load(names, saved)

    def remove(self, row: int) -> None:
        for pair in self.pairs:
            pair.remove(row)
        super().remove(row)

    # Where they stand.

    def comparisons_of(self, arm: int) -> list[tuple[int, DiceTable]]:
        return [(later, pair) for later, pair in enumerate(self.pairs, 1) if arm in (0, later)]

    def levels(self, row: int) -> list[float]:
        if not self.model.takes_numbers:
            return super().levels(row)
        by_pair = [pair.levels(row) for pair in self.pairs]
        return [*by_pair[0][:2], *(level for each in by_pair for level in each[2:])]

    def log_odds(self, rows: Sequence[int]) -> Floats:
        return _log_mean([pair.log_odds(rows) for pair in self.pairs])

    def log_odds_now(self, row: int) -> float:
        return float(_log_mean([pair.log_odds_now(row) for pair in self.pairs]))

    def log_evidence(self, rows: Sequence[int]) -> Floats:
        return _log_mean([pair.log_evidence(rows) for pair in self.pairs])

    def report(self, row: int) -> Report:
        return self._joined(row, [pair.report(row) for pair in self.pairs])

    def detailed_reports(self, rows: Sequence[int]) -> list[Report]:
        by_pair = [pair.detailed_reports(rows) for pair in self.pairs]
        return [self._detailed(row, own) for row, *own in zip(rows, *by_pair, strict=True)]

    def epilogue(self, row: int) -> Epilogue | None:
        die, own = self.records.state[row], [pair.epilogue(row) for pair in self.pairs]
        raised = self.extras[row].alerts if row in self.extras else []
        if not (any(own) or raised):
            return None
        pairs = {"pairs": msgspec.to_builtins(own, str_keys=True)}
        return Epilogue((die["seen"] - die["counts"]).tolist(), raised, pairs)

    # What moves them on.

    def throw(
        self, rows: Ints, symbols: Ints, finished: Finished, numbers: Numbers | None = None
    ) -> Advance:
        advance = Advance()
        for start, stop in pairwise([0, *self._limits_reached(rows), len(rows)]):
            part = slice(start, stop)
            said = self._throw_pairs(rows[part], symbols[part], numbers and numbers.at(part))
            counted = start
            for place, together in groupby(said, itemgetter(0)):
                until, row = start + place + 1, rows.item(start + place)
                advance.late += self._count(rows[counted:until], symbols[counted:until])
                advance.events += [(until - 1, each) for each in self._follow(row, together)]
                counted = until
            advance.late += self._count(rows[counted:stop], symbols[counted:stop])
            if stop > start:
                advance.events += [(stop - 1, each) for each in self._at_max(rows.item(stop - 1))]
        return advance

    def take_block(self, row: int, block: Tallied, finished: Finished) -> Advance:
        pair, die, was_open = self.pairs[block.pair - 1], self.records.state[row], self.is_open(row)
        said = [(0, block.pair - 1, each) for _, each in pair.take_block(row, block, None).events]
        # Every pair is given the first arm's counts. The one that has had most speaks for them.
        seen, own = die["seen"].reshape(-1, self._faces), pair.records.state["seen"][row]
        seen[block.pair] = own[self._faces :]
        if own[: self._faces].sum() > seen[0].sum():
            seen[0] = own[: self._faces]
        more, die["total"] = int(seen.sum() - die["total"]), seen.sum()
        if was_open:
            die["counts"][:], die["throws"] = die["seen"], die["total"]
        events = [*self._follow(row, said), *self._at_max(row)]
        return Advance([(0, each) for each in events], 0 if was_open else more)

    def close(self, row: int, *, ends_round: bool) -> Advance:
        said = [
            (0, place, each)
            for place, pair in enumerate(self.pairs)
            for _, each in pair.close(row, ends_round=ends_round).events
        ]
        return Advance([(0, each) for each in self._follow(row, said)])

    def restore(self, row: int, epilogue: Epilogue) -> None:
        die = self.records.state[row]
        try:
            own = msgspec.convert((epilogue.extras or {})["pairs"], list[Epilogue | None])
            for place, (pair, each) in enumerate(zip(self.pairs, own, strict=True)):
                if each:
                    pair.restore(row, each)
                ending, turned = (pair.records.state[name][row] for name in ("ending", "turned"))
                die["changed"][place] = alerts.has_changed(ending, turned)
                die["recovered"][place] = ending > 0 and turned and not die["changed"][place]
        except (KeyError, ValueError):
            raise InputError("what its comparisons have left is damaged.") from None
        alerts.note_block(die, np.array(epilogue.late))
        self.extras_of(row).alerts = list(epilogue.alerts)
        self._turn_as_the_pairs_have(die)

    def warm_up(self) -> None:
        for pair in self.pairs:
            pair.warm_up()

    def _throw_pairs(self, rows: Ints, symbols: Ints, numbers: Numbers | None) -> list[Said]:
        arms, faces = np.divmod(symbols, self._faces)
        said: list[Said] = []
        for place, pair in enumerate(self.pairs):
            own = np.flatnonzero((arms == 0) | (arms == place + 1))
            own_symbols = (faces[own] + self._faces * (arms[own] > 0)).astype(np.uint16)
            advance = pair.throw(rows[own], own_symbols, None, numbers and numbers.at(own))
            said += [(own.item(at), place, event) for at, event in advance.events]
        return sorted(said, key=itemgetter(0))

    def _limits_reached(self, rows: Ints) -> list[int]:
        """The places after the throws that would bring a die to `max_throws`."""
        if self.model.max_throws == NEVER:
            return []
        dice, counts = np.unique(rows, return_counts=True)
        left = self.model.max_throws - self.records.state["throws"][dice]
        is_near = (left > 0) & (left <= counts)
        near = zip(dice[is_near], left[is_near], strict=True)
        return sorted(int(np.flatnonzero(rows == row)[more - 1]) + 1 for row, more in near)

    def _at_max(self, row: int) -> list[Event]:
        if self.is_open(row) and self.records.state["throws"][row] >= self.model.max_throws:
            return [event for _, event in self.close(row, ends_round=True).events]
        return []

    def _count(self, rows: Ints, symbols: Ints) -> int:
        """Returns how many are late."""
        state = self.records.state
        is_open = state["ending"][rows] == OPEN
        np.add.at(state["seen"], (rows, symbols), 1)
        np.add.at(state["total"], rows, 1)
        np.add.at(state["counts"], (rows, symbols), is_open)
        np.add.at(state["throws"], rows, is_open)
        return len(rows) - int(is_open.sum())

    def _follow(self, row: int, said: Iterable[Said]) -> list[Event]:
        """What the pairs have said at one throw, as the die's own events."""
        die, findings = self.records.state[row], list[dict[str, Any]]()
        settled: list[tuple[int, Report]] = []
        for _, place, event in said:
            if isinstance(event, Report):
                die["endings"][place] = self.pairs[place].records.state["ending"][row]
                die["changed"][place] = event.watch == "changed"
                settled.append((place, event))
                continue
            if event.kind in alerts.TURNS:
                die["changed"][place] = event.kind == "changed"
                die["recovered"][place] = event.kind == "recovered" and die["endings"][place] > 0
            told = {k: v for k, v in event.to_dict().items() if k in _FINDINGS}
            findings += [told] * (told not in findings)  # Every pair tells of the first arm.

        events: list[Event] = []
        if settled and OPEN not in die["endings"]:
            found = die["endings"][die["endings"] > 0]
            die["ending"] = found.min() if found.size else die["endings"].min()
            self.open -= 1
        self._turn_as_the_pairs_have(die)
        if settled and not self.is_open(row):
            events.append(self._decision(row, settled))
        for place, report in settled if self.is_open(row) else ():
            arm = self._arms[place + 1]
            message = self._rule.told(arm, _comparison(report, self._differences(place, report)))
            findings.append({"kind": "arm", "message": message, "arm": arm})
        return events + [self.raise_alert(row, each) for each in findings]

    def _decision(self, row: int, settled: list[tuple[int, Report]]) -> Report:
        """The pairs may have gone on already, through the rest of a batch."""
        reports = [
            replace(pair.report(row), silent=None, waiting=None, unpaired=None, unknown=None)
            for pair in self.pairs
        ]
        for place, report in settled:
            reports[place] = report
        return self._joined(row, reports)

    def _turn_as_the_pairs_have(self, die: np.void) -> None:
        """So that whatever reads a record sees a die that has changed, or has recovered."""
        is_flagged = die["ending"] > 0
        has_recovered = is_flagged and die["recovered"][die["endings"] > 0].all()
        die["turned"] = 1 + is_flagged if die["changed"].any() else has_recovered

    def _joined(self, row: int, own: Sequence[Report]) -> Report:
        model, die = self.model, self.records.state[row]
        ending, throws = int(die["ending"]), int(die["throws"])
        comparisons = {
            self._arms[place + 1]: _comparison(each, self._differences(place, each))
            for place, each in enumerate(own)
        }
        return replace(
            blank_report(model, ending),
            die=self.names[row],
            round=self.round(row),
            throws=throws,
            late=int(die["total"]) - throws,
            log_odds=rounded_one(float(_log_mean([each.log_odds for each in own]))),
            cleared=min(1.0 if each.code == REJECT else each.cleared or 0.0 for each in own),
            watch=watch_of(model, ending, die["changed"].any()),
            comparisons=comparisons,
            summary=_summary(own),
            waived=next(filter(None, (each.waived for each in own)), None),
            periods=max(each.periods or 0 for each in own) or None,
            waiting=max(each.waiting or 0 for each in own) or None,
            silent=next(filter(None, (each.silent for each in own)), None),
            unpaired=_largest(each.unpaired for each in own),
            unknown=_largest(each.unknown for each in own),
            held=next(filter(None, (each.held for each in own)), None),
            **self._counts(die["counts"]),
        )

    def _detailed(self, row: int, own: Sequence[Report]) -> Report:
        report, die = self._joined(row, own), self.records.state[row]
        overall = [each.overall for each in own if each.overall]
        comparisons = {
            arm: replace(_comparison(each, stretch), now=each.now, estimate=stretch.estimate)
            for arm, each, stretch in zip(self._arms[1:], own, overall, strict=True)
        }
        nows = {each.now for each in own}
        now = 1 if 1 in nows else -1 if nows == {-1} else 0
        log_odds = rounded_one(float(_log_mean([each.log_odds for each in overall])))
        counts = self._counts(die["seen"])
        late = self._counts(die["seen"] - die["counts"])["counts"]
        raised: list[Raised] = self.extras[row].alerts if row in self.extras else []
        return replace(
            report,
            now=0 if report.decision == "open" and not report.watch else now,
            overall=Stretch(
                throws=int(die["total"]), log_odds=log_odds, summary=report.summary, **counts
            ),
            comparisons=comparisons,
            alerts=list(raised),
            late_counts=late if any(late.values()) else None,
            change="; and ".join(filter(None, (each.change for each in own))) or None,
        )

    def _counts(self, counts: Ints) -> dict[str, Any]:
        if self.model.takes_numbers:
            return {"counts": {}}
        together = by_face(self.model, counts).tolist()
        return {
            "counts": dict(zip(self.model.faces.names, together, strict=True)),
            "arms": by_arm(self.model, counts.tolist()),
        }

    def _differences(self, place: int, report: Report) -> Stretch:
        more = self.pairs[place].model.rule.differences(report)
        return Stretch(throws=report.throws, counts={}, log_odds=report.log_odds, **more)


_FINDINGS = ("kind", "message", "span", "arm", "face", "share", "expected", "before")


def _comparison(report: Report, stretch: Stretch) -> Comparison:
    return Comparison(
        verdict=report.verdict,
        code=report.code,
        throws=report.throws,
        log_odds=report.log_odds,
        estimate=report.estimate,
        lift=stretch.lift,
        difference=stretch.difference,
        held=report.held,
    )


def _summary(own: Sequence[Report]) -> dict[str, Any] | None:
    """The first arm's is that of the pair that has gone furthest."""
    joined: dict[str, Any] = {}
    for arm, summary in (each for report in own for each in (report.summary or {}).items()):
        if summary["count"] >= joined.get(arm, summary)["count"]:
            joined[arm] = summary
    return joined or None


def _largest(counts: Iterable[dict[str, int] | None]) -> dict[str, int] | None:
    largest: dict[str, int] = {}
    for name, count in (each for some in counts for each in (some or {}).items()):
        largest[name] = max(count, largest.get(name, 0))
    return largest or None


def _log_mean(logs: Sequence[Floats | float]) -> Floats:
    mean: Floats = np.logaddexp.reduce(np.array(logs), axis=0) - math.log(len(logs))
    return mean
