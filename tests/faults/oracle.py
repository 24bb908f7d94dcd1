"""Holds a simulated run to the plain method."""

import contextlib
import json
from collections import Counter
from urllib.parse import quote

from deciban.engine.partition import Partition
from deciban.storage import export
from deciban.storage.store import Store
from deciban.tracking.tracker import Tracker
from tests import plain
from tests.faults.world import LOSSES, size_of


class Expected:
    """Each number once, each transaction once, a throw at a time."""

    def __init__(self, applied):
        self.rounds, self.numbers = {}, {}
        self.events, self.standing, self.seen, self.totals = [], {}, set(), Counter()
        for queued in applied:
            body = queued.body
            if "transaction" in body:
                self._reset(body)
                continue
            if "seq" in body:
                self._round(body["die"])
            for offset, thrown in enumerate(body.get("faces") or [body["counts"]]):
                if "seq" not in body or self._is_new_throw(body, offset):
                    self._throw(body["die"], thrown)

    def _is_new_throw(self, body, offset):
        """A replayed throw has two numbers. Only the oracle reads `run`."""
        die, run = body["die"], body.get("run", 0)
        if "replayed" not in body:
            return self._is_new(body["source"], die, run, body["seq"] + offset)
        source, seq = body["replayed"]
        is_new = self._is_new(body["source"], die, 0, body["seq"] + offset)
        return is_new and self._is_new(source, die, run, seq + offset)

    def _is_new(self, *key):
        return key not in self.seen and not self.seen.add(key)

    def _round(self, die):
        self.numbers.setdefault(die, 1)
        return self.rounds.setdefault(die, plain.tub())

    def _reset(self, body):
        die = body["die"]
        if self._is_new(die, body["transaction"]) and die in self.rounds:
            self.rounds[die] = plain.tub()
            self.numbers[die] += 1
            self.standing.pop(die, None)
            if body["forget"]:
                del self.rounds[die], self.numbers[die]

    def _throw(self, die, thrown):
        """A face, or a block of counts."""
        counts = {str(thrown): 1} if isinstance(thrown, int) else thrown
        if thrown == 7:
            return
        current = self._round(die)
        before, alerts = current.decision, set(current.alerts)
        if isinstance(thrown, int):
            current.throw(thrown - 1)
        else:
            current.tally([counts.get(face, 0) for face in "123456"])
        self.totals["throws"] += sum(counts.values())
        self.totals["late"] += sum(counts.values()) * (before != "open")
        if current.decision != before:
            self.events.append((die, self.numbers[die], current.decision, current.throws))
            self.standing[die] = len(self.events)
        for kind in [kind for kind in current.alerts if kind not in alerts]:
            self.events.append((die, self.numbers[die], kind, current.alerts[kind]))


def check_alarms(world, totals, dropped):
    """Whatever the broker lost or doubled is admitted, and nothing else is."""
    assert totals.losses or not dropped, "a loss was silent"
    assert not totals.losses or world.lost or set(world.faults) & set(LOSSES), "a false alarm"
    again = Counter(world.applied) - Counter(set(world.applied))
    doubled = sum(
        (len(each.body.get("faces", ())) + sum(each.body.get("counts", {}).values())) * times
        for each, times in again.items()
        if "seq" not in each.body
    )
    if (world.broker.habit == "faithful" and not totals.losses) or set(world.faults) <= {"stop"}:
        assert totals.uncertain == 0, "a false doubt"
    if world.broker.habit != "faithful":
        assert doubled <= totals.uncertain, "a throw counted twice in silence"


def before_any_recovery(events):
    """The plain method knows no recovery, and so no turn of a watch after one."""
    recovered = set()
    for event in events:
        if "decision" in event:
            recovered.discard(event["die"])
        elif event["kind"] == "recovered":
            recovered.add(event["die"])
        if event.get("kind") == "refused":  # Nor does it count refusals.
            continue
        if event.get("kind") not in ("changed", "recovered") or event["die"] not in recovered:
            yield event


def check(world, path, model):
    once = list(dict.fromkeys(world.applied))
    expected = Expected(once if world.broker.habit == "faithful" else world.applied)
    arrived = {id(each.body) for each in once}
    dropped = {id(each.body) for each in world.lost} - arrived
    assert all(id(body) in arrived | dropped for body in world.unnumbered), "a message was lost"
    for sender, bodies in world.numbered.items():
        numbers = range(1, 1 + sum(map(size_of, bodies)))
        assert all((*sender, number) in expected.seen for number in numbers), "a throw was lost"

    events = [json.loads(payload) for payload in dict.fromkeys(world.published)]
    assert [event["number"] for event in events] == list(range(1, len(events) + 1))
    known = list(before_any_recovery(events))
    assert expected.events == [
        (e["die"], e["round"], e.get("kind") or e["decision"], e.get("throw") or e["throws"])
        for e in known
    ]
    retained = world.broker.retained.items()
    decisions = {t: json.loads(p)["number"] for t, p in retained if p and "/decisions/" in t}
    assert decisions == {
        f"deciban/decisions/{quote(die, safe='')}": known[n - 1]["number"]
        for die, n in expected.standing.items()
    }

    with contextlib.closing(Store(path)) as store:
        reports = list(Partition(store, Tracker(model)).tracker.rounds())
        assert {report.die: report.round for report in reports} == expected.numbers
        assert all(plain.agrees(report, expected.rounds[report.die]) for report in reports)
        totals = store.totals()
        assert (totals.throws, totals.late) == (expected.totals["throws"], expected.totals["late"])
        assert totals.missing == 0
        check_alarms(world, totals, dropped - {id(None)})
        with store.history() as history:
            assert list(map(json.loads, history.page(0, 10_000).events)) == events
        lines = list(export.lines(store.models(), store.journal()))

    audit = export.Audit(tracker := Tracker(keep_rounds=True))
    for line in lines:
        audit.take(line)
    audit.flush()
    decided = [(r.die, r.round, r.decision, r.throws) for r in tracker.rounds() if r.code]
    assert sorted(decided) == sorted(e for e in expected.events if e[2] in ("accept", "reject"))
