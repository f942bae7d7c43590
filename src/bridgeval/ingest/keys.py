"""Checks of the columns that identify rows: episodes, steps and clusters."""

from itertools import compress

import numpy as np

from ..core.errors import DataError
from ..core.shards import Shards, gather
from ..tables.table import Table
from ..tables.values import find_missing

_LARGEST_EXACT = 2**53


def require_complete(tables: Shards[Table], name: str, role: str) -> None:
    """Refuse missing values, and ids that have lost digits."""
    counts, heights, firsts, rounded = zip(*gather(_survey, tables, name), strict=True)
    if any(counts):
        raise DataError(
            f"The {role} column {name!r} is missing in {sum(counts):,} of {sum(heights):,} rows, first in "
            f"row {min(compress(firsts, counts))} (counting from 0). Fill it in, or remove those rows."
        )
    if any(rounded) and role != "step":
        raise DataError(
            f"The {role} column {name!r} holds floating-point numbers too long to be exact, so different ids "
            "may have merged. Store it as text or as integers, in every file."
        )


def _survey(table: Table, name: str) -> tuple[int, int, int, bool]:
    column = table[name]
    rows = np.flatnonzero(find_missing(column))
    first = int(table.row_numbers()[rows[0]]) if len(rows) else 0
    rounded = column.dtype.is_float() and (column.abs() >= _LARGEST_EXACT).any()
    return len(rows), table.height, first, rounded
