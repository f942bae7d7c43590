"""Learn from a log how its columns are encoded, and encode them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from ..core.errors import DataError
from ..core.shards import Shards, apply, fetch, gather, split
from ..schema.limits import MAX_ACTIONS, MAX_ENCODED_COLUMNS, MAX_LEVELS
from ..schema.schema import ROLES, Role, Schema
from ..tables.labels import Label, listing
from ..tables.table import Table
from ..tables.text import Spelling, choose_type, convert, survey
from ..tables.values import as_labels, as_numbers, factorize
from .medians import median

Values: TypeAlias = Mapping[str, pl.Series]
Small: TypeAlias = NDArray[np.uint8]  # enough for the limits on actions and levels

_SAMPLE = 10_000
_ADVICE = "; if the values are categories, declare it categorical"


class Codes(NamedTuple):
    """A part's rows as positions among its own levels, and these as positions among the log's."""

    own: Shards[dict[str, Small]]
    lookups: Shards[dict[str, Ints]]


def read_features(
    tables: Shards[Table], names: Sequence[str], declared: Collection[str]
) -> tuple[Shards[dict[str, pl.Series]], dict[str, pl.DataType]]:
    """The columns that were text but spell numbers or booleans, and the types of all numeric columns."""
    found = gather(_survey, tables, [name for name in names if name not in declared])
    numeric, converted = {}, {}
    for name, (dtype, _, _) in found[0].items():
        if dtype == pl.String:
            dtype = choose_type(name, [text for part in found if (text := part[name][2])], _ADVICE)
            if dtype != pl.String:
                converted[name] = dtype
        if dtype.is_numeric() or not any(part[name][1] for part in found):
            numeric[name] = dtype
        elif dtype not in (pl.String, pl.Boolean):
            raise DataError(
                f"Column {name!r} has type {dtype}. Convert it to numbers, or declare it categorical."
            )
    return apply(_convert, tables, converted), numeric


def _survey(table: Table, names: Sequence[str]) -> dict[str, tuple[pl.DataType, int, Spelling | None]]:
    columns = (table[name] for name in names if not table.has_category_type(name))
    return {
        column.name: (
            column.dtype,
            column.count(),
            survey(column, table.locate) if column.dtype == pl.String else None,
        )
        for column in columns
    }


def _convert(table: Table, types: Mapping[str, pl.DataType]) -> dict[str, pl.Series]:
    return {name: convert(table[name], dtype) for name, dtype in types.items()}


def read_column(table: Table, converted: Values, name: str) -> pl.Series:
    return converted[name] if name in converted else table[name]


def learn_levels(
    tables: Shards[Table], converted: Shards[Values], rows: Shards[Ints], action: str, names: Sequence[str]
) -> tuple[dict[str, tuple[Label | None, ...]], Codes]:
    """The labels in `rows` of the action and of the named categories, and the rows' codes."""
    own_levels, codes = split(_factorize, 2, tables, converted, rows, action, names)
    counts, found = zip(*fetch(own_levels), strict=True)
    labels, lookups = {}, [dict[str, Ints]() for _ in found]
    for name in (action, *names):
        levels, positions = factorize(pl.concat([part[name] for part in found]))
        check_levels(levels, sum(counts), name == action, whole_log=True)
        labels[name] = as_labels(levels)
        ends = np.cumsum([len(part[name]) for part in found])
        for lookup, own in zip(lookups, np.split(positions, ends[:-1]), strict=True):
            lookup[name] = own
    return labels, Codes(codes, tables.beside(lookups))


def _factorize(
    table: Table, converted: Values, rows: Ints, action: str, names: Sequence[str]
) -> tuple[tuple[int, Values], dict[str, Small]]:
    levels, codes = {}, {}
    for name in (action, *names):
        series = read_column(table, converted, name)
        if len(rows) > _SAMPLE:  # the first few may have too many levels already
            check_levels(factorize(series.gather(rows[:_SAMPLE]))[0], _SAMPLE, name == action)
        if len(rows) < len(series):  # levels seen only in unused rows must not count
            levels[name], own = factorize(series.gather(rows))
        else:
            levels[name], own = factorize(series)
            own = own[rows]
        check_levels(levels[name], len(rows), name == action)
        codes[name] = own.astype(np.uint8)
    return (len(rows), levels), codes


def check_levels(levels: pl.Series, rows: int, is_action: bool, *, whole_log: bool = False) -> None:
    """Refuse a column with these distinct values among so many of its rows."""
    if levels.dtype.is_float() and levels.is_infinite().any():
        raise DataError(f"Column {levels.name!r} has an infinite value among its labels. Correct it.")
    mostly_distinct = whole_log and levels.dtype.is_float() and len(levels) > max(10, rows / 2)
    if is_action and (len(levels) > MAX_ACTIONS or mostly_distinct):
        raise DataError(
            f"The action column {levels.name!r} has {len(levels):,} distinct values in {rows:,} rows, "
            f"such as {listing(levels.head(3))}. Actions must be a few repeated choices, at most "
            f"{MAX_ACTIONS}. If it is a continuous quantity, group it into a few ranges."
        )
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"Categorical column {levels.name!r} has {len(levels):,} levels in {rows:,} rows, such as "
            f"{listing(levels.head(3))}; the limit is {MAX_LEVELS}. Merge rare levels, convert the column "
            "to numbers, or leave it out."
        )


def learn_fills(
    tables: Shards[Table], converted: Shards[Values], rows: Shards[Ints], names: Sequence[str]
) -> dict[str, float]:
    """What stands in for missing numbers. The median moves with a column's unit, and adds no outlier."""
    return {name: median(apply(_known, tables, converted, rows, name)) for name in names}


def _known(table: Table, converted: Values, rows: Ints, name: str) -> Floats:
    numbers = as_numbers(read_column(table, converted, name), table.locate)[rows]
    return numbers[np.isfinite(numbers)]


def check_width(columns: int) -> None:
    if columns > MAX_ENCODED_COLUMNS:
        raise DataError(
            f"The state and proxies make {columns:,} columns, counting each level of a category; the limit "
            f"is {MAX_ENCODED_COLUMNS:,}. Leave some out, or merge levels."
        )


def encode_log(
    table: Table, converted: Values, schema: Schema, rows: Ints, codes: Mapping[str, Small]
) -> dict[Role, Floats]:
    """Each role's matrix for `rows`, filled one column at a time to keep the peak of memory low."""
    matrices = {role: np.empty((len(rows), len(schema.encoded_names(role))), order="F") for role in ROLES}
    for role in ROLES:
        for name, (column, place) in schema.blocks[role].items():
            block = matrices[role][:, place]
            if name in codes:
                values: Floats | Ints = codes[name].astype(np.intp)
            else:  # mode="clip" spares NumPy a buffer; no index is out of range
                numbers = as_numbers(read_column(table, converted, name), table.locate)
                values = np.take(numbers, rows, out=block[:, 0], mode="clip")
            column.write(values, block, lambda i: table.locate(rows[i]))
    return matrices
