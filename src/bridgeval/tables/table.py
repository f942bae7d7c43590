"""One view of pandas, polars and pyarrow frames, and of dicts of columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from ..core.arrays import Floats, Ints
from ..core.errors import DataError
from .categories import Categories, categories_of
from .dtypes import CommonTypes
from .labels import find_names, listing, suggestion
from .series import as_series
from .values import as_numbers


class Table:
    """Named columns, each converted to polars on first use, so that unused ones cost nothing."""

    def __init__(
        self,
        columns: Iterable[tuple[object, Any]],
        keys: Sequence[str] = (),
        categories: Mapping[str, Categories] | None = None,
        row_numbers: Ints | None = None,
    ) -> None:
        """A part of a larger table is told which columns had a category type, and which rows it holds."""
        self._categories, self._row_numbers = categories or {}, row_numbers
        # pandas' pivot names columns by pairs such as ("bp", 1).
        named = [("_".join(map(str, n)) if isinstance(n, tuple) else str(n), values) for n, values in columns]
        self.names = [name for name, _ in named]
        self.keys = tuple(keys)  # the episode and step columns, by which messages point at a row
        self._given = dict(named)
        self._converted: dict[str, pl.Series] = {}
        self._numbers: dict[str, Floats] = {}
        lengths = {len(values) for _, values in named}
        if len(lengths) > 1:
            raise DataError(f"The columns differ in length ({listing(sorted(lengths))}). Make them equal.")
        self.height = max(lengths, default=0)

    @classmethod
    def of(cls, frame: Any) -> "Table":
        if isinstance(frame, Table):
            return frame
        if isinstance(frame, str | PathLike):
            raise DataError(f"Expected a table, not a path. Pass bridgeval.read_table({str(frame)!r}).")
        if isinstance(frame, Mapping):
            return cls((name, [v] if np.isscalar(v) else v) for name, v in frame.items())
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            index = [name for name in frame.index.names if name is not None and name not in frame.columns]
            return cls([*((name, frame.index.get_level_values(name)) for name in index), *frame.items()])
        if hasattr(frame, "column_names") and hasattr(frame, "itercolumns"):  # polars would drop their order
            return cls(zip(frame.column_names, frame.itercolumns(), strict=True))
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif not isinstance(frame, pl.DataFrame):
            if not hasattr(frame, "__arrow_c_stream__"):
                raise DataError(
                    f"Expected a pandas, polars or pyarrow table or a dict of columns, not "
                    f"{type(frame).__name__}. For arrays, use Episodes.from_arrays."
                )
            frame = pl.DataFrame(frame)
        return cls((column.name, column) for column in frame.get_columns())

    def resolve(self, name: str, purpose: str) -> str:
        """The table's own spelling of a column's name."""
        found = find_names(str(name), self.names)
        if len(found) == 1:
            return found[0]
        if found:
            raise DataError(f"{name!r} ({purpose}) could be any of the columns {listing(found)}. Rename one.")
        raise DataError(
            f"There is no column {name!r} ({purpose}).{suggestion(str(name), self.names)} "
            f"Choose among {listing(self.names, 30)}."
        )

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._converted:
            self._converted[name] = as_series(self._given[name]).alias(name)
        return self._converted[name]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_converted": {}, "_numbers": {}}

    def with_columns(self, columns: Mapping[str, pl.Series]) -> "Table":
        table = copy(self)  # with caches of its own
        table.names, table._given = list(dict.fromkeys([*self.names, *columns])), {**self._given, **columns}
        table._converted |= {name: own for name, own in self._converted.items() if name not in columns}
        return table

    def to_polars(self) -> pl.DataFrame:
        """Columns that were not given as polars' are converted. A column with no values has no type."""
        columns = (v if isinstance(v, pl.Series) else _typed_if_any(self[n]) for n, v in self._given.items())
        return pl.DataFrame(dict(zip(self._given, columns, strict=True)))

    def stacked(self, names: Sequence[str]) -> pl.Series:
        """Columns end to end, in a type that holds them all."""
        columns = [self[name] for name in names]
        if len({column.dtype for column in columns}) == 1:
            return pl.concat(columns)
        # NaN must not turn into the text "NaN", and an empty column has no type of its own.
        columns = [_typed_if_any(column) for column in columns]
        common = CommonTypes.of({"value": column.dtype} for column in columns)
        return pl.concat(common.convert(column.alias("value")) for column in columns)

    def numbers(self, name: str) -> Floats:
        if name not in self._numbers:
            self._numbers[name] = as_numbers(self[name], self.locate)
        return self._numbers[name]

    def categories(self, name: str) -> Categories | None:
        return self._categories.get(name) or categories_of(self._given[name])

    def all_categories(self) -> dict[str, Categories]:
        return {name: found for name in self.names if (found := self.categories(name))}

    def is_single_precision(self, name: str) -> bool:
        dtype = getattr(self._given[name], "dtype", getattr(self._given[name], "type", None))
        return str(dtype).lower() in ("float32", "float", "float[pyarrow]")

    def has_category_type(self, name: str) -> bool:
        return self.categories(name) is not None

    def without(self, names: Collection[str]) -> "Table":
        """A new view, less the named columns that are no keys, and less all conversions made so far."""
        kept = [name for name in self.names if name in self.keys or name not in names]
        numbers = None if self.keys else self._row_numbers  # only needed where no key names a row
        return Table(((name, self._given[name]) for name in kept), self.keys, self._categories, numbers)

    def row_numbers(self) -> Ints:
        """Each row's place in the whole log, in increasing order."""
        return np.arange(self.height) if self._row_numbers is None else self._row_numbers

    def locate(self, row: int) -> str:
        """A row, as the user would look it up."""
        keys = [(name, self[name][int(row)]) for name in self.keys]
        if not keys or any(value is None for _, value in keys):
            return f"row {row if self._row_numbers is None else self._row_numbers[row]} (counting from 0)"
        return ", ".join(f"{name} = {value}" for name, value in keys)


def is_dask(frame: Any) -> bool:
    return hasattr(type(frame), "to_delayed") and hasattr(type(frame), "columns")


def _typed_if_any(column: pl.Series) -> pl.Series:
    column = column.fill_nan(None) if column.dtype.is_float() else column
    return (
        column if column.count() else pl.Series(column.name, dtype=pl.Null).extend_constant(None, len(column))
    )
