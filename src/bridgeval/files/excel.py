"""Reading one sheet of a workbook."""

from functools import partial

import fastexcel
import polars as pl

from ..core.errors import FileError
from .headers import HEAD_ROWS, find_header, name_columns

# Marks what the library adds to empty and repeated names, so that it can be taken off again.
_ADDED = "\x1f"


def read_sheet(data: bytes, sheet: str | None, header_row: int | None) -> pl.DataFrame:
    """The named sheet, or the only one with data. A column that mixes cell types comes back as text."""
    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise FileError(f"it has no sheet {sheet!r}. Set `sheet` to one of {book.sheet_names}.")
        load = partial(
            book.load_sheet,
            header_row=(header_row or 1) - 1,
            schema_sample_rows=None,
            duplicate_column_separator=_ADDED,
            unnamed_column_prefix=_ADDED,
        )
        sheets = [found for found in map(load, [sheet] if sheet else book.sheet_names) if found.height]
        sheets = [found for found in sheets if found.width > 1] or sheets  # one column is a note, not a log
        if not sheets:
            raise FileError("it has no rows of data. Export the log again.")
        if len(sheets) > 1:
            names = [found.name for found in sheets]
            raise FileError(f"several sheets hold data. Set `sheet` to one of {names}.")
        body, load = sheets[0].to_polars(), partial(load, sheets[0].name)
        rows = [[name.partition(_ADDED)[0] for name in body.columns]]
        rows += map(list, body.head(HEAD_ROWS).cast(pl.String).fill_null("").rows())
        header = 0 if header_row else find_header(rows)
        if header:
            # Loaded again, as the header made every column text and so rounded its numbers.
            # Only a load without a header counts the blank rows at the top.
            blank_rows = load(header_row=None, skip_rows=0).height - body.height - 1
            load = partial(load, header_row=blank_rows + header)
            body = load().to_polars()
        columns = [_whole_as_integers(column) for column in body]
        # Among numbers the library takes words such as None for empty cells, though they may be labels.
        if gaps := [i for i, own in enumerate(columns) if own.dtype != pl.String and own.has_nulls()]:
            for index, text in zip(gaps, load(use_columns=gaps, dtypes="string").to_polars(), strict=True):
                if text.null_count() < columns[index].null_count():
                    columns[index] = columns[index].cast(pl.String).fill_null(text)
    except fastexcel.FastExcelError as error:
        raise FileError(
            "it is not a workbook that can be opened. If it is a zip archive, unpack it; "
            "if it has a password or is damaged, save it again without one."
        ) from error
    return name_columns(pl.DataFrame(columns), rows[header])


def _whole_as_integers(column: pl.Series) -> pl.Series:
    """Excel stores every number as a float, which would turn action 1 into 1.0."""
    if column.dtype.is_float() and ((column == column.round()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
