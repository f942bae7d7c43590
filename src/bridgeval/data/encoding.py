"""Learn from a log how its columns are encoded, and encode them."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from ..arrays import Floats, Ints
from ..errors import DataError
from .labels import Label, as_label, listing
from .limits import MAX_ACTIONS, MAX_ENCODED_COLUMNS, MAX_LEVELS
from .schema import ROLES, Column, Role, Schema
from .table import Table
from .values import Locate, as_numbers, factorize, interpret

_SAMPLE = 10_000


def read_features(
    table: Table, names: Collection[str], declared: Collection[str]
) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
    """Sort state and proxy columns into numeric and categorical ones."""
    numeric, categorical = {}, {}
    for name in names:
        if name in declared or table.has_category_type(name):
            categorical[name] = table[name]
            continue
        series = interpret(
            table[name], table.locate, "; if the values are categories, declare it categorical"
        )
        if series.dtype.is_numeric() or series.null_count() == len(series):
            numeric[name] = series
        elif series.dtype in (pl.String, pl.Boolean):
            categorical[name] = series
        else:
            raise DataError(
                f"Column {name!r} has type {series.dtype}. Convert it to numbers, or declare it categorical."
            )
    return numeric, categorical


def learn_actions(series: pl.Series, rows: Ints) -> tuple[tuple[Label, ...], Ints]:
    """The labels of the actions taken in `rows`, and each row's code."""
    levels, codes = _learn_levels(series, rows, MAX_ACTIONS)
    mostly_distinct = levels.dtype.is_float() and len(levels) > max(10, len(rows) / 2)
    if len(levels) > MAX_ACTIONS or mostly_distinct:
        raise DataError(
            f"The action column {series.name!r} has {len(levels):,} distinct values in {len(codes):,} rows, "
            f"such as {listing(levels.head(3))}. Actions must be a few repeated choices, at most "
            f"{MAX_ACTIONS}. If it is a continuous quantity, group it into a few ranges."
        )
    return tuple(map(as_label, levels)), codes


def learn_categories(series: pl.Series, rows: Ints) -> tuple[Column, Ints]:
    levels, codes = _learn_levels(series, rows, MAX_LEVELS)
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"Categorical column {series.name!r} has {len(levels):,} levels in {len(codes):,} rows, such as "
            f"{listing(levels.head(3))}; the limit is {MAX_LEVELS}. Merge rare levels, convert the column "
            "to numbers, or leave it out."
        )
    return Column(series.name, tuple(None if level is None else as_label(level) for level in levels)), codes


def _learn_levels(series: pl.Series, rows: Ints, most: int) -> tuple[pl.Series, Ints]:
    """Factorize `rows`, or only the first few if these have too many levels already."""
    if len(rows) > _SAMPLE and len(factorize(series.gather(rows[:_SAMPLE]))[0]) > most:
        rows = rows[:_SAMPLE]
    if len(rows) < len(series):  # levels seen only in unused rows must not count
        levels, codes = factorize(series.gather(rows))
    else:
        levels, codes = factorize(series)
        codes = codes[rows]
    if levels.dtype.is_float() and levels.is_infinite().any():
        raise DataError(f"Column {series.name!r} has an infinite value among its labels. Correct it.")
    return levels, codes


def learn_numbers(series: pl.Series, rows: Ints, flagged: bool, locate: Locate) -> Column:
    if not flagged:
        return Column(series.name, whole=series.dtype.is_integer())
    values = as_numbers(series, locate)[rows]
    known = values[np.isfinite(values)]
    # The median moves with the column's unit and origin, and adds no outlier.
    return Column(series.name, fill=float(np.median(known)) if len(known) else 0.0)


def encode_log(
    table: Table, schema: Schema, rows: Ints, numeric: Mapping[str, pl.Series], codes: Mapping[str, Ints]
) -> dict[Role, Floats]:
    """Each role's matrix for `rows`, filled one column at a time to keep the peak of memory low."""
    widths = {role: len(schema.encoded_names(role)) for role in ROLES}
    if sum(widths.values()) > MAX_ENCODED_COLUMNS:
        raise DataError(
            f"The state and proxies make {sum(widths.values()):,} columns, counting each level of a "
            f"category; the limit is {MAX_ENCODED_COLUMNS:,}. Leave some out, or merge levels."
        )
    matrices = {role: np.empty((len(rows), width), order="F") for role, width in widths.items()}
    for role in ROLES:
        for name, (column, place) in schema.blocks[role].items():
            block = matrices[role][:, place]
            if name in codes:
                values: Floats | Ints = codes[name]
            else:  # mode="clip" spares NumPy a buffer; no index is out of range
                values = np.take(as_numbers(numeric[name], table.locate), rows, out=block[:, 0], mode="clip")
            column.write(values, block, lambda i: table.locate(rows[i]))
    return matrices
