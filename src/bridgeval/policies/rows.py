"""What a policy is shown of the log, and why it is shown no more."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    step: int
    """The step's number within the episode, counting from 1."""
    _state: Floats | None  # None for new rows, which are encoded only as far as the policy reads them
    _table: Table
    _positions: Ints

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, names: str | Sequence[str]) -> NDArray[Any]:
        """One column as a vector, or a list of columns as a matrix."""
        if isinstance(names, str):
            return self.series(names).to_numpy()
        return self.to_polars(names).to_numpy()

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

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

    def encoded(self, name: str) -> tuple[Column, Floats]:
        """A readable column and its block of numbers. Every read of a policy passes through here."""
        schema = self.schema
        if own := self._find_readable(name):
            column, place = schema.blocks["state"][own]
            if self._state is not None:
                return column, self._state[:, place]
            return column, column.encode(self._table, "state")
        if schema.step is not None and find_names(name, [schema.step]):
            if schema.step_values is None:
                raise PolicyError(
                    f"The policy may not read {name!r}: it holds dates, or differs between episodes at the "
                    "same step. Read 'step_number', which counts from 1 in each episode, or add a numeric "
                    "column of times to the state."
                )
            return Column(name, whole=True), np.full((len(self), 1), schema.step_values[self.step - 1])
        if name in ("step", "step_number"):
            return Column(name, whole=True), np.full((len(self), 1), float(self.step))
        readable = f"A policy reads the step and the state ({listing(self.columns) or 'which is empty'})."
        if find_names(name, self._table.names):
            raise PolicyError(
                f"The policy may not read {name!r}: it is not part of the state. {readable} Add the column "
                "to the state if it is known before the action."
            )
        raise PolicyError(
            f"The policy reads {name!r}, but there is no such column.{suggestion(name, self.columns)} {readable}"
        )

    def stored_probabilities(self, name: str) -> Floats:
        """A column in which the user has stored the policy's probability of one action."""
        if self._find_readable(name):
            return as_numbers(self.series(name), self.locate)
        series = self._table[self._table.resolve(name, "policy probabilities")]
        return as_numbers(series.gather(self._positions), self.locate)

    def locate(self, row: int) -> str:
        return self._table.locate(self._positions[row])

    def _find_readable(self, name: str) -> str | None:
        """The state column that `name` means, if any. Refuses columns with a role that is closed."""
        roles = dict.fromkeys(self.columns, "state")
        for role in _WHY_NOT:
            roles |= dict.fromkeys(as_names(getattr(self.schema, role)), role)
        found = find_names(name, [*roles, *(other for other in self._table.names if other not in roles)])
        if len(found) > 1:
            raise PolicyError(f"The policy reads {name!r}, which could be any of {listing(found)}.")
        if not found or found[0] not in roles:
            return None
        if found[0] not in self.columns:
            raise PolicyError(
                f"The policy may not read {found[0]!r}: {_WHY_NOT[roles[found[0]]]}. A policy reads only "
                f"the step and the state ({listing(self.columns) or 'which is empty'})."
            )
        return found[0]
