"""What the values of a column mean: numbers, flags or categories."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import DataError

Locate: TypeAlias = Callable[[int], str]

# Past this many distinct words, a column is no set of categories.
_WORDS_KEPT = 1_000


class Spelling(NamedTuple):
    """What the cells of a text column, or of a part of one, spell."""

    numbers: int
    whole: bool
    others: int
    """The count of cells that are neither empty nor numbers."""
    words: pl.Series
    """Their distinct texts, up to a limit."""
    distinct_numbers: pl.Series
    """Up to a limit too."""
    first_word: str
    """With its place."""


def interpret(series: pl.Series, locate: Locate) -> pl.Series:
    """Text that spells numbers or booleans becomes them; other text and other types stay as they are."""
    if series.dtype != pl.String:
        return series
    return convert(series, choose_type(series.name, [survey(series, locate)]))


def survey(series: pl.Series, locate: Locate) -> Spelling:
    text = series.str.strip_chars()
    parsed = text.cast(pl.Float64, strict=False)
    stray = (text.str.len_bytes().fill_null(0) > 0) & parsed.is_null()
    row = int(stray.arg_max() or 0)
    return Spelling(
        numbers=parsed.count(),
        whole=not stray.any() and text.cast(pl.Int64, strict=False).count() == parsed.count(),
        others=int(stray.sum()),
        words=text.filter(stray).unique().head(_WORDS_KEPT),
        distinct_numbers=parsed.unique().head(3 * _WORDS_KEPT + 1),
        first_word=f"{series[row]!r} at {locate(row)}" if stray.any() else "",
    )


def choose_type(name: str, parts: Sequence[Spelling], advice: str = "") -> pl.DataType:
    """The type that a text column's parts, taken together, are meant to have."""
    numbers, others = sum(part.numbers for part in parts), sum(part.others for part in parts)
    if not others:
        return pl.Int64() if all(part.whole for part in parts) else pl.Float64()
    words = pl.concat([part.words for part in parts]).unique()
    if not numbers and words.str.to_lowercase().is_in(["true", "false"]).all():
        return pl.Boolean()
    mostly_numbers = (
        numbers >= others
        # However often the word occurs:
        or pl.concat([part.distinct_numbers for part in parts]).n_unique() > 3 * len(words)
        or words.str.contains(r"^[-+]?[\d.]+,[\d,.]+$").all()  # decimal or thousands commas
    )
    if mostly_numbers:
        raise DataError(
            f"Column {name!r} holds numbers, but has {next(p.first_word for p in parts if p.others)}. "
            f"Correct it, or leave it empty if it is missing{advice}."
        )
    return pl.String()


def convert(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Text as the type that `choose_type` gave it."""
    if dtype == pl.String:
        return series
    text = series.str.strip_chars()
    if dtype == pl.Boolean:
        return (text.str.to_lowercase() == "true").scatter(find_missing(text).nonzero()[0], None)
    return text.cast(dtype, strict=False)


def as_numbers(series: pl.Series, locate: Locate) -> Floats:
    """The column as floats, NaN where missing. Shares memory with it where it can."""
    series = interpret(series, locate)
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean or series.null_count() == len(series)):
        row = int(np.argmin(find_missing(series)))
        raise DataError(
            f"Column {series.name!r} must hold numbers, but has {series[row]!r} at {locate(row)}. "
            "Convert it to numbers, or name another column."
        )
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
    else:
        codes = np.searchsorted(levels.to_physical().to_numpy(), _comparable(series, levels))
        if missing.any():
            codes[find_missing(series)] = len(levels)
    return (levels.extend_constant(None, 1) if missing.any() else levels), codes


def _comparable(series: pl.Series, levels: pl.Series) -> Floats:
    # Filling nulls keeps NumPy from turning large integers into floats.
    physical = series.to_physical()
    if not len(levels):
        return np.zeros(len(series))
    return (physical.fill_null(strategy="min") if series.has_nulls() else physical).to_numpy()
