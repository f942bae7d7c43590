"""The `rows` that a user's function is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..core.errors import PolicyError
from ..tables.labels import as_names
from .rows import Rows


class View:
    """The rows of one step: `rows["bp"]` or `rows.bp` is a NumPy array in the user's units.

    It has as few attributes as it can, since each would hide a column of that name.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def __getitem__(self, names: str | Sequence[str]) -> NDArray[Any]:
        """One column as a vector; a list of columns, or a range like `bp[-3:]`, as a matrix."""
        if isinstance(names, str) and not names.endswith(":]"):
            return self._rows.series(names).to_numpy(writable=True)
        if not isinstance(names, str | list | tuple):
            raise PolicyError(
                f"A policy's rows are indexed by column name, such as rows['bp'], not {names!r}."
            )
        return self.to_polars(as_names(names)).to_numpy(writable=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[self._rows.columns], dtype=dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("step", "step_number") and self._rows.means_the_step(name):
            return self._rows.read_step(name)
        if name == "columns" and name not in self:
            return self._rows.columns
        return self[name]

    def to_polars(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        """The named columns, or the whole state, as a polars frame."""
        return self._rows.to_polars(names)
