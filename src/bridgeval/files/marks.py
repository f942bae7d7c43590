"""The words and codes that stand for a missing value in a file, in all columns or in one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from ..core.errors import SettingsError
from ..tables.labels import listing
from ..tables.marks import USUAL_MARKS
from ..tables.series import as_series
from .headers import names_column

Marks: TypeAlias = str | float | Sequence[str | float] | None


@dataclass(frozen=True)
class MissingMarks:
    given: Sequence[tuple[str, str]] | None
    """Each mark, after its column's name or nothing. None if the user gave no list."""

    @classmethod
    def of(cls, marks: Marks) -> "MissingMarks":
        if marks is None:
            return cls(None)
        if isinstance(marks, Mapping):
            raise SettingsError(
                "missing_marks is a list. For one column's mark, write it like 'reward=-999'."
            )
        listed = marks if isinstance(marks, Iterable) and not isinstance(marks, str) else [marks]
        pairs = (str(mark).rpartition("=") for mark in listed)
        return cls([(column.strip(), mark.strip()) for column, _, mark in pairs])

    @property
    def words(self) -> Sequence[str]:
        """Those for every column of a text file. The user's replace the usual ones, which codes do not."""
        words = [mark for column, mark in self.given or () if not column and _as_number(mark) is None]
        return words if words or self.given == [] else USUAL_MARKS

    def check_columns(self, names: Sequence[str]) -> None:
        for column, mark in self.given or ():
            if column and not any(names_column(column, name) for name in names):
                raise SettingsError(
                    f"missing_marks has '{column}={mark}', but there is no column {column!r}. Choose among "
                    f"{listing(names, 30)}."
                )

    def blank(self, column: pl.Series) -> pl.Series:
        """The column with null for each given mark. A code matches however it is spelled."""
        marks = [mark for name, mark in self.given or () if not name or names_column(name, column.name)]
        is_text = isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
        codes = [code for code in map(_as_number, marks) if code is not None]
        if not (marks if is_text else codes and column.dtype.is_numeric()):
            return column
        values = as_series(column).str.strip_chars() if is_text else as_series(column)
        marked = values.cast(pl.Float64, strict=False).is_in(codes).fill_null(False)
        if is_text:
            marked |= values.is_in(marks)
        return column.zip_with(~marked.fill_null(False), column.clear(1))


def _as_number(mark: str) -> float | None:
    return float(mark) if re.fullmatch(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?", mark) else None
