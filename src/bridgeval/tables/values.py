"""What the values of a column mean: numbers, flags or categories."""

import numpy as np
import polars as pl

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import DataError
from .labels import Label, as_label
from .series import as_typed
from .text import Locate, interpret


def as_numbers(series: pl.Series, locate: Locate) -> Floats:
    """The column as floats, NaN where missing. Shares memory with it where it can."""
    series = interpret(series, locate)
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean or series.null_count() == len(series)):
        row = int(np.argmin(find_missing(series)))
        raise DataError(
            f"Column {series.name!r} must hold numbers, but has {series[row]!r} at {locate(row)}. "
            "Convert it to numbers, or name another column. For the codes behind a Stata or SPSS file's "
            "labels, read the file with the column among the unlabelled."
        )
    if series.dtype.is_decimal():
        series = as_typed(series)
    return (series if series.dtype == pl.Float64 else series.cast(pl.Float64)).to_numpy()


def find_missing(series: pl.Series) -> Bools:
    """Null, NaN and empty text are all missing, whichever the source used."""
    if series.dtype.is_float():
        return np.asarray(np.isnan(series.to_numpy()))
    if series.dtype == pl.String:
        return (series.str.strip_chars() == "").fill_null(True).to_numpy()
    return series.is_null().to_numpy() if series.has_nulls() else np.zeros(len(series), dtype=bool)


def factorize(series: pl.Series) -> tuple[pl.Series, Ints]:
    """The sorted distinct values, with null last if any is missing, and each row's position among them."""
    if series.dtype.is_integer() and len(series) and not series.has_nulls():
        values = series.to_numpy()
        low = values.min()
        if int(values.max()) - int(low) <= len(values):  # a lookup table is faster than hashing
            codes = np.subtract(values, low, dtype=np.intp, casting="unsafe")
            seen = np.flatnonzero(np.bincount(codes))
            if len(seen) <= seen[-1]:
                lookup = np.zeros(seen[-1] + 1, dtype=np.intp)
                lookup[seen] = np.arange(len(seen))
                codes = lookup[codes]
            return pl.Series(series.name, seen.astype(values.dtype) + low), codes
    distinct = series.unique()
    missing = find_missing(distinct)
    levels = distinct.filter(~missing).sort() if missing.any() else distinct.sort()
    if series.dtype == pl.String:
        positions = series.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
        codes = positions.fill_null(len(levels)).to_numpy()
    elif series.dtype.is_decimal():  # NumPy has no type that holds their digits
        codes = (series.rank("dense").cast(pl.Int64) - 1).fill_null(len(levels)).to_numpy()
    else:
        codes = np.searchsorted(levels.to_physical().to_numpy(), _comparable(series, levels))
        if missing.any():
            codes[find_missing(series)] = len(levels)
    return (levels.extend_constant(None, 1) if missing.any() else levels), codes


def as_labels(levels: pl.Series) -> tuple[Label | None, ...]:
    """Distinct values as labels. Decimals are numbers, unless they have more digits than a float holds."""
    if levels.dtype.is_decimal() and (numbers := as_typed(levels)).n_unique() == len(levels):
        levels = numbers
    return tuple(None if level is None else as_label(level) for level in levels)


def _comparable(series: pl.Series, levels: pl.Series) -> Floats:
    # Filling nulls keeps NumPy from turning large integers into floats.
    physical = series.to_physical()
    if not len(levels):
        return np.zeros(len(series))
    return (physical.fill_null(strategy="min") if series.has_nulls() else physical).to_numpy()
