"""What a policy is shown of the log, and why it is shown no more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..data.labels import as_names, find_names, listing, suggestion
from ..data.schema import Column, Schema
from ..data.table import Table
from ..data.values import as_numbers
from ..errors import PolicyError

_WHY_NOT = {
    "reward_proxy": "it is a reward proxy, and the estimate holds only for policies that ignore the proxies",
    "action_proxy": "it is an action proxy, which must have no effect on what follows",
    "action": "it is the logged action, which the policy replaces",
    "reward": "it is the reward, which is known only after the action",
    "episode": "it is the episode id, which says nothing about a new episode",
}


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """The rows of one step as a policy sees them: `rows["bp"]` is a NumPy array in the user's units."""

    schema: Schema
    step_number: int
    """The step's place within the episode, counting from 1."""
    _table: Table
    _positions: Ints
    _state: Floats | None = None  # None for new rows, which are encoded only as far as the policy reads them
    _subset: Ints | None = None  # which of the step's rows these are, if not all

    def __len__(self) -> int:
        return len(self._positions)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, names: str | Sequence[str]) -> NDArray[Any]:
        """One column as a vector, or a list of columns as a matrix."""
        if isinstance(names, str):
            return self.series(names).to_numpy(writable=True)
        if not isinstance(names, list | tuple):
            raise PolicyError(
                f"A policy's rows are indexed by column name, such as rows['bp'], not {names!r}."
            )
        return self.to_polars(names).to_numpy(writable=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[self.columns], dtype=dtype)

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    @property
    def step(self) -> float:
        """The value of the log's own column named `step` if it has one, otherwise `step_number`."""
        return self._read_step("step")

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that a policy may read, besides the step."""
        return self.schema.state

    def to_polars(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        """The named columns, or the whole state, as a polars frame."""
        return pl.DataFrame({name: self.series(name) for name in (self.columns if names is None else names)})

    def series(self, name: str) -> pl.Series:
        column, block = self.encoded(name)
        return column.decode(block)

    def take(self, subset: Ints) -> "Rows":
        within_step = subset if self._subset is None else self._subset[subset]
        return replace(self, _positions=self._positions[subset], _subset=within_step)

    def encoded(self, name: str) -> tuple[Column, Floats]:
        """A readable column and its block of numbers. Every read of the state passes through here."""
        own = self._find_readable(name)
        if own is None:
            return Column(name, whole=True), np.full((len(self), 1), self._read_step(name), dtype=np.float64)
        column, place = self.schema.blocks["state"][own]
        block = column.encode(self._table, "state") if self._state is None else self._state[:, place]
        return column, block if self._subset is None else block[self._subset]

    def stored_probabilities(self, name: str) -> Floats:
        """A column in which the user has stored the policy's probability of one action."""
        if self._find_readable(name):
            return as_numbers(self.series(name), self.locate)
        return self._table.numbers(self._table.resolve(name, "policy probabilities"))[self._positions]

    def locate(self, row: int) -> str:
        return self._table.locate(self._positions[row])

    def _find_readable(self, name: str) -> str | None:
        """The state column that `name` means, if any. Refuses the columns that have another role."""
        if name in self.schema.blocks["state"]:
            return name
        closed = {
            other: why for role, why in _WHY_NOT.items() for other in as_names(getattr(self.schema, role))
        }
        found = find_names(name, list(dict.fromkeys([*self.columns, *closed, *self._table.names])))
        if len(found) > 1:
            raise PolicyError(f"The policy reads {name!r}, which could be any of {listing(found)}. Pick one.")
        if found and found[0] in closed:
            raise self._refusal(f"may not read {found[0]!r}: {closed[found[0]]}.")
        return found[0] if found and found[0] in self.columns else None

    def _read_step(self, name: str) -> float:
        """The step, by any of its names. Refuses every other name."""
        values = self.schema.step_values
        if find_names(name, as_names(self.schema.step)):
            if values is None or self.step_number > len(values):
                raise self._refusal(
                    f"may not read {name!r}: it holds dates, differs between episodes, or ends sooner. "
                    "Read step_number, which counts from 1 in each episode, or add the time to the state."
                )
            return values[self.step_number - 1]
        if name in ("step", "step_number"):
            return self.step_number
        if find_names(name, self._table.names):
            raise self._refusal(
                f"may not read {name!r}: it is not part of the state. Add it, if it precedes the action."
            )
        raise self._refusal(f"reads {name!r}, but there is no such column.{suggestion(name, self.columns)}")

    def _refusal(self, reason: str) -> PolicyError:
        state = listing(self.columns) or "which is empty"
        return PolicyError(f"The policy {reason} A policy reads only the step and the state ({state}).")
