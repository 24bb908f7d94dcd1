"""How soon the watch sees that a cleared die has changed."""

import msgspec
import numpy as np

from deciban.inference.arrays import Field, Floats, Ints, as_index, fresh_state
from deciban.inference.compiler import Compiled
from deciban.inference.models.model import Model
from deciban.inference.planning.population import Trial
from deciban.inference.planning.simulation import Cup, Interval, mean_interval
from deciban.inference.watches.base import WatchLoop

SCOUTS, MOST_DICE = 10, 400
BUDGET = 2e9
"""In updates of one alternative, of which a throw has eight a face and costs a hundred more."""


class WatchPlan(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    false_alarm_every: float
    mean_delay: float | None = None
    """In throws, if a healthy die turns into the given one."""
    interval: Interval | None = None
    unseen_for: int | None = None
    """In their place: some dice had not raised `changed` when the simulation gave up here."""


def watch_plan(model: Model, given: Floats | None, seed: int) -> WatchPlan | None:
    if not model.is_watched:
        return None
    every, random = model.watch.false_alarm_every, np.random.default_rng(seed)
    if given is None:
        return WatchPlan(false_alarm_every=every)
    affordable = BUDGET / (100 + 8 * len(model.faces))
    delays = _delays(model, given, SCOUTS, 0, longest := int(affordable / SCOUTS), random)
    if delays.max() < longest:
        # The sums of a die that has been watched for a while do not start from nothing.
        before = int(min(delays.mean(), every / 20))
        dice = int(np.clip(affordable / (2 * delays.mean()), SCOUTS, MOST_DICE))
        delays = _delays(model, given, dice, before, 4 * longest, random)
        if delays.max() < 4 * longest:
            mean, interval = float(delays.mean()), mean_interval(delays)
            return WatchPlan(false_alarm_every=every, mean_delay=mean, interval=interval)
    return WatchPlan(false_alarm_every=every, unseen_for=longest)


def watch_plan_for_numbers(model: Model, trial: Trial, given: float | None) -> WatchPlan | None:
    if not model.is_watched:
        return None
    every, longest = model.watch.false_alarm_every, int(BUDGET / 10_000)
    tried = [] if given is None else [trial.delay(given, longest) for _ in range(4 * SCOUTS)]
    if not (delays := np.array(list(filter(None, tried)))).size:
        return WatchPlan(false_alarm_every=every)
    if delays.max() >= longest:
        return WatchPlan(false_alarm_every=every, unseen_for=longest)
    mean, interval = float(delays.mean()), mean_interval(delays)
    return WatchPlan(false_alarm_every=every, mean_delay=mean, interval=interval)


def _delays(
    model: Model, given: Floats, dice: int, before: int, longest: int, random: np.random.Generator
) -> Ints:
    """By die, but for any that raised a false alarm before the change. `longest` ends them all."""
    cup = Cup(np.array([model.healthy, given]), random)
    watch = model.face_rule.watch(model.watch.false_alarm_every)
    state = fresh_state(watch.fields, 2)
    until_due = _until_due.given(watch.loop(state), like=(np.empty(0, np.uint16),))
    [die] = fresh_state(
        [*model.fields, Field("total"), Field("seen", shape=model.healthy.shape)], 1
    )
    die["seen"][:], die["total"] = model.healthy * 10**9, 10**9

    def until_alert(kind: int, most: int) -> int:
        done = 0
        while done < most:
            size = min(256 + done // 4, most - done)
            place = until_due(cup.throw(np.array([kind]), size))
            done += place
            if place < size:
                return done + 1
        return most + 1

    delays: list[int] = []
    while len(delays) < dice and longest not in delays[-1:]:
        state[0] = state[1]
        watch.begin(state[0], die, None)
        if until_alert(0, before) > before:
            delays.append(min(until_alert(1, longest), longest))
    return np.array(delays)


@Compiled
def _until_due(watch: WatchLoop, symbols: Ints) -> int:
    """The place of the first throw that makes the first watch's turn due, if there is one."""
    for place, symbol in enumerate(symbols):
        if watch.watch_throw(as_index(0), symbol):
            return place
    return len(symbols)
