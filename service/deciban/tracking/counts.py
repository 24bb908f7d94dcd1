"""From counts as they are sent to blocks as they are judged: running totals, unknown faces and
periods are dealt with here, once, for every door."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.inference.numbers.histograms import Histogram
from deciban.protocol.commands import Buckets, Command, Counts, Cumulative, RunningTotals, Tallied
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
TOTALS_IN_BUCKETS = (
    "its `buckets` look like running totals, which would count each value many times. Send only "
    "what is new, or let a pull read them from Prometheus, and reset the die"
)


class Rise(NamedTuple):
    """What a source's running totals have risen by."""

    counts: dict[str, int]
    is_long: bool
    """Whether that spans so long a silence that it is of no one period."""
    is_first: bool


class Intake:
    """One die's counts, within one batch. Nothing of the die may still wait in the queue.

    With many arms there is one for each `pair`, whose table is `own`.
    """

    def __init__(
        self, table: DiceTable, row: int, queue: Queue, entry: Entry, pair: int, own: DiceTable
    ) -> None:
        self._table, self._row, self._queue, self._entry = table, row, queue, entry
        self._pair, self._own = pair, own
        self._model, self._senders = own.model, own.extras_of(row).senders

    def take(self, command: Command, sent: Tallied, rise: Rise | None) -> None:
        table, senders, model = self._table, self._senders, self._model
        if self._own is not table:
            sent = block_in(command, model, rise)
        if rise:
            _note_source(senders, command, model, is_first=rise.is_first)
        elif not command.pulled:
            _note_growth(senders, command, sent)
        cumulative = _cumulative(senders)
        if rise and rise.is_long and model.arms:
            self._judge([(replace(sent, is_period=True), command.time)], cumulative)
        else:
            self._judge(_blocks_of(senders, command, sent, model), cumulative)
        if senders.newcomers:
            self._judge(_gone_unmeasured(senders, model), cumulative)
        if senders.are_cumulative and not table.extras_of(self._row).has_raised("totals"):
            message = TOTALS_IN_BUCKETS if model.takes_numbers else TOTALS
            alert = table.raise_alert(self._row, {"kind": "totals", "message": message})
            self._queue.tell(Advance([(0, alert)]), command.time)

    def flush(self) -> None:
        """There is no more to come, so a block or two that have happened to grow are excused."""
        periods, cumulative = self._senders.periods, _cumulative(self._senders)
        blocks = _timed(periods.flush() if periods else [], self._model)
        self._judge(blocks, "" if cumulative == "perhaps" else cumulative)

    def _judge(self, blocks: Iterable[Timed], cumulative: Cumulative) -> None:
        table, row, entry = self._table, self._row, self._entry
        for block, time in blocks:
            block = replace(block, cumulative=cumulative, pair=self._pair)
            if block.is_period:  # It is the sum of many messages.
                entry = replace(entry, time=time or 0.0, source=None, seq=None)
            self._queue.add_block(table, row, entry, block, time)
        if self._own.is_open(row) and self._own.extras[row].cumulative != cumulative:
            zeros = [0] * self._model.rule.sample.symbols
            nothing = Tallied(zeros, cumulative=cumulative, pair=self._pair)
            self._queue.add_block(table, row, entry, nothing, None)


def block_in(command: Command, model: Model, rise: Rise | None = None) -> Tallied:
    """In the model's own numbers. Raises InputError if it does not suit the model."""
    what, arm = command.what, model.place_of(command.arm)
    if isinstance(what, Buckets):
        return _histogram_block(what.histogram, arm, model)
    counts = rise.counts if rise else _counts_of(command)
    if model.takes_numbers and counts:
        raise InputError(f"{model.name} takes numbers: `value`, `values` or `buckets`.")
    try:
        return Tallied(model.tally(counts, command.arm))
    except InputError:
        known = {face: n for face, n in counts.items() if model.faces.find(face) is not None}
    unknown = {_name(face): n for face, n in counts.items() if n and face not in known}
    return Tallied(model.tally(known, command.arm), unknown=unknown, arm=arm)


