"""Reading a data frame from R's .rds and .RData files."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..core.errors import FileError
from ..core.process import ignoring_warnings
from ..tables.categories import with_order
from ..tables.labels import listing
from ..tables.table import Table
from .cells import whole_as_integers
from .statistical import import_extra


def is_r(data: bytes) -> bool:
    return re.match(rb"RD[XA][23]\r?\n|X\n\x00\x00\x00[\x02\x03]|A\r?\n[23]\r?\n\d{6}\r?\n", data) is not None


def read_r(data: bytes, name: str | None, encoding: str | None) -> pl.DataFrame:
    """The data frame of an .rds file, or the named or only one of an .RData file."""
    rdata, pandas = import_extra("rdata"), import_extra("pandas")
    try:
        with ignoring_warnings():  # of each class that it reads as its parent, like tibbles
            parsed = rdata.parser.parse_data(data)
            found = rdata.conversion.convert(
                parsed,
                rdata.conversion.DEFAULT_CLASS_MAP | _classes(pandas),
                default_encoding=encoding or "utf_8",
            )
    except (ValueError, LookupError, NotImplementedError, AssertionError, AttributeError, TypeError) as error:
        raise FileError(
            f"its R objects cannot be read ({error!r}). Save the data frame alone with saveRDS."
        ) from error
    objects = found if isinstance(found, dict) else {name: found}
    frames = {key and str(key): own for key, own in objects.items() if isinstance(own, Table)}
    chosen = [own for key, own in frames.items() if name in (None, key)]
    if len(chosen) != 1:
        raise FileError(
            f"it holds the data frames {listing(frames)}. Set `sheet` to one of them."
            if frames
            else "it holds no data frame. Save one with saveRDS."
        )
    (table,) = chosen
    columns = (with_order(table[column], table.categories(column)) for column in table.names)
    return pl.DataFrame(map(whole_as_integers, columns))


def _classes(pandas: Any) -> dict[str, Callable[[Any, Mapping[str, Any]], Any]]:
    """How to read a data frame, and the columns whose class changes what their numbers mean."""

    def factor(codes: Any, attributes: Mapping[str, Any], *, ordered: bool) -> Any:
        levels = [level for level in attributes["levels"] if level is not None]  # addNA puts NA last
        codes = np.ma.filled(codes, 0) - 1
        return pandas.Categorical.from_codes(np.where(codes < len(levels), codes, -1), levels, ordered)

    def moments(counts: Any, _: object, *, unit: str) -> Any:
        return pandas.to_datetime(np.ma.filled(counts.astype(float), np.nan), unit=unit).array

    return {
        "data.frame": lambda columns, _: Table(_split_matrices(columns)),
        "factor": partial(factor, ordered=False),
        "ordered": partial(factor, ordered=True),
        "Date": partial(moments, unit="D"),
        "POSIXct": partial(moments, unit="s"),
        "integer64": lambda bits, _: np.ma.masked_equal(np.asarray(bits).view(np.int64), -(2**63)),
        "haven_labelled": _from_haven,
    }


def _split_matrices(columns: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A column may be a matrix, as `scale` leaves it. R prints those of several columns as x.1, x.2."""
    for name, values in columns.items():
        if getattr(values, "ndim", 1) == 2:
            vectors = np.asanyarray(values).T
            yield from (
                (f"{name}.{i}" if len(vectors) > 1 else name, own) for i, own in enumerate(vectors, 1)
            )
        else:
            yield name, values


def _from_haven(values: Any, attributes: Mapping[str, Any]) -> Any:
    """A column that R imported from Stata or SPSS, as its codes, less those declared missing."""
    missing = np.isin(values, attributes.get("na_values", ()))
    if "na_range" in attributes:
        low, high = attributes["na_range"]
        missing |= (low <= values) & (values <= high)
    return np.ma.masked_where(missing, values)
