"""One type for a column whose pieces were stored with several."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from .labels import as_label
from .series import as_series, respell_whole_numbers

Types: TypeAlias = Mapping[str, pl.DataType]


@dataclass(frozen=True)
class CommonTypes:
    types: Types
    """For each column of any piece of a table, a type that holds the values of every piece."""
    mixed: Collection[str]
    """The columns that are numbers in some pieces and text in others."""

    @classmethod
    def of(cls, pieces: Iterable[Types]) -> "CommonTypes":
        found: dict[str, dict[pl.DataType, None]] = {}
        for types in pieces:
            for name, dtype in types.items():
                found.setdefault(name, {})[dtype] = None
        common = {name: _common_type(list(dtypes)) for name, dtypes in found.items()}
        had_numbers = (name for name, dtypes in found.items() if any(own.is_numeric() for own in dtypes))
        return cls(common, {name for name in had_numbers if _is_text(common[name])})

    def convert(self, column: pl.Series) -> pl.Series:
        """A piece of a column, in the common type."""
        dtype = self.types[column.name]
        if column.name not in self.mixed:
            return recast(column, dtype)
        text = recast(column, pl.String())
        return respell_whole_numbers(text, text if _is_text(column.dtype) else text.clear()).cast(dtype)


def _is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def _common_type(dtypes: list[pl.DataType]) -> pl.DataType:
    """Text where nothing else fits: the column may be unused, and a role that needs numbers refuses it."""
    dtypes = [dtype for dtype in dtypes if dtype != pl.Null] or dtypes
    if len(dtypes) == 1:
        return dtypes[0]
    if any(isinstance(dtype, pl.Categorical | pl.Enum) for dtype in dtypes):
        return _common_categories(dtypes)
    if any(dtype in (pl.String, pl.Binary) or dtype.is_nested() for dtype in dtypes):
        return pl.String()
    # Beside a number, polars would take a date for its count of days.
    if len({dtype.is_temporal() for dtype in dtypes}) == 1:
        with suppress(pl.exceptions.PolarsError):
            empty = [pl.DataFrame(schema={"column": dtype}) for dtype in dtypes]
            common = pl.concat(empty, how="vertical_relaxed").dtypes[0]
            return pl.Float64() if common.is_float() else common
    return pl.String()


def _common_categories(dtypes: list[pl.DataType]) -> pl.DataType:
    """The order is kept if one piece lists all categories, and no other contradicts it."""
    orders = [dtype.categories.to_list() for dtype in dtypes if isinstance(dtype, pl.Enum)]
    fullest = max(orders, key=len, default=[])
    agreed = all(order == [label for label in fullest if label in order] for order in orders)
    return pl.Enum(fullest) if agreed and len(orders) == len(dtypes) else pl.Categorical()


def recast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    if column.dtype == pl.Null:
        return column.cast(dtype)
    column = as_series(column)
    if column.dtype.is_float():
        column = column.fill_nan(None)  # not the text "NaN"
    if not _is_text(dtype):
        return column.cast(dtype)
    if column.dtype == pl.Duration:  # which polars cannot cast to text
        column = pl.Series(column.name, [None if wait is None else as_label(wait) for wait in column])
    return column.cast(pl.String).cast(dtype)
