"""What a test of numbers is told, and what it keeps of a die. None of it grows with the values.

Values gather in a block. When that closes, each *measure* of it, such as the difference of the
arms' means, goes to a track of `blocks`. So does each *edge*: how far a measure is beyond its
tolerance, on one side. A finding comes from the measures, and `within` from the edges.
"""

from typing import Any, NamedTuple

from deciban.inference import blocks
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, part_of
from deciban.inference.compiler import compiled_methods, returns_a_record

# Stretches of a round. The last is the block that is still open.
ALL, RECENT, BLOCK = 0, 1, 2
WINDOW = 1
"""Of the edges, in place of RECENT: the latest blocks, which tell the watch how noisy they are."""

# Measures. One arm has only the first, which is then its mean less the target.
DIFFERENCE, FIRST_MEAN, SECOND_MEAN, BULK = 0, 1, 2, 3
SHARES = 4
"""From here on: the difference in the share above each of the design's `levels`."""

# An arm's moments. A value x is taken less the die's `centre`, and has a weight e.
VALUES, WEIGHT, TOTAL, SQUARES = 0, 1, 2, 3

# A row of `kept`.
KEPT_VALUE, KEPT_EXPOSURE, KEPT_ARM = 0, 1, 2
WARM_UP = 20
"""So many values are kept before any is judged, to tell a wild one from the rest."""

# A tally, of some blocks at one edge: its values, its weight h, and the rest each times h.
SPAN, HEFT, EXCESS, ROOM, FIRST_LEVEL, SECOND_LEVEL = range(6)
STAKES = 4

# What is known of each edge. The first is the sum of h times its tolerance.
ALL_ROOM, LEAN, NOISE, EARLIER_NOISE, USUAL_INSIDE, INSIDE_LATELY, FORGIVEN = range(7)

ENOUGH_CHANGES = 20
"""A block of one arm is worth 1 of these, one of two arms 2, and a period 4."""

STATUS = (
    Field("has_begun", "?"),  # Whether the warm-up is over.
    Field("has_exposure", "?"),
    Field("has_histograms", "?"),
    Field("is_waived", "?"),  # Whether no more values are to come, so that few must do.
    Field("faulty", "?"),
    Field("centre", "<f8"),
    Field("scale", "<f8", initial=1),  # What the latest block's means were divided by.
    Field("usual", "<f8"),  # The mean of x, and how far from it a value is wild, squared.
    Field("wild", "<f8"),
    Field("kept"),  # How many values are, in the warm-up or as wild.
    Field("aside", shape=(2,)),  # By arm: how many are set aside.
    Field("wild_run", shape=(2,)),
    Field("last_wild", "<f8"),
    Field("last_wild_at"),
    Field("recurrences"),  # Of wild values that differ, but are alike, and come close together.
    Field("values"),
    Field("farthest", "<f8"),  # The x that is farthest from 0.
    Field("last", "<f8", (2,)),
    Field("runs", shape=(2,)),  # By arm: how often the last value has come in a row.
    Field("longest_run"),
    Field("ended_runs"),
    Field("leader"),  # The arm that began the open block, and its first run's length.
    Field("lead"),
    Field("size"),  # The least number of values in the open block.
    Field("unpaired", shape=(2,)),
    Field("alone"),  # How many periods in a row have lacked an arm.
    Field("origin"),  # The log bin in the middle of the sketches.
    Field("lowest"),  # The bins that are in use, or 0.
    Field("highest"),
    Field("culprit"),  # The edge that the watch has last found it beyond.
    Field("recovery", "<f8"),
    Field("fault", "<f8", (6,)),  # The tally that the watch's last word rests on.
)


class Design(NamedTuple):
    """A model's constants. Every model has the same types here, so one loop serves them all."""

    arms: int
    target: float
    tolerance: float
    is_relative: bool
    side: int
    upper: float
    lower: float
    """The bounds on the log evidence, for a finding and for each edge."""
    min_throws: int
    max_throws: int
    is_watched: bool
    seeks_stuck: bool
    alarm: float
    """The bound on the watch's sums."""
    signs: Ints
    """By edge: its side."""
    measure_of: Ints
    is_listed: Mask
    """By edge: whether `within` speaks of it."""
    levels: Floats
    """Of the quantiles that are looked at."""
    width: float
    """Of a bin of the sketches, as a log."""
    bins_in_tolerance: int


class Work(NamedTuple):
    """Room for what a block that has just closed shows. A measure that it lacks is NaN."""

    values: Floats
    variances: Floats
    """By measure. A variance is within the block, and for a weight of 1."""
    excesses: Floats
    rooms: Floats
    edge_variances: Floats
    """By edge: the measure towards its side, the tolerance, and the variance."""
    tails: Floats
    """By arm, and then for the first arm's past: how many values are in a bin or above it."""


class Die(NamedTuple):
    status: Any
    """A record of STATUS."""
    kept: Floats
    moments: Floats
    """By stretch and arm."""
    measures: Floats
    edges: Floats
    """Tracks, by stretch."""
    sketches: Floats
    """By stretch, arm and bin. Bin 0 has the zeros."""
    edge_facts: Floats
    cusums: Floats
    tallies: Floats
    """By edge and stake: the watch's sums, and what has come since each was last 0."""


@compiled_methods
class Dice(NamedTuple):
    """Each field of `Die`, by row."""

    status: State
    kept: Floats
    moments: Floats
    measures: Floats
    edges: Floats
    sketches: Floats
    edge_facts: Floats
    cusums: Floats
    tallies: Floats

    @returns_a_record
    def die_at(self, row: int) -> Die:
        return Die(
            self.status[row],
            self.kept[row],
            self.moments[row],
            self.measures[row],
            self.edges[row],
            self.sketches[row],
            self.edge_facts[row],
            self.cusums[row],
            self.tallies[row],
        )


def fields_of(measures: int, edges: int, bins: int) -> list[Field]:
    return [
        *STATUS,
        Field("kept_values", "<f8", (WARM_UP, 3)),
        Field("moments", "<f8", (3, 2, 4)),
        Field("measures", "<f8", (2, measures, blocks.CELLS)),
        Field("edges", "<f8", (2, edges, blocks.CELLS)),
        Field("sketches", "<f4", (3, 2, bins)),
        Field("edge_facts", "<f8", (edges, 7)),
        Field("cusums", "<f8", (edges, STAKES)),
        Field("tallies", "<f8", (edges, STAKES, 6)),
    ]


def dice_in(state: State) -> Dice:
    arrays = (state[name] for name in Dice._fields[2:])
    return Dice(part_of(state, STATUS), state["kept_values"], *arrays)
