"""The entry point for reading a log: from a path, through the right format's reader, to a typed frame."""

import gzip
import os
import zlib
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Literal

import charset_normalizer
import polars as pl

from ..core.errors import FileError, SettingsError
from ..core.scalars import plain
from ..core.writing import protect_log
from .cells import type_columns
from .delimited import read_delimited
from .excel import read_sheet
from .parquet import Parquet, damaged
from .records import holds_records, read_records

_FORMATS = "CSV, TSV, Parquet, Excel or JSON Lines"


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    missing_marks: Sequence[str] = ("NA",),
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, Excel or JSON Lines file, gzipped or not, or a folder of Parquet files.

    The content decides the format. Columns that hold only numbers, or only true and false, get those
    types. Any other column stays text, as does one whose labels would change as numbers (`007`). Where
    a file can be read in two ways, the `FileError` names the option that settles it.

    Args:
        separator: The character between the cells of a text file.
        decimal: The decimal mark, for files where `1,234` could be either number.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        header_row: The row that holds the column names, counted from 1.
        sheet: The name of the Excel sheet, if several hold data.
        missing_marks: Text that stands for a missing value, besides an empty cell.
    """
    if decimal not in (None, ".", ","):
        raise SettingsError(f"`decimal` must be '.' or ',', not {decimal!r}.")
    header_row = plain(header_row)
    if header_row is not None and header_row < 1:
        raise SettingsError(f"`header_row` counts from 1, so it cannot be {header_row}.")
    marks = [missing_marks] if isinstance(missing_marks, str) else list(missing_marks)
    if codes := [mark for mark in marks if any(map(str.isdigit, mark))]:
        raise SettingsError(
            f"`missing_marks` takes words, not numbers such as {codes[0]!r}. Empty those cells in the file."
        )
    source = Path(os.path.expanduser(path))
    if os.path.isdir(source):
        folder = Parquet.open(source)
        return folder[list(folder.schema)]
    protect_log(source)
    try:
        data = source.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if data.startswith(b"PAR1"):
            return pl.read_parquet(data)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return type_columns(read_sheet(data, sheet, header_row), marks, decimal)
        text = _as_utf8(data, encoding)
        if holds_records(text):
            return type_columns(read_records(text), marks, decimal)
        return read_delimited(text, separator, header_row, marks, decimal)
    except FileError as error:
        raise FileError(f"Cannot read {path}: {error}") from error
    except (gzip.BadGzipFile, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        raise damaged(path, error) from error
    except OSError as error:
        raise FileError(
            f"Cannot read {path}: {error.strerror or error}. Give the path of a {_FORMATS} file."
        ) from error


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
