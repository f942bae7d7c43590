"""What the proxies' spare directions say about hidden state that only one kind of proxy measures.

A spare direction of W should be balanced all the same, and one of Z unrelated to the residuals.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..core.arrays import Floats, Ints
from ..core.linalg import by_unit

LEVEL = 0.01


class Test(NamedTuple):
    statistics: Floats
    """Chi-squared, for each policy."""
    freedom: int


class SpareSums(NamedTuple):
    """For x = (W's spare directions, Z's, 1), and the factors f = (imbalances, residuals) of each policy."""

    columns: Floats
    """The sums of x."""
    totals: Floats
    """The sums of f x."""
    products: Floats
    """The sums, over independent units, of those sums' products."""

    @classmethod
    def of(cls, spare: Floats, factors: Floats, units: Ints | None) -> "SpareSums":
        columns = np.concatenate([spare, np.ones((1, spare.shape[1]))])
        sums = (by_unit(columns * factor, units) for factor in factors)
        totals, products = zip(*((part.sum(1), part @ part.T) for part in sums), strict=True)
        return cls(columns.sum(1), np.array(totals), np.array(products))

    def tests(self, reward_side: int, *, with_action_side: bool) -> Iterator[Test]:
        """m' V^-1 m, where m sums the imbalances along W's directions, and then the residuals along Z's."""
        if not (count := len(self.columns) - 1):
            return
        centring = np.column_stack([np.eye(count), -self.columns[:-1] / self.columns[-1]])
        totals = (self.totals @ centring.T).reshape(2, -1, count)
        products = (centring @ self.products @ centring.T).reshape(2, -1, count, count)
        for factor, side in enumerate([slice(reward_side), slice(reward_side, None)][: 1 + with_action_side]):
            found, covariance = totals[factor, :, side], products[factor, :, side, side]
            if size := found.shape[1]:
                solved = np.linalg.solve(covariance + 1e-300 * np.eye(size), found[:, :, None])[:, :, 0]
                yield Test(np.vecdot(found, solved), size)


def refuted(*families: Sequence[Test]) -> Ints:
    """The policies for which a family's p-value, over all steps or at one, is below its share of 1%."""
    p_values = []
    for family in filter(None, families):
        statistics, freedoms = (np.array(part) for part in zip(*family, strict=True))
        overall = chdtrc(freedoms.sum(), statistics.sum(0))
        at_one_step = chdtrc(freedoms[:, None], statistics).min(0) * len(freedoms)
        p_values.append(np.minimum(overall / 0.8, at_one_step / 0.2))
    return np.flatnonzero(np.min(p_values, 0) * len(p_values) < LEVEL) if p_values else np.empty(0, np.intp)
