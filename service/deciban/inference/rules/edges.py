"""The edges of a tolerance: one face is too likely, or too unlikely, by exactly that much."""

import math
from typing import NamedTuple, Self

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats, Ints, Mask
from deciban.inference.compiler import compiled_methods
from deciban.inference.driver import SLACK
from deciban.inference.watches.alternatives import FORBIDDEN

HIGH, LOW = 0, 1


class Survey(NamedTuple):
    """Of a die's edges."""

    are_ruled_out: bool
    is_inside: bool
    cleared: float
    wait: int
    """For so many throws nothing can fall, but a low edge by itself."""


@compiled_methods
class Edges(NamedTuple):
    """The arrays are by side and face. An edge is ruled out when its log ratio falls to `bound`."""

    tested: Mask
    on_hit: Floats
    """What a throw of its face adds to an edge's log ratio to fair."""
    on_miss: Floats
    bound: float
    together: bool

    @classmethod
    def around(cls, pmf: Floats, chances: Floats, beta: float, *, together: bool) -> Self:
        """`chances` are what each edge gives its face."""
        tested = (chances >= 0) & (chances < 1) & (pmf > 0) & (pmf < 1)
        if not tested.any():
            raise InputError("stop.tolerance is so wide that every die would be fair.")
        with np.errstate(divide="ignore", invalid="ignore"):
            hit, miss = np.log(chances / pmf), np.log1p(-chances) - np.log1p(-pmf)
        on_hit = np.where(tested, np.maximum(hit, -FORBIDDEN), 0.0)
        return cls(tested, on_hit, np.where(tested, miss, -1.0), math.log(beta), together)

    def ratio(self, side: int, face: int, hits: int, throws: int) -> float:
        return float(hits * self.on_hit[side, face] + (throws - hits) * self.on_miss[side, face])

    def survey(self, ruled_out: Mask, counts: Ints, throws: int) -> Survey:
        """Mark the edges that have fallen."""
        bound, is_left, is_inside, cleared, wait = self.bound + SLACK, False, True, 1.0, 1e15
        for side in (HIGH, LOW):
            ratio, pace = 0.0, -1.0
            if self.together and self.tested[side, 0]:
                ratio, pace = self.mean_ratio(side, counts, throws)
            for face in range(len(counts)):
                if not self.together:
                    ratio = self.ratio(side, face, counts[face], throws)
                    pace = min(self.on_hit[side, face], self.on_miss[side, face])
                if ratio <= bound:
                    ruled_out[side, face] = True
                elif self.tested[side, face]:
                    is_inside = False
                if self.tested[side, face] and not ruled_out[side, face]:
                    is_left, cleared = True, min(cleared, max(ratio / self.bound, 0.0))
                    if self.together or side == HIGH:
                        wait = min(wait, (bound - ratio) / pace)
        return Survey(not is_left, is_inside, cleared, max(1, int(wait)) if is_left else 1)

    def mean_ratio(self, side: int, counts: Ints, throws: int) -> tuple[float, float]:
        """Of one side, where all faces have the same steps; and the most that it can fall in a
        throw. By Jensen's inequality, that is as if each throw hit the face that weighs most."""
        on_miss = self.on_miss[side, 0]
        lean, total, leader = self.on_hit[side, 0] - on_miss, 0.0, counts[0]
        for hits in counts:
            leader = max(leader, hits) if lean > 0 else min(leader, hits)
        for hits in counts:
            total += math.exp((hits - leader) * lean)
        mean = throws * on_miss + leader * lean + math.log(total / len(counts))
        return float(mean), min(on_miss + min(lean, 0.0) / total, -1e-18)


def ways_to_clear(edges: Edges, counts: Ints) -> tuple[Floats, Floats]:
    """Each edge's steps by face, and about how far it has still to fall."""
    faces, tested = len(counts), edges.tested
    is_hit = tested.nonzero()[1][:, None] == np.arange(faces)
    steps = np.where(is_hit, edges.on_hit[tested, None], edges.on_miss[tested, None])
    if faces == 2:  # Too many heads and too few tails are one edge.
        steps = steps[np.unique(steps.round(9), axis=0, return_index=True)[1]]
    # A mean is down when its largest part is still a little above it.
    allowance = math.log(faces) / 2 if edges.together and faces > 2 else 0
    return steps, steps @ counts - edges.bound - allowance


def hardest_die(edges: Edges, pmf: Floats, chances: Floats) -> Floats:
    """Of the dice at an edge, the one that looks most fair."""
    distances = chances * edges.on_hit + (1 - chances) * edges.on_miss
    hardest = edges.tested & (distances <= distances[edges.tested].min() * (1 + 1e-6) + 1e-15)
    side, face = np.argwhere(hardest)[0]  # The first of equals, however they round.
    loaded: Floats = pmf * (1 - chances[side, face]) / (1 - pmf[face])
    loaded[face] = chances[side, face]
    return loaded
