"""Dates written as text or as numbers, read without guessing the order of day, month and year."""

import numpy as np
import polars as pl

from ..core.errors import DataError
from .text import Locate
from .values import factorize

_SHORT_YEAR_FIRST = "%y/%m/%d"
_DATES = (
    "%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", _SHORT_YEAR_FIRST,
    "%d/%B/%y", "%d/%B/%Y", "%d%B%Y", "%B/%d/%Y", "%Y/%m", "%m/%Y", "%B/%Y", "%G/W%V/%u",
)  # fmt: skip
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z")
_DATE_AND_TIME = r"^(?<date>.*?)(?:[T, ]+(?<time>\d{1,2}:\d\d.*))?$"
# pandas writes a week as its first and last day.
_RANGE = r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"
_QUARTERS = {"Q1": "01", "Q2": "04", "Q3": "07", "Q4": "10"}

# By pattern: the count of digits, and what completes them to a date and time.
_CALENDAR = {"YYYYMM": (6, "01000000"), "YYYYMMDD": (8, "000000"), "YYYYMMDDhh": (10, "0000")}
_CALENDAR |= {"YYYYMMDDhhmm": (12, "00"), "YYYYMMDDhhmmss": (14, "")}
_PER_SECOND = {"Unix s": 1, "Unix ms": 10**3, "Unix us": 10**6, "Unix ns": 10**9}
NUMBER_PATTERNS = (*_CALENDAR, *_PER_SECOND)
# From 1979, as smaller numbers are more likely counts. Anonymised dates lie centuries ahead.
_UNIX_SECONDS = (3e8, 1e10)
_YEARS = (1900, 2300)


def dates_from_numbers(numbers: pl.Series, pattern: str) -> pl.Series:
    """Whole numbers as moments, or null where they fit none in that way."""
    whole = numbers.cast(pl.Int64, strict=False)
    if pattern in _PER_SECOND:
        fits = (whole / _PER_SECOND[pattern]).is_between(*_UNIX_SECONDS)
        if pattern == "Unix ns":
            moments = whole.cast(pl.Datetime("ns"))
        else:
            moments = (whole * (10**6 // _PER_SECOND[pattern])).cast(pl.Datetime("us"))
    else:
        (digits, rest), text = _CALENDAR[pattern], whole.cast(pl.String)
        moments = (text + rest).str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
        fits = (text.str.len_bytes() == digits) & moments.dt.year().is_between(*_YEARS)
    return pl.select(pl.when(fits).then(moments)).to_series()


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
            "nor a date written like the others. Write steps as numbers or as dates like 2024-01-31, or "
            "make them ordered categories."
        )
    return moments


def _split(texts: pl.Series) -> pl.DataFrame:
    texts = texts.str.strip_chars().str.replace(_RANGE, "${1}")
    texts = texts.str.replace(r"^(Q[1-4])[-/ ]?(\d{4})$", "${2}${1}")
    texts = texts.str.replace(r"(?i)^(\d{4})[-/ ]?Q([1-4])$", "${1}-Q${2}").str.replace_many(_QUARTERS)
    texts = texts.str.replace(r"^(\d{4})-?W(\d\d)$", "${1}-W${2}-1")  # an ISO week's Monday
    return texts.str.extract_groups(_DATE_AND_TIME).struct.unnest()


def _read_date(pattern: str) -> pl.Expr:
    text = pl.col("date").str.replace_all(r"[-./, ]+", "/")
    text, full = (text, pattern) if "%d" in pattern or "%u" in pattern else (text + "/01", pattern + "/%d")
    date = text.str.to_date(full, strict=False)
    # %Y would also read a two-digit year, or a day, as a year of the first century.
    return pl.when(date.dt.year() >= 1000).then(date).alias(pattern)


def _read_time(pattern: str) -> pl.Expr:
    """The time since midnight UTC, which an offset can make negative."""
    text = pl.lit("1970-01-01 ") + pl.col("time").fill_null("00:00:00")
    moment = text.str.to_datetime(f"%F {pattern}", time_unit="us", time_zone="UTC", strict=False)
    return moment.dt.epoch("us").cast(pl.Duration("us"))
