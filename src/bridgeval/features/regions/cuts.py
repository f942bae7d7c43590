"""Scanning histograms for the cut-offs that best split some residuals. These are where boundaries start."""

from collections.abc import Container, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ...core.arrays import Floats
from ...core.linalg import squares
from .model import Boundary

CUTS = 32
"""Along each score, six to a standard deviation."""

_PER_DEVIATION, _STEEPNESS = 6, 4.0
_COARSE_CUTS = np.linspace(-1, 1, 5)
_MOST_CROSSED = 32


class Histograms:
    """Polynomials of the state, with each row's bin along each."""

    def __init__(self, polynomials: Sequence[Boundary], variables: Floats) -> None:
        self._polynomials = polynomials
        values = np.array([polynomial.index(variables) for polynomial in polynomials])
        count, rows = values.shape
        self._means = values.mean(1)
        values -= self._means[:, None]
        self._deviations = np.sqrt(squares(values) / rows) + 1e-100
        self.values: Floats = values / self._deviations[:, None]
        bins = (self.values * _PER_DEVIATION + (CUTS + 1) / 2).clip(0, CUTS).astype(np.int32)
        bins += (CUTS + 1) * np.arange(count, dtype=np.int32)[:, None]
        starts = count * np.arange(rows + 1, dtype=np.int32)
        self._flags = csc_array(
            (np.ones(bins.size), bins.T.ravel(), starts), shape=(count * (CUTS + 1), rows)
        )

    def best_cuts(
        self, residuals: Floats, parents: Floats, own: Floats, count: int
    ) -> list[tuple[int, Boundary]]:
        """The best cut of each of the best scores, each with the place of its parent, or -1 for all rows.

        All rows are scanned for any of the `residuals`, and each parent region for its `own` one.
        """
        columns = np.concatenate([residuals, parents * own, np.ones_like(residuals[:1]), parents])
        below = (self._flags @ columns.T).reshape(len(self.values), CUTS + 1, -1).cumsum(1)
        sums, sizes = np.split(below, [len(residuals) + len(parents)], 2)
        sizes = np.concatenate([sizes[:, :, :1].repeat(len(residuals), 2), sizes[:, :, 1:]], 2)
        statistics = split_statistics(sums, sizes, sums[:, -1:], sizes[:, -1:])
        anywhere = statistics[:, :, : len(residuals)].max(2, keepdims=True)
        statistics = np.concatenate([anywhere, statistics[:, :, len(residuals) :]], 2)
        best = statistics.max(1)
        is_best = statistics >= best[:, None] * (1 - 1e-6)  # cuts with no rows between them tie
        cuts = (is_best.argmax(1) + CUTS - is_best[:, ::-1].argmax(1)) / 2
        leading = (divmod(place, best.shape[1]) for place in np.argsort(-best, axis=None)[:count].tolist())
        return [
            (parent - 1, self.cut(score, (cuts[score, parent] - (CUTS - 1) / 2) / _PER_DEVIATION))
            for score, parent in leading
            if best[score, parent] > 1
        ]

    def cut(self, score: int, at: float) -> Boundary:
        """Midway between the rows on either side, and steep enough to part them if they are far apart."""
        values, polynomial = self.values[score], self._polynomials[score]
        is_above = values >= at
        low, high = at, at
        if 0 < np.count_nonzero(is_above) < len(values):
            low, high = np.where(is_above, -np.inf, values).max(), np.where(is_above, values, np.inf).min()
        coefficients = polynomial.coefficients / self._deviations[score]
        coefficients[0] -= self._means[score] / self._deviations[score] + (low + high) / 2
        return Boundary(polynomial.products, _STEEPNESS * min(max(4 * (high - low), 1), 4) * coefficients)


def split_statistics(sums: Floats, sizes: Floats, total_sums: Floats, total_sizes: Floats) -> Floats:
    """t^2 for the difference between a part's mean and the rest's, in residuals of unit variance."""
    share = sizes / (total_sizes + 1e-9)
    result: Floats = (sums - share * total_sums) ** 2 / (sizes * (1 - share) + 3)
    return result


