"""How earlier values are named: `lab[-1]` is the previous step's, and `lab[-3:]` the last three."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import DataError
from ..tables.labels import find_names
from .limits import MAX_LAG

_BRACKETS = re.compile(r"(.*\S)\s*\[([-+:\d\s]{1,20})\]\s*")


class Lag(NamedTuple):
    source: str
    steps: int
    """How far back; 0 for the column itself."""

    @property
    def name(self) -> str:
        return f"{self.source}[-{self.steps}]" if self.steps else self.source


def read_lags(name: str, columns: Sequence[str] = ()) -> list[Lag]:
    """What a name stands for, the latest first. One of `columns` stands for itself, whatever its name."""
    match = name.rstrip().endswith("]") and _BRACKETS.fullmatch(name)
    if not match or find_names(name, columns):
        return [Lag(name, 0)]
    source, index = match[1], re.fullmatch(r"-(\d+)(:?)", "".join(match[2].split()))
    if not index or not 1 <= int(index[1]) <= MAX_LAG:
        raise DataError(
            f"{name!r} is neither a column nor an earlier value of one. Write '{source}[-1]' for the "
            f"previous step, or '{source}[-3:]' for the last three, up to {MAX_LAG} steps back."
        )
    furthest = int(index[1])
    return [Lag(source, steps) for steps in range(1 if index[2] else furthest, furthest + 1)]


def source_of(name: str, columns: Sequence[str] = ()) -> str:
    return read_lags(name, columns)[0].source
