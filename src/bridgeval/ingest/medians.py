"""The exact median of numbers that are held in parts, without bringing them to one place."""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.shards import Shards, gather

_QUANTILES = 1_000


def median(parts: Shards[Floats]) -> float:
    """The median of all the parts' numbers, or 0 if there are none.

    The parts' own quantiles bracket it. Clipping to the bracket leaves it in place, and leaves few values.
    """
    points, weights = map(np.concatenate, zip(*gather(_quantiles, parts), strict=True))
    if not len(points):
        return 0.0
    margin = 2 / _QUANTILES
    low, high = np.quantile(points, [0.5 - margin, 0.5 + margin], weights=weights, method="inverted_cdf")
    values, counts = map(np.concatenate, zip(*gather(_count_clipped, parts, low, high), strict=True))
    lower = np.quantile(values, 0.5, weights=counts, method="inverted_cdf")
    upper = -np.quantile(-values, 0.5, weights=counts, method="inverted_cdf")
    return float((lower + upper) / 2)


def _quantiles(numbers: Floats) -> tuple[Floats, Ints]:
    """The last value of each of many equal groups, and the groups' sizes."""
    ends = np.unique(np.arange(_QUANTILES + 1) * len(numbers) // _QUANTILES)
    return np.sort(numbers)[ends[1:] - 1], np.diff(ends)


def _count_clipped(numbers: Floats, low: float, high: float) -> tuple[Floats, Ints]:
    return np.unique(np.clip(numbers, low, high), return_counts=True)