class Crossing(NamedTuple):
    """Cut-offs on two or three columns that matter together, though none may matter alone."""

    statistic: float
    """Their t^2, less what searching among more columns adds by chance."""
    columns: tuple[int, ...]
    cuts: tuple[float, ...]
    is_spread: bool = False
    """Whether the evidence lies in the columns' whole grid, and not in this one corner."""


def best_crossing(columns: Floats, residuals: Floats, taken: Container[tuple[int, ...]]) -> Crossing | None:
    """Among pairs of coarse cuts, triples of central ones, and the whole grids of pairs not yet `taken`."""
    if len(columns) < 2:
        return None
    rough, rows = residuals.astype(np.float32), columns.shape[1]
    kept = np.arange(len(columns))
    if len(columns) > _MOST_CROSSED:
        bounded = columns.clip(-2, 2).astype(np.float32)
        evidence = np.abs((rough[:, None] * bounded) @ bounded.T).max((0, 1))
        kept = np.sort(np.argsort(-evidence)[:_MOST_CROSSED])
    flags = (columns[kept, None] > _COARSE_CUTS[:, None]).astype(np.float32)
    flags -= flags.mean(2, keepdims=True)
    flags /= np.sqrt(np.vecdot(flags, flags) / rows + np.float32(0.01))[:, :, None]
    corners, grids = _pairs(flags, rough)
    search = 2 * np.log(len(kept))

    def corner(one: int, other: int) -> Crossing:
        first, second = divmod(int(corners[one, other].argmax()), len(_COARSE_CUTS))
        cuts = _COARSE_CUTS[first], _COARSE_CUTS[second]
        return Crossing(corners[one, other].max() - search, (int(kept[one]), int(kept[other])), cuts)

    found = [corner(*divmod(int(corners.max((2, 3)).argmax()), len(kept)))]
    central = flags[:, len(_COARSE_CUTS) // 2]
    for first in range(len(kept) - 2):
        rest = central[first + 1 :]
        statistics = np.triu(np.abs((rough[:, None] * central[first] * rest) @ rest.T).max(0), 1) ** 2 / rows
        second, third = divmod(int(statistics.argmax()), len(rest))
        triple = kept[[first, first + 1 + second, first + 1 + third]]
        found.append(Crossing(statistics.max() - search, tuple(triple.tolist()), (0, 0, 0)))
    for one, other in product(range(len(kept)), repeat=2):
        if (kept[one], kept[other]) in taken:
            grids[one, other] = 0
    widest = corner(*divmod(int(grids.argmax()), len(kept)))
    # Half of what a grid's chi-squared statistic has beyond its freedom is about as rare as one t^2.
    found.append(
        widest._replace(statistic=(grids.max() - len(_COARSE_CUTS) ** 2) / 2 - search, is_spread=True)
    )
    return max(found, key=lambda crossing: crossing.statistic)


def _pairs(flags: Any, residuals: Any) -> tuple[Floats, Floats]:
    """For each pair of columns, t^2 for each pair of their cuts, and chi-squared for their whole grid."""
    count, cuts, rows = flags.shape
    flat, upper = flags.reshape(-1, rows), np.triu(np.ones((count, count)), 1)
    cross = np.array([(residual * flat) @ flat.T for residual in residuals])
    cross = cross.reshape(-1, count, cuts, count, cuts).swapaxes(2, 3)
    sizes = ((squared := flat * flat) @ squared.T).reshape(count, cuts, count, cuts).swapaxes(1, 2)
    variances, axes = np.linalg.eigh((flags @ flags.mT).astype(np.float64) / rows)
    to_white = axes.mT / np.sqrt(np.where(variances > 1e-3, variances, np.inf))[:, :, None]
    grids = ((to_white[:, None] @ cross @ to_white.mT) ** 2).sum((3, 4)).max(0) / rows
    return (cross**2).max(0) / np.maximum(sizes, rows) * upper[:, :, None, None], grids * upper
