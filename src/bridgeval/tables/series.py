"""One column of any library as a polars series that holds what the user typed."""

from typing import Any

import numpy as np
import polars as pl

from ..core.errors import DataError
from .labels import as_label


def as_series(values: Any) -> pl.Series:
    """Any one-dimensional column as a polars series of numbers, booleans, times or text."""
    if isinstance(values, pl.Series) or hasattr(values, "to_pylist"):
        return _from_polars(values if isinstance(values, pl.Series) else pl.Series(values))
    if isinstance(values, np.ndarray) and values.ndim != 1:
        raise DataError(f"A column has shape {values.shape}. Give one value per row.")
    if isinstance(values, np.ma.MaskedArray):
        hidden = np.ma.getmaskarray(values)
        positions = pl.Series(np.cumsum(~hidden) - 1).set(pl.Series(hidden), None)
        return as_series(values.compressed()).gather(positions)
    dtype = getattr(values, "dtype", np.dtype(object))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _from_polars(pl.Series(np.asarray(values)))
    if getattr(dtype, "kind", None) in ("m", "M"):
        return pl.Series(np.asarray(values, dtype=f"{dtype.kind}8[us]"))
    if hasattr(values, "factorize"):
        return _from_pandas(values)
    return _from_objects(values.tolist() if hasattr(values, "tolist") else list(values))


def _from_pandas(values: Any) -> pl.Series:
    """By way of codes, pandas' own types convert quickly and without pyarrow."""
    try:
        codes, distinct = values.factorize()
    except TypeError:  # lists and dicts have no hash
        return _from_objects(values.tolist())
    are_floats = np.asarray(distinct[:1]).dtype.kind == "f"  # which a list would widen
    levels = as_series(np.asarray(distinct) if are_floats else distinct.tolist())
    return levels.extend_constant(None, 1).gather(codes % (len(distinct) + 1))


def _from_polars(series: pl.Series) -> pl.Series:
    if isinstance(series.dtype, pl.BaseExtension):  # such as pandas' periods, which are stored as counts
        series = series.ext.storage()
    if isinstance(series.dtype, pl.Categorical | pl.Enum | pl.Int128 | pl.UInt128):  # NumPy has none of these
        return series.cast(pl.String)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        return _from_objects(series.to_list()).alias(series.name)
    return as_typed(series) if series.dtype in (pl.Float32, pl.Float16) else series


def as_typed(numbers: pl.Series) -> pl.Series:
    """Short floats or decimals as the doubles that their digits spell: 0.3, and not 0.30000001192."""
    if numbers.dtype == pl.Float16:  # polars would print it as a longer float
        distinct, codes = np.unique(numbers.to_numpy().astype(np.float16), return_inverse=True)
        return pl.Series(numbers.name, distinct.astype(str).astype(np.float64)[codes], nan_to_null=True)
    return numbers.cast(pl.String).cast(pl.Float64)


def _from_objects(values: list[Any]) -> pl.Series:
    if not set(map(type, values)) <= {str, int, bool, type(None)}:
        labels = (None if value is None or value is np.ma.masked else as_label(value) for value in values)
        values = [None if label != label else label for label in labels]  # NaN marks missing text too
    series, kinds = pl.Series(values, strict=False), set(map(type, values))
    if str in kinds and kinds & {int, float}:
        texts = pl.Series([value for value in values if isinstance(value, str)])
        return respell_whole_numbers(series, texts)
    return _from_polars(series)


def respell_whole_numbers(cells: pl.Series, typed_as_text: pl.Series) -> pl.Series:
    """`007` and `7.0` as `7`, in a column that is text in places and numbers in others.

    The numbers have lost their spelling, so an id matches across those places only without one. But where
    the text itself has both `007` and `7`, the spelling matters, and it stays.
    """
    distinct = typed_as_text.unique()
    return cells if plain_whole_numbers(distinct).n_unique() < len(distinct) else plain_whole_numbers(cells)


def plain_whole_numbers(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^(-?)0*(\d+)(\.0+)?$", "${1}${2}")
