"""From counts as they are sent to blocks as they are judged: running totals, unknown faces and
periods are dealt with here, once, for every door."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Counts, Cumulative, RunningTotals, Tallied
from deciban.tracking.extras import Senders
from deciban.tracking.journal import Entry
from deciban.tracking.periods import LATELY, Block, Periods
from deciban.tracking.queue import Queue
from deciban.tracking.table import Advance, DiceTable
from deciban.tracking.totals import MOST_COUNTERS, Counter, Growth

MOST_NAME = 80
MOST_GROWTHS = 1_000
COMMON = 0.05
"""A rarer face is not waited for, since many senders leave out a count of 0."""

Timed = tuple[Tallied, float | None]
TOTALS = (
    "its `counts` look like running totals, which would count each throw many times. Send them as "
    "`totals`, with a `source`, and reset the die"
)


class Intake:
    """One die's counts, within one batch. Nothing of the die may still wait in the queue."""

    def __init__(self, table: DiceTable, row: int, queue: Queue, entry: Entry) -> None:
        self._table, self._row, self._queue, self._entry = table, row, queue, entry
        self._model, self._senders = table.model, table.extras_of(row).senders

    def take(self, command: Command, sent: Tallied, *, is_of_no_period: bool = False) -> None:
        table, senders = self._table, self._senders
        if isinstance(command.what, Counts):
            _note_growth(senders, command, sent.counts)
        if is_of_no_period and self._model.arms:
            self._judge([(replace(sent, is_period=True), command.time)], _cumulative(senders))
        else:
            self._judge(_blocks_of(senders, command, sent, self._model), _cumulative(senders))
        self._judge(_gone_unmeasured(senders, self._model), _cumulative(senders))
        if senders.are_cumulative and not table.extras[self._row].has_raised("totals"):
            alert = table.raise_alert(self._row, {"kind": "totals", "message": TOTALS})
            self._queue.tell(Advance([(0, alert)]), command.time)

    def flush(self) -> None:
        """There is no more to come, so a block or two that have happened to grow are excused."""
        periods, cumulative = self._senders.periods, _cumulative(self._senders)
        blocks = _timed(periods.flush() if periods else [], self._model)
        self._judge(blocks, "" if cumulative == "perhaps" else cumulative)

    def _judge(self, blocks: Iterable[Timed], cumulative: Cumulative) -> None:
        table, row, entry = self._table, self._row, self._entry
        for block, time in blocks:
            block = replace(block, cumulative=cumulative)
            if block.is_period:  # It is the sum of many messages.
                entry = replace(entry, time=time or 0.0, source=None, seq=None)
            self._queue.add_block(table, row, entry, block, time)
        if table.is_open(row) and table.extras[row].cumulative != cumulative:
            nothing = Tallied([0] * self._model.rule.sample.symbols, cumulative=cumulative)
            self._queue.add_block(table, row, entry, nothing, None)


def sorted_out(counts: dict[Any, int], arm: object, model: Model) -> Tallied:
    """Raises InputError for a wrong arm, or a face that the model has and forbids."""
    try:
        return Tallied(model.tally(counts, arm))
    except InputError:
        known = {face: n for face, n in counts.items() if model.faces.find(face) is not None}
    unknown = {_name(face): n for face, n in counts.items() if n and face not in known}
    place = model.first_symbol(arm) // len(model.faces)
    return Tallied(model.tally(known, arm), unknown=unknown, arm=place)


