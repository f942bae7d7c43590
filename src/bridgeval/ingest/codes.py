"""Numbers such as -999 that probably stand for a missing value."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import DataError
from ..core.shards import Shards, gather
from ..tables.table import Table
from ..tables.values import as_numbers
from .encoding import Values, read_column


def _signed(texts: Sequence[str]) -> frozenset[float]:
    return frozenset(sign * float(text) for text in texts for sign in (1, -1))


_NINES = _signed(["9" * digits + end for digits in range(1, 13) for end in ("", ".9", ".99", ".999")])
# Surveys tell "refused" and "not asked" from "unknown" by these. They must not hide the nines beside them.
_COMPANIONS = _signed(
    [stem * digits + end for digits in range(1, 8) for stem, end in ("98", "97", "88", "77")]
)
_POSSIBLE = _NINES | _COMPANIONS


class Extremes(NamedTuple):
    codes: Counter[float]
    """How often each possible code occurs. Left empty if ordinary values lie on both sides of them."""
    low: float
    high: float
    """The range of the other values."""


def find_extremes(numbers: Floats) -> Extremes:
    low, high = float(np.fmin.reduce(numbers, initial=inf)), float(np.fmax.reduce(numbers, initial=-inf))
    if low not in _POSSIBLE and high not in _POSSIBLE:
        return Extremes(Counter(), low, high)
    coded = np.isin(numbers, list(_POSSIBLE))
    codes, counts = np.unique(numbers[coded], return_counts=True)
    _, low, high = find_extremes(numbers[~coded])
    return Extremes(Counter(dict(zip(codes.tolist(), counts.tolist(), strict=True))), low, high)


def refuse_codes(
    tables: Shards[Table], converted: Shards[Values], rows: Shards[Ints], names: Sequence[str]
) -> None:
    """Among the named columns of numbers, in the rows that are used."""
    for name, parts in zip(
        names, zip(*gather(_survey, tables, converted, rows, names), strict=True), strict=True
    ):
        refuse_code(name, parts)


def _survey(table: Table, converted: Values, rows: Ints, names: Sequence[str]) -> list[Extremes]:
    used = rows if len(rows) < table.height else slice(None)
    return [
        find_extremes(as_numbers(read_column(table, converted, name), table.locate)[used]) for name in names
    ]


def refuse_code(name: str, parts: Sequence[Extremes], *, counted: bool = True) -> None:
    """Without `counted`, the parts hold a column's distinct labels, each of which stands for many rows."""
    counts = sum((part.codes for part in parts), Counter[float]())
    low, high = min(part.low for part in parts), max(part.high for part in parts)
    for code, count in sorted(counts.items(), key=lambda item: -abs(item[0])):
        if low <= high and _stands_out(code, count > 1 or not counted, low, high):
            rows = f" in {count:,} of its rows" if counted else ""
            raise DataError(
                f"Column {name!r} has {code:.15g}{rows}, far from its other values "
                f"({low:.4g} to {high:.4g}), so it may be a code for a missing value. If so, empty those "
                f"cells, or read the file with missing_marks set to '{name}={code:.15g}'. If it is real, "
                "name the column in as_is."
            )


def _stands_out(code: float, repeated: bool, low: float, high: float) -> bool:
    """The shorter a code, the more often it is a real value, and the further out it must lie."""
    size = abs(code)
    if code not in _NINES and size < 100:
        return False
    if code > -999 and (not repeated or low == high):  # one outlier, or one of a column's two values
        return False
    if code < 0 <= low and size >= 99:
        return True
    distance = max(low - code, code - high)
    ranges_away = 0.5 if size > 100 else 1 if size > 10 else 3
    return distance > ranges_away * (high - low)
