"""Putting columns on a common scale, whatever their units and tails."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ..core.arrays import Bools, Floats, Ints
from ..core.linalg import NEGLIGIBLE_VARIANCE, centred, second_moments, squares

_KNOT_SHARES = ndtr(np.linspace(-2.5, 2.5, 11))
_MOST_SKEWNESS, _MOST_KURTOSIS = 0.7, 4.5


@dataclass(frozen=True)
class Scaling:
    """Standardises columns, and replaces the wild ones by their normal scores."""

    kept: Ints
    """The columns that are neither constant nor copies of others."""
    mean: Floats
    deviation: Floats
    tamed: tuple[tuple[int, Floats, Floats], ...] = ()
    """For each wild column: its place among those kept, some of its values, and their normal scores."""

    @classmethod
    def fit(cls, rows: Floats) -> "Scaling":
        return cls.of(rows.mean(0), second_moments(centred(rows.T)))

    @classmethod
    def of(cls, mean: Floats, covariance: Floats) -> "Scaling":
        deviation = np.sqrt(covariance.diagonal())
        varies = deviation > 1e-12 * np.abs(mean)
        if len(mean) > 1:
            alike = np.abs(covariance) > (1 - NEGLIGIBLE_VARIANCE) * deviation * deviation[:, None]
            varies &= (alike & varies).argmax(1) == np.arange(len(mean))  # the first of its copies
        kept = varies.nonzero()[0]
        return cls(kept, mean[kept, None], deviation[kept, None])

    def __len__(self) -> int:
        return len(self.kept)

    def __call__(self, rows: Floats) -> Floats:
        """The `len(self)` scaled columns, then the wild ones again as they were before taming."""
        columns = (rows.T[self.kept] - self.mean) / self.deviation
        if self.tamed:
            columns = np.concatenate([columns, columns[[place for place, _, _ in self.tamed]]])
            for place, knots, scores in self.tamed:
                columns[place] = np.interp(columns[place], knots, scores)
        return columns

    def taming(self, columns: Floats, wild: Bools) -> "Scaling":
        """The same scaling, with normal scores for the wild ones among these standardised columns."""
        tamed = []
        for place in np.flatnonzero(wild):
            ranked = np.sort(columns[place])
            # Mirrored positions give the same knots when a column's sign is flipped.
            low = (_KNOT_SHARES[:6] * (len(ranked) - 1)).astype(np.intp)
            knots = np.unique(ranked[np.concatenate([low, len(ranked) - 1 - low])])
            if len(knots) > 3:
                ranks = np.searchsorted(ranked, knots) + np.searchsorted(ranked, knots, "right")
                tamed.append((int(place), knots, ndtri(ranks / (2 * len(ranked)))))
        return Scaling(self.kept, self.mean, self.deviation, tuple(tamed))


def wild_columns(columns: Floats) -> Bools:
    """Which standardised columns are far from normal, both alone and given the others.

    Columns that merely share one wild factor are linearly related, and taming them would hide that.
    """
    wild = _far_from_normal(columns)
    if wild.any():
        precision = np.linalg.inv(second_moments(columns) + NEGLIGIBLE_VARIANCE * np.eye(len(columns)))
        wild &= _far_from_normal(precision @ columns)
    return wild


def _far_from_normal(x: Floats) -> Bools:
    n, x2 = x.shape[1], x * x
    variance = x2.sum(1) / n
    skewed = np.abs(np.vecdot(x2, x)) / n > _MOST_SKEWNESS * variance**1.5
    result: Bools = skewed | (squares(x2) / n > _MOST_KURTOSIS * variance**2)
    return result
