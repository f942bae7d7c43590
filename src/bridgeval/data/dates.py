"""Dates written as text, read without guessing between day-first and month-first."""

import polars as pl

from ..errors import DataError
from .values import Locate, factorize

_DATES = (
    "%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d",
    "%d/%B/%y", "%d/%B/%Y", "%d%B%Y", "%B/%d/%Y", "%Y/%m", "%m/%Y", "%B/%Y",
)  # fmt: skip
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z")
_DATE_AND_TIME = r"^(?<date>.*?)(?:[T, ]+(?<time>\d{1,2}:\d\d.*))?$"


def parse_dates(series: pl.Series, locate: Locate) -> pl.Series:
    """Times from text that follows one way of writing dates throughout."""
    texts, codes = factorize(series)
    parts = texts.str.strip_chars().str.extract_groups(_DATE_AND_TIME).struct.unnest()
    spellings, date_codes = factorize(parts["date"].str.replace_all(r"[-./, ]+", "/"))
    readings = [_read_dates(spellings, pattern).gather(date_codes) for pattern in _DATES]
    clock = pl.lit("1970-01-01 ") + pl.col("time").fill_null("00:00:00")
    attempts = (
        clock.str.to_datetime(f"%F {pattern}", time_unit="us", time_zone="UTC", strict=False)
        for pattern in _TIMES
    )
    times = parts.select(pl.coalesce(attempts).dt.epoch("us")).to_series()

    best = min(readings, key=pl.Series.null_count)
    moments = (best.dt.epoch("us") + times).cast(pl.Datetime("us")).gather(codes)
    if moments.has_nulls():
        row = int(moments.is_null().arg_true()[0])
        raise DataError(
            f"Step column {series.name!r} has {series[row]!r} at {locate(row)}, which is neither a number "
            "nor a date written like the others. Write steps as numbers, or as dates like 2024-01-31."
        )
    for other in readings:
        if not other.has_nulls() and not other.equals(best):
            first = int((other != best).arg_true()[0])
            raise DataError(
                f"Step column {series.name!r} has dates whose day-month order cannot be told: "
                f"{texts[first]!r} may be {best[first]} or {other[first]}. Write them like 2024-01-31."
            )
    return moments.alias(series.name)


def _read_dates(spellings: pl.Series, pattern: str) -> pl.Series:
    if "%d" not in pattern:
        spellings, pattern = spellings + "/01", pattern + "/%d"
    dates = spellings.str.to_date(pattern, strict=False)
    # %Y would also read a two-digit year, or a day, as a year of the first century.
    return dates.scatter((dates.dt.year() < 1000).arg_true(), None)
