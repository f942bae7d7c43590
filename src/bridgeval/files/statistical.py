"""Reading the files of Stata, SPSS, SAS and R, through the libraries of the `formats` extra."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl

from ..core.errors import FileError
from ..tables.categories import with_order
from ..tables.labels import listing
from ..tables.series import as_series
from ..tables.table import Table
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


def is_r(data: bytes) -> bool:
    return re.match(rb"(RDX[23]\n)?X\n\x00\x00\x00[\x02\x03]", data) is not None


def read_labelled(
    data: bytes, reader: str, encoding: str | None, unlabelled: Sequence[str], marks: MissingMarks
) -> pl.DataFrame:
    """A Stata, SPSS or SAS file. Special and user-defined missing values are null."""
    library = _import("pyreadstat")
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


def read_r(data: bytes, name: str | None, encoding: str | None) -> pl.DataFrame:
    """The data frame of an .rds file, or the named or only one of an .RData file."""
    rdata, pandas = _import("rdata"), _import("pandas")
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pandas.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D"),
        "POSIXct": lambda seconds, _: pandas.to_datetime(
            np.ma.filled(seconds.astype(float), np.nan), unit="s"
        ),
        "integer64": lambda bits, _: np.ma.masked_equal(np.asarray(bits).view(np.int64), -(2**63)),
        "haven_labelled": _from_haven,
    }
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # of each class that it reads as its parent, like tibbles
            parsed = rdata.parser.parse_data(data)
            found = rdata.conversion.convert(parsed, classes, default_encoding=encoding or "utf_8")
    except (ValueError, LookupError, NotImplementedError, AssertionError, TypeError) as error:
        raise FileError(
            f"its R objects cannot be read ({error}). Save the data frame alone with saveRDS."
        ) from error
    objects = found if isinstance(found, dict) else {name: found}
    frames = {key and str(key): own for key, own in objects.items() if isinstance(own, pandas.DataFrame)}
    chosen = [own for key, own in frames.items() if name in (None, key)]
    if len(chosen) != 1:
        raise FileError(
            f"it holds the data frames {listing(frames)}. Set `sheet` to one of them."
            if frames
            else "it holds no data frame. Save one with saveRDS."
        )
    table = Table.of(chosen[0])
    columns = (with_order(table[column], table.categories(column)) for column in table.names)
    return pl.DataFrame(map(whole_as_integers, columns))


def _from_haven(values: Any, attributes: Mapping[str, Any]) -> Any:
    """A column that R imported from Stata or SPSS, as its codes, less those declared missing."""
    missing = np.isin(values, attributes.get("na_values", ()))
    if "na_range" in attributes:
        low, high = attributes["na_range"]
        missing |= (low <= values) & (values <= high)
    return np.where(missing, np.nan, values) if values.dtype.kind == "f" else values


def _labelled(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Categories in their codes' order if every value has a label, unlike a scale with labelled ends."""
    is_text = column.dtype == pl.String
    labels = {code: label for code, label in labels.items() if isinstance(code, str) == is_text}
    used = column.drop_nulls().unique().to_list()
    if not used or not set(used) <= set(labels):
        return column
    repeats = Counter(labels.values())
    names = {
        code: label if repeats[label] == 1 else f"{label} ({code})" for code, label in sorted(labels.items())
    }
    return column.replace_strict(used, [names[code] for code in used], return_dtype=pl.Enum(names.values()))


def _import(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise FileError(
            "Stata, SPSS, SAS and R files need more libraries. Install bridgeval with its formats extra."
        ) from error
