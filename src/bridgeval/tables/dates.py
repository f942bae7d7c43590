"""Dates written as text, read without guessing the order of day, month and year."""

import numpy as np
import polars as pl

from ..core.errors import DataError
from .text import Locate
from .values import factorize

_SHORT_YEAR_FIRST = "%y/%m/%d"
_DATES = (
    "%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", _SHORT_YEAR_FIRST,
    "%d/%B/%y", "%d/%B/%Y", "%d%B%Y", "%B/%d/%Y", "%Y/%m", "%m/%Y", "%B/%Y",
)  # fmt: skip
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z")
_DATE_AND_TIME = r"^(?<date>.*?)(?:[T, ]+(?<time>\d{1,2}:\d\d.*))?$"


def date_spellings(texts: pl.Series) -> pl.Series:
    """The distinct dates among texts, without their times of day."""
    return _split(texts)["date"].unique()


def choose_pattern(name: str, spellings: pl.Series) -> str:
    """The way of writing dates that fits most of a column's `date_spellings`."""
    spellings = spellings.unique().sort()
    readings = spellings.to_frame().select(map(_read_date, _DATES)).get_columns()
    best = min(readings, key=pl.Series.null_count)
    for other in readings:
        if _is_rival(other, best):
            first = int((other != best).arg_true()[0])
            order = "day-year" if other.name == _SHORT_YEAR_FIRST else "day-month"
            raise DataError(
                f"Step column {name!r} has dates whose {order} order cannot be told: "
                f"{spellings[first]!r} may be {best[first]} or {other[first]}. Write them like 2024-01-31."
            )
    return best.name


def _is_rival(other: pl.Series, best: pl.Series) -> bool:
    if other.has_nulls() or other.equals(best):
        return False
    if other.name != _SHORT_YEAR_FIRST:
        return True
    # Nearly every date like 31/01/24 also reads year-first, but then a month's days scatter over decades.
    spans = [np.ptp(reading.dt.year().to_numpy()) for reading in (other, best)]
    return spans[0] <= max(spans[1], 10) and not other.arg_sort().equals(best.arg_sort())


def parse_dates(texts: pl.Series, pattern: str, locate: Locate) -> pl.Series:
    parts = _split(texts)
    spellings, codes = factorize(parts["date"])
    moments = spellings.to_frame().select(_read_date(pattern)).to_series().gather(codes)
    moments = moments.cast(pl.Datetime("us"))
    if parts["time"].count():
        moments += parts.select(pl.coalesce(map(_read_time, _TIMES))).to_series()
    if moments.has_nulls():
        first = int(moments.is_null().arg_true()[0])
        raise DataError(
            f"Step column {texts.name!r} has {texts[first]!r} at {locate(first)}, which is neither a number "
            "nor a date written like the others. Write steps as numbers, or as dates like 2024-01-31."
        )
    return moments


def _split(texts: pl.Series) -> pl.DataFrame:
    return texts.str.strip_chars().str.extract_groups(_DATE_AND_TIME).struct.unnest()


def _read_date(pattern: str) -> pl.Expr:
    text = pl.col("date").str.replace_all(r"[-./, ]+", "/")
    text, full = (text, pattern) if "%d" in pattern else (text + "/01", pattern + "/%d")
    date = text.str.to_date(full, strict=False)
    # %Y would also read a two-digit year, or a day, as a year of the first century.
    return pl.when(date.dt.year() >= 1000).then(date).alias(pattern)


def _read_time(pattern: str) -> pl.Expr:
    """The time since midnight UTC, which an offset can make negative."""
    text = pl.lit("1970-01-01 ") + pl.col("time").fill_null("00:00:00")
    moment = text.str.to_datetime(f"%F {pattern}", time_unit="us", time_zone="UTC", strict=False)
    return moment.dt.epoch("us").cast(pl.Duration("us"))
