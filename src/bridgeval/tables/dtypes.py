"""One type for a column whose pieces were stored with several."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TypeAlias

import polars as pl

from ..core.errors import DataError

Types: TypeAlias = Mapping[str, pl.DataType]


def common_types(pieces: Iterable[Types]) -> Types:
    """For each column of any piece of a table, a type that holds the values of every piece."""
    found: dict[str, dict[pl.DataType, None]] = {}
    for types in pieces:
        for name, dtype in types.items():
            found.setdefault(name, {})[dtype] = None
    return {name: _common_type(name, list(dtypes)) for name, dtypes in found.items()}


def _common_type(name: str, dtypes: list[pl.DataType]) -> pl.DataType:
    if len(dtypes) == 1:
        return dtypes[0]
    if any(isinstance(dtype, pl.Categorical | pl.Enum) for dtype in dtypes):
        return pl.Categorical()
    # Beside a number, polars would take a date for its count of days.
    if len({dtype.is_temporal() for dtype in dtypes if dtype not in (pl.Null, pl.String)}) < 2:
        with suppress(pl.exceptions.PolarsError):
            empty = [pl.DataFrame(schema={name: dtype}) for dtype in dtypes]
            return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    raise DataError(
        f"Column {name!r} has different types in different pieces of the log: {', '.join(map(str, dtypes))}. "
        "Write it with one type."
    )


def recast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    column = column.fill_nan(None) if column.dtype.is_float() else column  # not the text "NaN"
    return (column.cast(pl.String) if dtype == pl.Categorical else column).cast(dtype)
