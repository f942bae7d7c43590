"""Reading one sheet of a workbook."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from ..core.errors import FileError
from ..tables.dtypes import recast
from .cells import whole_as_integers
from .headers import HEAD_ROWS, find_header, name_columns

# Marks what the library adds to empty and repeated names, so that it can be taken off again.
_ADDED = "\x1f"


def read_sheet(data: bytes, sheet: str | None, header_row: int | None) -> pl.DataFrame:
    """The named sheet, or the only visible one with data. A column that mixes cell types becomes text."""
    try:
        try:
            return _read(data, sheet, header_row)
        except (fastexcel.CalamineError, fastexcel.CalamineCellError):
            return _read(_with_one_kind_of_error(data), sheet, header_row)
    except (fastexcel.FastExcelError, BadZipFile) as error:
        raise FileError(
            f"it is not a workbook that can be opened ({str(error).splitlines()[0]}). Save it again as "
            ".xlsx, without a password."
        ) from error


def _with_one_kind_of_error(data: bytes) -> bytes:
    """The library reads #N/A as an empty cell, but gives up a whole sheet for a #NAME? or a #SPILL!."""
    mended = BytesIO()
    with ZipFile(BytesIO(data)) as old, ZipFile(mended, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb'(t="e"[^>]*>(?:<f[^>]*/>|<f.*?</f>)?<v>)#[^<]*', rb"\1#N/A", old.read(name))
            )
    return mended.getvalue()


def _read(data: bytes, sheet: str | None, header_row: int | None) -> pl.DataFrame:
    book = fastexcel.read_excel(data)
    load = partial(
        book.load_sheet,
        _choose_sheet(book, sheet),
        header_row=(header_row or 1) - 1,
        schema_sample_rows=None,
        duplicate_column_separator=_ADDED,
        unnamed_column_prefix=_ADDED,
    )
    loaded = _load_any_mix(load)
    body = loaded.to_polars()
    if not header_row and body.height and find_header(_first_rows(body)):
        # Loaded again, as the header made every column text and so rounded its numbers.
        # Only a load without a header counts the blank rows at the top.
        top = load(header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string").to_polars()
        load = partial(load, header_row=find_header(top.fill_null("").rows()))
        loaded = _load_any_mix(load)
        body = loaded.to_polars()
    if body.is_empty():
        raise FileError("it has no rows of data. Export the log again.")
    columns = [whole_as_integers(column) for column in body]
    # Among numbers the library takes words such as None for empty cells, though they may be labels.
    if gaps := [i for i, own in enumerate(columns) if own.dtype != pl.String and own.has_nulls()]:
        places = [loaded.selected_columns[index].absolute_index for index in gaps]  # counted from column A
        for index, text in zip(gaps, load(use_columns=places, dtypes="string").to_polars(), strict=True):
            if text.null_count() < columns[index].null_count():
                columns[index] = recast(columns[index], pl.String()).fill_null(text)
    return name_columns(pl.DataFrame(columns), _names(body))


def _load_any_mix(load: Callable[..., fastexcel.ExcelSheet]) -> fastexcel.ExcelSheet:
    """The library gives up on a column that mixes durations with other cells, unless told to read text."""
    as_text: dict[str, str] = {}
    while True:
        try:
            return load(dtypes=as_text or None)
        except fastexcel.UnsupportedColumnTypeCombinationError as error:
            name = str(error).partition(" for column ")[2].removesuffix("\n")
            if name in as_text:
                raise
            as_text[name] = "string"


def _names(body: pl.DataFrame) -> list[str]:
    return [name.partition(_ADDED)[0] for name in body.columns]


def _first_rows(body: pl.DataFrame) -> list[Sequence[str]]:
    texts = pl.DataFrame(recast(column, pl.String()) for column in body.head(HEAD_ROWS))
    return [_names(body), *texts.fill_null("").rows()]


def _choose_sheet(book: fastexcel.ExcelReader, name: str | None) -> str:
    if name is not None and name not in book.sheet_names:
        raise FileError(f"it has no sheet {name!r}. Set `sheet` to one of {book.sheet_names}.")
    if name is not None or len(book.sheet_names) == 1:
        return name or book.sheet_names[0]
    sheets = [own for name in book.sheet_names if (own := book.load_sheet(name, dtypes="string")).height]
    sheets = [own for own in sheets if own.width > 1] or sheets  # one column is a note, not a log
    names = [own.name for own in sheets if own.visible == "visible"] or [own.name for own in sheets]
    if not names:
        raise FileError("it has no rows of data. Export the log again.")
    if len(names) > 1:
        raise FileError(f"several sheets hold data. Set `sheet` to one of {names}.")
    return names[0]
