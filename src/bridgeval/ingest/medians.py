"""Exact medians of columns that are held in parts, found from counts alone."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from ..core.shards import Shards, total

Keys: TypeAlias = NDArray[np.uint64]

_SIGN = np.uint64(1 << 63)


def sorted_keys(columns: Iterable[Floats]) -> list[Keys]:
    """Each column's finite values, as sorted integers that are in the same order."""
    bits = (values[np.isfinite(values)].view(np.uint64) for values in columns)
    return [np.sort(np.where(own & _SIGN, ~own, own | _SIGN)) for own in bits]


def medians(keys: Shards[list[Keys]]) -> Floats:
    """Each column's median, or 0 if it has no values. Finds the two middle keys a byte at a time."""
    counts = total(_count, keys)
    ranks = np.column_stack([(counts - 1) // 2, counts // 2])[..., None]
    found = np.zeros(ranks.shape, np.uint64)
    for shift in range(56, -1, -8):
        trials = found | (np.arange(256, dtype=np.uint64) << np.uint64(shift))
        reached = (total(_count_below, keys, trials) <= ranks).sum(-1, keepdims=True)
        found = np.take_along_axis(trials, reached - 1, -1)
    middle = np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64)
    return np.asarray(np.where(counts[:, None, None] > 0, middle, 0.0).mean((1, 2)))


def _count(keys: Sequence[Keys]) -> Ints:
    return np.array([len(own) for own in keys])


def _count_below(keys: Sequence[Keys], trials: Keys) -> Ints:
    return np.array([own.searchsorted(values) for own, values in zip(keys, trials, strict=True)])
