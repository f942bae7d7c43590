"""Finding the column names in a grid of cells, below whatever title stands above them."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from ..core.errors import FileError
from ..tables.dtypes import recast
from ..tables.labels import fold

# Rows that are enough to tell a file's layout.
HEAD_ROWS = 200

_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header: the fullest row above the first row of data."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise FileError("it is empty. Export the log again.")
    widest = max(map(len, filled))
    wide = [index for index, cells in enumerate(filled) if 2 * len(cells) > widest]
    first_data = next((i for i in wide[1:] if any(map(_NUMBER.fullmatch, filled[i]))), wide[0] + 1)
    header = max(range(first_data), key=lambda index: len(filled[index]))
    numbers = [cell for cell in filled[header] if _NUMBER.fullmatch(cell)]
    if 2 * len(numbers) >= len(filled[header]):
        raise FileError(
            f"the first full row holds numbers ({numbers[0]!r}) where column names should be. "
            "Add a row of names, or give their row's number as `header_row`."
        )
    return header


def name_columns(body: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Put the names on the columns. A column with no name is `column_N`, or is left out if it is empty."""
    columns = [
        column.alias(name.strip() or f"column_{number}")
        for number, (name, column) in enumerate(zip(header, body, strict=True), start=1)
        if name.strip() or (recast(column, pl.String()).str.strip_chars() != "").any()
    ]
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise FileError(
                f"{count} columns are named {name!r}. Rename them, or, if the names are in another "
                "row, give its number as `header_row`."
            )
    return pl.DataFrame(columns)


def names_column(name: str, column: str) -> bool:
    """Whether a name means the column: it is its own, or as in a wide table, its own before a step."""
    return re.fullmatch(rf"{re.escape(fold(name))}([_. ]\d+)?", fold(column)) is not None
