"""Many dice's throws in one array, so that a few numpy calls serve them all."""

from functools import cached_property

import numpy as np

from deciban.inference.arrays import NEVER, Ints, Mask


class Runs:
    """Each die's next throws, in order, laid end to end. No run is empty.

    Arrays "by throw" have one entry a symbol on their last axis; arrays "by die" have one a run.
    """

    def __init__(self, symbols: Ints, lengths: Ints) -> None:
        self.symbols = symbols
        self.lengths = lengths
        self.ends = lengths.cumsum()
        self.starts = self.ends - lengths

    @cached_property
    def owners(self) -> Ints:
        """By throw: which run it is in."""
        return self.spread(np.arange(len(self.lengths)))

    def spread(self, by_die: Ints) -> Ints:
        """By throw: its die's value."""
        return by_die.repeat(self.lengths, axis=-1)

    def count_from(self, first: Ints | int) -> Ints:
        """By throw: `first`, `first` + 1 and so on, along each run."""
        counts = self.spread(first - self.starts)
        counts += np.arange(len(counts))
        return counts

    def accumulate(self, steps: Ints, initial: Ints) -> Ints:
        """By throw: each die's running sum of `steps`, which it overwrites."""
        finals = initial + np.add.reduceat(steps, self.starts, axis=-1)
        jumps = initial.copy()
        jumps[..., 1:] -= finals[..., :-1]
        steps[..., self.starts] += jumps
        return steps.cumsum(axis=-1, out=steps)

    def first(self, hits: Mask) -> Ints:
        """By die: how far into its run the first hit is, or NEVER."""
        (places,) = hits.nonzero()
        if not places.size:
            return np.full(len(self.lengths), NEVER)
        found = np.append(places, NEVER)[places.searchsorted(self.starts)]
        return np.where(found < self.ends, found - self.starts, NEVER)

    def tally(self, kinds: int) -> Ints:
        """By die and symbol: how often it occurs."""
        cells = self.spread(np.arange(0, len(self.lengths) * kinds, kinds))
        cells += self.symbols
        return np.bincount(cells, minlength=len(self.lengths) * kinds).reshape(-1, kinds)

    def earlier(self, before: Ints, tally: Ints) -> Ints:
        """By throw: how often its die had shown that face already, `before` the run included."""
        small = np.min_scalar_type(tally.shape[1])  # numpy sorts small integers by radix.
        by_face = self.symbols.astype(small).argsort(kind="stable")
        sizes = tally.T.ravel()
        in_order = (before.T.ravel() + sizes - sizes.cumsum()).repeat(sizes)
        in_order += np.arange(len(by_face))
        counts: Ints = np.empty_like(in_order)
        counts[by_face] = in_order
        return counts

    def cut(self, begin: Ints | int, end: Ints) -> tuple[Mask, "Runs"]:
        """The dice that have throws from offset `begin` to before `end`, and those throws."""
        lengths = end - begin
        kept = lengths > 0
        if (lengths == self.lengths).all():
            return kept, self
        part = Runs(self.symbols, lengths[kept])
        part.symbols = self.symbols[part.count_from((self.starts + begin)[kept])]
        return kept, part
