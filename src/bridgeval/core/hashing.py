"""Hashes that are the same on every machine and in every release, which polars' are not."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .arrays import Floats, Ints

Bits = NDArray[np.uint64]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(bits: Bits) -> Bits:
    """SplitMix64's finaliser: one to one, and each bit of the input flips half of the output's. 0 stays 0."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31), np.uint64)


def uniform(bits: Bits | Ints, stream: int | Ints) -> Floats:
    """A number in [0, 1) for each integer. Different integers, or streams, give unrelated numbers."""
    streams = np.array(stream % 2**64 if isinstance(stream, int) else stream, ndmin=1).astype(np.uint64)
    hashed = _mixed(bits.astype(np.uint64) * _GOLDEN + _mixed(streams + _GOLDEN))
    return (hashed >> 11) / 2.0**53


def label_bits(labels: pl.Series) -> Bits:
    """An integer for each label. 7, 7.0 and "7" share one, as file formats differ in how they type ids."""
    if labels.dtype.is_integer():
        return labels.to_numpy().astype(np.uint64)
    text = labels.cast(pl.String)
    if labels.dtype.is_float():
        text = text.str.strip_suffix(".0")
    whole = text.cast(pl.Int64, strict=False)
    is_whole = whole.cast(pl.String).eq_missing(text).to_numpy()
    return np.where(is_whole, whole.fill_null(0).to_numpy().astype(np.uint64), _text_bits(text))


def _text_bits(text: pl.Series) -> Bits:
    """Eight bytes at a time. The padding adds 0, so a label's hash does not depend on the longest label."""
    words = int(text.str.len_bytes().to_numpy().max(initial=0)) // 8 + 1
    padded = text.cast(pl.Binary).to_numpy().astype(f"S{8 * words}")
    bits = np.zeros(len(text), np.uint64)
    for word in padded.view("<u8").reshape(len(text), words).T[::-1]:
        bits = _mixed(bits + word)
    return bits
