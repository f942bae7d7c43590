"""Which rows of a table make up each episode."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from ..core.arrays import Bools, Ints
from ..core.shards import Shards, total


@dataclass(frozen=True)
class EpisodeIndex:
    """Episodes in order of id. Episode i is the table's rows `order[starts[i]:][:lengths[i]]`."""

    ids: pl.Series
    order: Ints
    starts: Ints
    lengths: Ints
    censored: Bools
    """Whether each episode was still going after its last row."""

    def first_step_where(self, flags: Bools) -> Ints:
        """Each episode's first step index at a flagged row of the table, or its length if it has none."""
        flagged = np.append(np.flatnonzero(flags[self.order]), len(self.order))
        first: Ints = flagged[np.searchsorted(flagged, self.starts)] - self.starts
        return np.minimum(first, self.lengths)

    def by_step(self) -> tuple[Ints, Ints]:
        """The episodes by decreasing length, and the bounds of each step among `rows`."""
        ranking = np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]
        ending_at_step = np.bincount(self.lengths)[1:]
        reaching_step = ending_at_step[::-1].cumsum()[::-1]
        return ranking, np.append(0, reaching_step.cumsum())

    def rows(self) -> Ints:
        """The table's rows, step by step."""
        ranking, bounds = self.by_step()
        starts = self.starts[ranking]
        rows = np.empty(bounds[-1], dtype=np.intp)
        for step, (start, stop) in enumerate(pairwise(bounds)):
            rows[start:stop] = self.order[starts[: stop - start] + step]
        return rows


def count_lengths(index: Shards[EpisodeIndex]) -> Counter[int]:
    """How many episodes have each length."""
    return total(_count_lengths, index)


def _count_lengths(index: EpisodeIndex) -> Counter[int]:
    counts = np.bincount(index.lengths)
    return Counter({int(length): int(counts[length]) for length in np.flatnonzero(counts)})
