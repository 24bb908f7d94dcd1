"""Gives a die its blocks of counts: what can be compared, what cannot, and what they then show.

All of it follows from the blocks themselves, so that an export replays to the same.
"""

import numpy as np

from deciban.errors import shown
from deciban.inference.arrays import Ints
from deciban.inference.blocks import FEWEST
from deciban.inference.driver import INCONCLUSIVE, REJECT, SLACK
from deciban.inference.reports import Event
from deciban.inference.watches import alerts
from deciban.protocol.commands import Tallied
from deciban.tracking.extras import Extras, Trail
from deciban.tracking.face_table import FaceTable
from deciban.tracking.table import Advance, Finished
from deciban.tracking.verdicts import hold_on, unpaired_arm
from deciban.words import counted

MOST_ALERTS, MOST_UNKNOWN = 10, 100
"""How many unknown faces of a round raise an alert, and how many are counted by name."""
OTHER_UNKNOWN = "(others)"


class SeriesTable(FaceTable):
    def take_block(self, row: int, block: Tallied, finished: Finished) -> Advance:
        self.renew(row, finished)
        extras, die, is_open = self.extras_of(row), self.records.state[row], self.is_open(row)
        counts, extras.cumulative = np.array(block.counts), block.cumulative
        compared = self._comparable(row, extras, counts, is_period=block.is_period)
        has_counts, has_compared = any(block.counts), any(compared.tolist())

        if has_compared:
            extras.alone, extras.trail = 0, extras.trail or Trail()
            extras.trail.follow(die["seen"].tolist(), extras.unpaired, extras.unknown_by_arm)
        elif block.is_period and counts[: len(self.model.faces)].any():
            extras.alone += 1

        # 1. Note how it scatters. A burst in a timed series must not seem to be a change by itself.
        extras.scatter = scatter = extras.scatter or self.model.rule.series.new_scatter()
        noise = scatter.for_the_watch if scatter else 1.0
        if scatter and has_compared:
            scatter.add(self.model.rule.series.period_of(compared.tolist()))
            extras.is_series |= block.is_period
            noise = scatter.for_the_watch if block.is_period else noise
            if is_open:
                extras.periods, extras.weakening = scatter.periods, scatter.weakening

        # 2. The round judges it. The watch sees a late one, and those of a series that has stalled.
        is_wanted = "changed" in self.model.watch.alerts
        was_watched = is_wanted and (not is_open or extras.periods > FEWEST)
        if was_watched and has_counts:
            self.begin_watch(row)
        if has_counts:
            alerts.note_block(die, counts)
        events = self._unknown(row, extras, block) if block.unknown else []
        if is_open:
            events += self.judge(row, counts, compared)
        if was_watched and has_counts and self.is_open(row) == is_open:
            is_muted = block.cumulative == "likely"
            if turns := self.watch_block(
                row, compared * (not is_muted), 1 / noise, block.is_period
            ):
                events += turns
                if scatter:
                    scatter.forget_last_step()
        events += self._unpaired(row, extras)
        return Advance([(0, event) for event in events], 0 if is_open else int(counts.sum()))

    def close(self, row: int, *, ends_round: bool) -> Advance:
        """One last look at an open round, with no more periods to wait for."""
        model, die = self.model, self.records.state[row]
        nothing = np.zeros(model.rule.sample.symbols, np.int64)
        events = self.judge(row, nothing, nothing, is_last=True) if self.is_open(row) else []
        if ends_round and self.is_open(row):
            extras, ending = self.extras.get(row), INCONCLUSIVE
            if (
                model.bounds.decides_at_max
                and die["throws"]
                and not (extras and hold_on(model, die, extras))
            ):
                ending = 1 if self.report(row).log_odds > SLACK else REJECT
            events = [self.end(row, ending)]
        return Advance([(0, event) for event in events])

    def _comparable(self, row: int, extras: Extras, counts: Ints, *, is_period: bool) -> Ints:
        """With arms, that is a period that has both; or, of blocks with no time, a pair."""
        by_arm = counts.reshape(2, -1).tolist() if self.model.arms else []
        arms = [arm for arm, own in enumerate(by_arm) if any(own)]
        if len(arms) != 1:
            return counts
        if is_period:
            _leave_out(extras, counts.tolist())
            return 0 * counts
        if run := self.take_run(row):
            extras.turn, extras.leading_arm = run, int(not any(run[: len(run) // 2]))
        if extras.leading_arm is None:
            extras.leading_arm = arms[0]
        if arms[0] == extras.leading_arm:
            earlier, extras.turn = extras.turn, counts.tolist()
        elif extras.turn:
            pair, extras.turn = counts + extras.turn, []
            if extras.before_pairs is None:
                extras.before_pairs = extras.unpaired or [0] * len(counts)
            return pair
        else:
            earlier = counts.tolist()
        if earlier:  # It has come out of turn, and shifts nothing.
            extras.is_series = True
            _leave_out(extras, earlier)
        return 0 * counts

    def _unknown(self, row: int, extras: Extras, block: Tallied) -> list[Event]:
        events, arm = list[Event](), self.model.arms and self.model.arms.names[block.arm]
        for face, count in block.unknown.items():
            is_new = face not in extras.unknown
            if is_new and len(extras.unknown) < MOST_ALERTS:
                times = counted(count, "time") + (f" in {arm}" if arm else "")
                message = f"{shown(face)} is not a face of the model, and came up {times}"
                findings = {"kind": "unknown", "message": message, "face": face, "arm": arm}
                events.append(self.raise_alert(row, findings))
            name = OTHER_UNKNOWN if is_new and len(extras.unknown) >= MOST_UNKNOWN else face
            extras.unknown[name] = extras.unknown.get(name, 0) + count
            extras.unknown_by_arm[block.arm] = extras.unknown_by_arm.get(block.arm, 0) + count
        return events

    def _unpaired(self, row: int, extras: Extras) -> list[Event]:
        model, die = self.model, self.records.state[row]
        if not (model.arms and extras.unpaired) or extras.has_raised("unpaired"):
            return []
        if (arm := unpaired_arm(model, die, extras)) is None:
            return []
        cause = (
            "its counts come out of turn. Give each message its `time`, so that they pair by period"
            if extras.leading_arm is not None
            else "the other arm has no counts for the same periods, or these come too late, or "
            "from sources that report only once. Check the senders and their clocks, or give the "
            "model a longer `period`"
        )
        name = model.arms.names[arm]
        message = f"over a quarter of the throws or events of {name} cannot be compared: {cause}"
        return [self.raise_alert(row, {"kind": "unpaired", "message": message, "arm": name})]


def _leave_out(extras: Extras, counts: list[int]) -> None:
    extras.unpaired = np.add(counts, extras.unpaired or 0).tolist()