def _histogram_block(histogram: Histogram, arm: int, model: Model) -> Tallied:
    if not model.takes_numbers:
        raise InputError(f"`buckets` are for a model of numbers, and {model.name} has faces.")
    model.number(histogram.sum)
    counts = [histogram.count * (each == arm) for each in range(model.rule.sample.symbols)]
    return Tallied(counts, histograms={arm: histogram} if histogram.count else {})


def rise_of(senders: Senders, command: Command, model: Model, highest_seq: int) -> Rise | None:
    """None if a later report has come already."""
    key, totals = sender_of(command), {_text(face): n for face, n in _counts_of(command).items()}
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
    senders.counters.pop(key, None)
    senders.counters[key] = known
    is_long = is_timed and gap > 0 and known.gap > 3 * max(gap, model.period or 0)
    return Rise(risen, is_long, is_first=counter is None and is_timed)


def _note_source(senders: Senders, command: Command, model: Model, *, is_first: bool) -> None:
    senders.newcomers.pop(sender_of(command), None)
    if is_first and model.arms and senders.periods and senders.periods.count:
        senders.newcomers[sender_of(command)] = (
            senders.periods.count,
            block_in(command, model).counts,
        )


def is_periodic(command: Command, model: Model) -> bool:
    return command.time is not None and model.period is not None


def _note_growth(senders: Senders, command: Command, sent: Tallied) -> None:
    what = command.what
    counts = what.histogram.by_bucket if isinstance(what, Buckets) else sent.counts
    if any(counts):
        sender = sender_of(command)
        growth = senders.growth.pop(sender, None) or Growth()
        growth.add(counts)
        senders.growth[sender] = growth
        senders.are_cumulative |= growth.is_sure
        if len(senders.growth) > MOST_GROWTHS:
            del senders.growth[next(iter(senders.growth))]


def _cumulative(senders: Senders) -> Cumulative:
    """Among many honest sources some always happen to grow, so it takes a quarter of them."""
    growing = [each for each in senders.growth.values() if each.blocks]
    enough = max(len(senders.growth), 1) / 4
    if not (growing or senders.are_cumulative):
        return ""
    if senders.are_cumulative or sum(each.is_likely for each in growing) >= enough:
        return "likely"
    return "perhaps" if sum(each.is_possible for each in growing) >= enough else ""


def _blocks_of(senders: Senders, command: Command, sent: Tallied, model: Model) -> Iterator[Timed]:
    """What is to be judged, now that this has come."""
    if command.time is None or model.period is None:
        yield sent, command.time
        return
    if sent.unknown or senders.periods is None:  # The journal thus has a round that only waits.
        yield replace(sent, counts=[0] * len(sent.counts), histograms={}), command.time
    periods = senders.periods = senders.periods or _new_periods(model)
    arm = model.place_of(command.arm)
    block = int(command.time // model.period), Tallied(sent.counts, histograms=sent.histograms)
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
            yield from _timed([(periods.judged or 0, Tallied(counts))], model)


def _new_periods(model: Model) -> Periods:
    if model.arms or model.takes_numbers:
        return Periods([None] * (2 if model.arms else 1))
    healthy = model.rule.scenarios[0].pmf
    common = [face for face, share in enumerate(healthy) if share >= COMMON]
    return Periods([None], apart=dict.fromkeys(common))


def _named_faces(command: Command, model: Model) -> list[int]:
    return [place for place in map(model.faces.find, _counts_of(command)) if place is not None]


def _counts_of(command: Command) -> dict[Any, int]:
    what = command.what
    assert isinstance(what, Counts | RunningTotals)
    return what.counts if isinstance(what, Counts) else what.totals


def _timed(blocks: list[Block], model: Model) -> Iterator[Timed]:
    for number, block in blocks:
        yield replace(block, is_period=True), number * (model.period or 0)


def sender_of(command: Command) -> str:
    return f"{'' if command.arm is None else command.arm}\n{command.source or ''}"


def _text(face: object) -> str:
    return str(face).lower() if isinstance(face, bool) else str(face)


def _name(face: object) -> str:
    text = _text(face)
    return text if len(text) <= MOST_NAME and text.isprintable() else shown(face)
