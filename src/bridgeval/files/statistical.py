"""Reading the files of Stata, SPSS and SAS, with their value labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import import_module
from io import BytesIO
from typing import Any

import polars as pl

from ..core.errors import FileError
from ..tables.series import as_series
from .cells import whole_as_integers
from .headers import names_column
from .marks import MissingMarks

# How each kind of file starts, by the name of pyreadstat's reader.
_STARTS = {
    "read_dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "read_sav": rb"\$FL[23]@",
    "read_por": rb"(?s).{0,200}ASCII SPSS PORT FILE",
    "read_sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "read_xport": rb"HEADER RECORD\*{7}LIB",
}


def find_reader(data: bytes) -> str | None:
    return next((reader for reader, start in _STARTS.items() if re.match(start, data)), None)


def read_labelled(
    data: bytes, reader: str, encoding: str | None, unlabelled: Sequence[str], marks: MissingMarks
) -> pl.DataFrame:
    """A Stata, SPSS or SAS file. Special and user-defined missing values are null."""
    library = import_extra("pyreadstat")
    options = {"encoding": encoding} if encoding and reader != "read_por" else {}
    try:
        frame, about = getattr(library, reader)(BytesIO(data), output_format="polars", **options)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise FileError(
            f"{error}. If its text is in another code page, set `encoding`; or export it again."
        ) from error
    columns = []
    for column in frame:
        if about.readstat_variable_types[column.name] == "float" and column.dtype.is_float():
            column = as_series(column.cast(pl.Float32))  # the library has widened it
        column = marks.blank(whole_as_integers(column))
        if not any(names_column(name, column.name) for name in unlabelled):
            column = _labelled(column, about.variable_value_labels.get(column.name, {}))
        columns.append(column)
    return pl.DataFrame(columns)


def _labelled(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Categories in their codes' order if every value has a label, unlike a scale with labelled ends."""
    is_text = column.dtype == pl.String
    labels = {code: label for code, label in labels.items() if isinstance(code, str) == is_text}
    used = column.drop_nulls().unique().to_list()
    if not used or not set(used) <= set(labels):
        return column
    repeats, names = Counter(labels.values()), {}
    for code, label in sorted(labels.items()):
        names[code] = label if repeats[label] == 1 else f"{label} ({str(code).removesuffix('.0')})"
    return column.replace_strict(used, [names[code] for code in used], return_dtype=pl.Enum(names.values()))


def import_extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise FileError(
            "Stata, SPSS, SAS and R files need more libraries. Install bridgeval with its formats extra."
        ) from error
