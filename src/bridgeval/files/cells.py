"""Giving text columns their types, judged on every row and without changing what a cell says."""

import re
from collections.abc import Sequence, Set

import polars as pl

from ..core.errors import FileError
from ..tables.text import convert, spelled_type, survey


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{thousands}'\s]\d{{3}})+)"
    return rf"^[+-]?{whole}([{decimal}]\d+)?([eE][+-]?\d+)?$"


# How a number is written, by decimal mark. `1,234` and `1.234` fit both.
_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"

# Leading zeros mark a label; more digits than a float holds would be lost.
_LABELS: dict[pl.DataType, str] = {pl.Int64(): r"^[+-]?0\d", pl.Float64(): r"^[+-]?(0\d|\d{16,}$)"}


def is_measurement(cells: Sequence[str], mark: str) -> bool:
    """Whether some cell has so many decimals that the column is no label and its decimal mark is plain."""
    pattern = re.compile(rf" *[+-]?\d+[{mark}]\d{{3,}}[1-9]\d*")
    return any(map(pattern.fullmatch, cells))


def type_columns(
    frame: pl.DataFrame,
    marks: Sequence[str],
    decimal: str | None,
    *,
    seen: Set[str] = frozenset(),
    semicolons: bool = False,
) -> pl.DataFrame:
    """Turn text into nulls, numbers and booleans where that loses nothing, and leave out blank rows.

    `seen` holds the decimal marks of columns that are parsed already. `semicolons` says that they were
    the separator, which casts doubt on the decimal point.
    """
    # Every question is put to a column's distinct cells, which are usually few. The answers build
    # one expression a column, so the rows are touched once and only where they need it.
    raw = {lists.name: lists[0] for lists in frame.select(pl.col(pl.String).drop_nulls().unique().implode())}
    distinct = {name: _tidy(cells, marks) for name, cells in raw.items()}
    shown = {name: _marks_shown(cells) for name, cells in distinct.items() if _is_mostly_numbers(cells)}
    in_file = set(seen).union(*shown.values())
    columns = []
    for name, cells in distinct.items():
        if name in shown:
            cells = _with_point(
                cells, decimal or _choose_mark(name, cells, shown[name] or in_file, semicolons)
            )
        column = pl.nth(frame.get_column_index(name))
        if not cells.equals(raw[name]):
            column = column.replace(raw[name], cells)
        columns.append(_typed(column, cells.drop_nulls().unique()))
    frame = frame.with_columns(columns)
    if all(column.has_nulls() for column in frame):
        return frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    return frame


def _tidy(cells: pl.Series, marks: Sequence[str]) -> pl.Series:
    """Remove the differences that nobody sees, and make missing values null."""
    cells = cells.str.strip_chars().str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    cells = cells.str.replace(r"^\x{2212}([\d.,])", "-${1}")  # the typographic minus
    return cells.set(cells.is_in(["", *marks]), None)


def _is_mostly_numbers(cells: pl.Series) -> bool:
    """True also with a stray word, so that the error raised later quotes that word and not `1,5`."""
    numbers = cells.str.contains("|".join(_SPELLINGS.values()))
    return 2 * numbers.sum() >= cells.count() > 0


def _marks_shown(cells: pl.Series) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    point, comma = (cells.str.contains(spelling) for spelling in _SPELLINGS.values())
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _choose_mark(name: str, cells: pl.Series, shown: set[str], semicolons: bool) -> str:
    if len(shown) == 1:
        return next(iter(shown))
    doubtful = cells.filter(cells.str.contains(_TWO_READINGS))
    if not semicolons and "," not in shown:
        doubtful = doubtful.filter(doubtful.str.contains(",", literal=True))
    if len(doubtful):
        raise FileError(
            f"{doubtful.min()!r} in column {name!r} could have a decimal mark or a thousands mark. "
            "Set `decimal` to '.' or ',', whichever the file uses for fractions."
        )
    return "," if "," in _marks_shown(cells) else "."


def _with_point(cells: pl.Series, mark: str) -> pl.Series:
    """Respell numbers with a decimal point and no thousands marks. Other cells stay as they are."""
    plain = cells.str.replace_all(rf"[{'.' if mark == ',' else ','}'\s]", "").str.replace(
        ",", ".", literal=True
    )
    return plain.zip_with(cells.str.contains(_SPELLINGS[mark]), cells)


def _typed(column: pl.Expr, distinct: pl.Series) -> pl.Expr:
    if distinct.is_empty():
        return column.cast(pl.Float64)
    dtype = spelled_type([survey(distinct)])
    return column if dtype.is_numeric() and _are_labels(distinct, dtype) else convert(column, dtype)


def _are_labels(distinct: pl.Series, dtype: pl.DataType) -> bool:
    """Whether reading the cells as numbers would merge some, or change what they say."""
    spellings = distinct.str.replace(r"^-(0\.0+)$", "${1}").n_unique()  # rounding leaves -0.0 behind
    return distinct.cast(dtype).n_unique() < spellings or distinct.str.contains(_LABELS[dtype]).any()


def whole_as_integers(column: pl.Series) -> pl.Series:
    """Excel, SPSS, SAS and R store most numbers as floats, which would turn action 1 into 1.0."""
    if not column.dtype.is_float():
        return column
    column = column.fill_nan(None)
    return column.cast(pl.Int64) if ((column == column.round()) & (column.abs() < 2**53)).all() else column
