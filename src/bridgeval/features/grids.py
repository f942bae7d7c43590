"""Histograms on a few columns: a learner of another kind, which sees what the features have missed."""

from itertools import combinations

import numpy as np

from ..core.arrays import Floats, Ints
from .regions.model import logistic

_ROWS_PER_CELL, _MOST_CELLS = 20, 4096
_MOST_SUSPECTS = 6


def grid_bins(columns: int, rows: float) -> int:
    """Along each column of a grid for this many rows. An odd number keeps a column's mean off the edges."""
    return 2 * max(int(min(rows / _ROWS_PER_CELL, _MOST_CELLS) ** (1 / columns) / 2), 1) + 1


def grid_cells(columns: Floats, rows: float) -> Ints:
    """Each row's cell in a grid on standardised columns. Normal columns fill the bins about evenly."""
    bins = grid_bins(len(columns), rows)
    cells: Ints = bins ** np.arange(len(columns)) @ (logistic(1.7 * columns) * bins).astype(np.intp)
    return cells


def least_explained(variables: Floats, suspects: list[int], residuals: Floats) -> Ints:
    """The one to three of the leading suspects on whose grid the residuals' means differ most from 0."""
    rows = len(residuals)
    standardised = residuals / np.sqrt(residuals @ residuals / rows + 1e-300)

    def excess(group: tuple[int, ...]) -> float:
        """(chi-squared - freedom) / sqrt(freedom)."""
        cells = grid_cells(variables[list(group)], rows)
        counts, sums = np.bincount(cells), np.bincount(cells, standardised)
        freedom = np.count_nonzero(counts)
        return float((sums @ (sums / np.maximum(counts, 1)) - freedom) / np.sqrt(freedom))

    groups = [group for size in (1, 2, 3) for group in combinations(suspects[:_MOST_SUSPECTS], size)]
    return np.array(max(groups, key=lambda group: round(excess(group), 6), default=()), np.intp)
