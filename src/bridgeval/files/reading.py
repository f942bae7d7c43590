"""The entry point for reading a log: from a path, through the right format's reader, to a typed frame."""

import os
from math import inf
from typing import Literal

import charset_normalizer
import polars as pl

from ..core.errors import FileError, SettingsError
from ..core.scalars import plain
from ..core.writing import protect_log
from ..tables.labels import Names, as_names
from .arrow import read_feather, read_parquet
from .cells import type_columns
from .delimited import read_delimited
from .excel import read_sheet
from .marks import Marks, MissingMarks
from .parquet import Parquet, damaged
from .r import is_r, read_r
from .records import holds_records, read_records
from .sources import DAMAGE, local_path, read_bytes
from .statistical import find_reader, read_labelled

_FORMATS = "CSV, TSV, Parquet, Feather, Excel, JSON Lines, Stata, SPSS, SAS or R"


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    missing_marks: Marks = None,
    unlabelled: Names = (),
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, Feather, Excel, JSON Lines, Stata, SPSS, SAS or R file, or a Parquet folder.

    The content decides the format, and may be packed with gzip, zip, bzip2 or xz. `-` is standard input.
    Columns that hold only numbers, or only true and false, get those types. Any other column stays text,
    as does one whose labels would change as numbers (`007`). Where a file can be read in two ways, the
    `FileError` names the option that settles it.

    Args:
        separator: The character between the cells of a text file.
        decimal: The decimal mark, for files where `1,234` could be either number.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        header_row: The row that holds the column names, counted from 1.
        sheet: The name of the Excel sheet or R data frame, if several hold data.
        missing_marks: Words and codes that stand for a missing value, in all columns or, as in
            `"reward=-999"`, in one. Words for all columns replace the usual ones, such as `NA` and `NULL`.
        unlabelled: Columns of a Stata or SPSS file to read as their codes, and not as their value labels.
    """
    if decimal not in (None, ".", ","):
        raise SettingsError(f"`decimal` must be '.' or ',', not {decimal!r}.")
    header_row = plain(header_row)
    if header_row is not None and header_row < 1:
        raise SettingsError(f"`header_row` counts from 1, so it cannot be {header_row}.")
    source, marks = local_path(path), MissingMarks.of(missing_marks)
    if os.path.isdir(source):
        folder = Parquet.open(source, missing_marks)
        return folder[list(folder.schema)]
    protect_log(source)
    try:
        data = read_bytes(source)
        if data.startswith(b"PAR1"):
            frame = read_parquet(data)
        elif data.startswith(b"ARROW1"):
            frame = read_feather(data)
        elif reader := find_reader(data):
            frame = read_labelled(data, reader, encoding, as_names(unlabelled), marks)
        elif is_r(data):
            frame = read_r(data, sheet, encoding)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            frame = type_columns(read_sheet(data, sheet, header_row), marks.words, decimal)
        elif holds_records(text := _as_utf8(data, encoding)):
            frame = type_columns(read_records(text), marks.words, decimal)
        else:
            frame = read_delimited(text, separator, header_row, marks.words, decimal)
    except FileError as error:
        raise FileError(f"Cannot read {path}: {error}") from error
    except (*DAMAGE, pl.exceptions.PolarsError) as error:
        raise damaged(path, error) from error
    except OSError as error:
        raise FileError(
            f"Cannot read {path}: {error.strerror or error}. Give the path of a {_FORMATS} file."
        ) from error
    marks.check_columns(frame.columns)
    return pl.DataFrame(map(marks.blank, frame))


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding or not data.isascii():
        # Offered every code page, the library often takes a short Western file for Asian text.
        candidates = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
        matches = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=inf)
        # It ranks by how much the text looks like prose, but valid UTF-8 never arises by chance.
        match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        data = b"\0" if match is None else str(match).encode()
    if b"\0" in data[:4096]:
        raise FileError(
            f"it has NUL bytes, or is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            f"Name its `encoding`, or export it as {_FORMATS}."
        )
    return data
