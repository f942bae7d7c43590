"""What a column's category type says beyond its values: all the categories, and whether they are ordered."""

from typing import Any, NamedTuple

import polars as pl

from .labels import Label, as_label
from .series import as_series

_UNKNOWN_TO_DASK = ["__UNKNOWN_CATEGORIES__"]
# More than this are ids, and no levels or steps.
_MOST_LISTED = 10_000


class Categories(NamedTuple):
    labels: tuple[Label, ...] | None = None
    """In the type's own order, if it lists them."""
    ordered: bool = False


def categories_of(values: Any) -> Categories | None:
    """Those of a pandas, polars or pyarrow column, or None if it has no category type."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, pl.Enum):
        return _listed(dtype.categories, ordered=True)
    if isinstance(dtype, pl.Categorical):
        return Categories()
    if getattr(dtype, "name", "") == "category":
        return _listed(values.dtype.categories, ordered=bool(values.dtype.ordered))
    if hasattr(getattr(values, "type", None), "ordered"):  # pyarrow's dictionaries
        whole = values.combine_chunks() if hasattr(values, "combine_chunks") else values
        return _listed(pl.Series(whole.dictionary), ordered=values.type.ordered)
    return None


def _listed(categories: Any, *, ordered: bool) -> Categories:
    if len(categories) > _MOST_LISTED or list(categories) == _UNKNOWN_TO_DASK:
        return Categories()
    return Categories(tuple(map(as_label, as_series(categories))), ordered)


def with_order(column: pl.Series, categories: Categories | None) -> pl.Series:
    """A column of text in the polars type that keeps what is known of its categories."""
    if categories is None:
        return column
    text = column.cast(pl.String)
    if categories.ordered and categories.labels:
        return text.cast(pl.Enum(pl.Series(categories.labels).cast(pl.String)))
    return text.cast(pl.Categorical)