def rises(
    senders: Senders, command: Command, totals: dict[Any, int], model: Model, highest_seq: int
) -> tuple[dict[str, int], bool] | None:
    """With whether they span so long a silence that they are of no one period. None if stale."""
    key, totals = _key(command), {_text(face): total for face, total in totals.items()}
    is_timed, counter = is_periodic(command, model), senders.counters.get(key)
    if counter and counter.is_stale(command, totals, highest_seq):
        return None
    if counter is None and len(senders.counters) >= MOST_COUNTERS:
        if not is_timed:
            raise InputError(
                f"`totals` is past the limit of {MOST_COUNTERS:,} sources for one die."
            )
        del senders.counters[next(iter(senders.counters))]  # If it comes back, it sets an origin.
    known, gap = counter or Counter(), counter.gap if counter else 0.0
    risen = known.rise_to(command, totals, model.period if is_timed else None)
    senders.newcomers.pop(key, None)
    periods = senders.periods
    if counter is None and is_timed and model.arms and periods and periods.count:
        senders.newcomers[key] = periods.count, sorted_out(totals, command.arm, model).counts
    senders.counters.pop(key, None)
    senders.counters[key] = known
    is_long = is_timed and gap > 0 and known.gap > 3 * max(gap, model.period or 0)
    return risen, is_long


def is_periodic(command: Command, model: Model) -> bool:
    return command.time is not None and model.period is not None


def _note_growth(senders: Senders, command: Command, counts: list[int]) -> None:
    if any(counts):
        growth = senders.growth.pop(_key(command), None) or Growth()
        growth.add(counts)
        senders.growth[_key(command)] = growth
        senders.are_cumulative |= growth.is_sure
        for key in list(senders.growth)[:-MOST_GROWTHS]:
            del senders.growth[key]


def _cumulative(senders: Senders) -> Cumulative:
    """Among many honest sources some always happen to grow, so it takes a quarter of them."""
    every = senders.growth.values()
    if senders.are_cumulative or 4 * sum(each.is_likely for each in every) >= max(len(every), 1):
        return "likely"
    return "perhaps" if 4 * sum(each.is_possible for each in every) >= max(len(every), 1) else ""


def _blocks_of(senders: Senders, command: Command, sent: Tallied, model: Model) -> Iterator[Timed]:
    """What is to be judged, now that this has come."""
    if command.time is None or model.period is None:
        yield sent, command.time
        return
    if sent.unknown or senders.periods is None:  # The journal thus has a round that only waits.
        yield replace(sent, counts=[0] * len(sent.counts)), command.time
    periods = senders.periods = senders.periods or _new_periods(model)
    arm = model.first_symbol(command.arm) // len(model.faces)
    block = int(command.time // model.period), sent.counts
    if periods.apart:
        periods.note_faces(_named_faces(command, model), block[0])
    yield from _timed(periods.add(arm, command.source or "", block), model)


def _gone_unmeasured(senders: Senders, model: Model) -> Iterator[Timed]:
    """A pod that crashes in a loop has a new name each time. Its one report is of no period."""
    while senders.newcomers and (periods := senders.periods):
        key, (joined, counts) = next(iter(senders.newcomers.items()))
        if periods.count - joined <= LATELY:
            return
        del senders.newcomers[key]
        if any(counts):
            yield from _timed([(periods.judged or 0, counts)], model)


def _new_periods(model: Model) -> Periods:
    if model.arms:
        return Periods([None] * len(model.arms))
    healthy = model.rule.scenarios[0].pmf
    common = [face for face, share in enumerate(healthy) if share >= COMMON]
    return Periods([None], apart=dict.fromkeys(common))


def _named_faces(command: Command, model: Model) -> list[int]:
    what = command.what
    assert isinstance(what, Counts | RunningTotals)
    places = map(model.faces.find, what.counts if isinstance(what, Counts) else what.totals)
    return [place for place in places if place is not None]


def _timed(blocks: list[Block], model: Model) -> Iterator[Timed]:
    for number, counts in blocks:
        yield Tallied(counts, is_period=True), number * (model.period or 0)


def _key(command: Command) -> str:
    return f"{'' if command.arm is None else command.arm}\n{command.source or ''}"


def _text(face: object) -> str:
    return str(face).lower() if isinstance(face, bool) else str(face)


def _name(face: object) -> str:
    text = _text(face)
    return text if len(text) <= MOST_NAME and text.isprintable() else shown(face)
