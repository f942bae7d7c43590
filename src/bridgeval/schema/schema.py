"""The roles of a log's columns, and how each column turns into numbers and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from ..core.arrays import Floats, Ints
from ..core.errors import DataError
from ..tables.labels import Label, find_label, listing
from ..tables.table import Table
from ..tables.text import Locate
from ..tables.values import as_numbers, factorize

Role: TypeAlias = Literal["state", "reward_proxy", "action_proxy"]
ROLES: tuple[Role, ...] = ("state", "reward_proxy", "action_proxy")


@dataclass(frozen=True)
class Column:
    """A state or proxy column: one number, a number and its missing flag, or one flag per level."""

    name: str
    levels: tuple[Label | None, ...] | None = None
    """The categories, with None for a missing one. None for a numeric column."""
    fill: float | None = None
    """What stands in for a missing number, beside its flag. None if numbers may not be missing."""
    whole: bool = False
    """Whether the log held the column as integers."""
    source: str | None = None
    """For an earlier value, the column that it was taken from."""
    lag: int = 0
    """And from how many steps back."""
    categories: tuple[Label, ...] | None = None
    """If the log's column had a category type, all its categories in their own order, even unused ones."""
    ordered: bool = False
    """Whether `categories` rise from the least to the greatest."""
    single: bool = field(default=False, compare=False)
    """Whether the log held it in single precision, as a model that was fitted on the log must see it."""

    @property
    def encoded_names(self) -> tuple[str, ...]:
        if self.levels is not None:
            return tuple(f"{self.name}={'(missing)' if v is None else v}" for v in self.levels)
        return (self.name,) if self.fill is None else (self.name, f"{self.name} is missing")

    def encode(self, table: Table, role: Role) -> Floats:
        """This column's block for new rows."""
        block = np.empty((table.height, len(self.encoded_names)), order="F")
        self.write(self._read(table[table.resolve(self.name, role)], table.locate), block, table.locate)
        return block

    def _read(self, series: pl.Series, locate: Locate) -> Floats | Ints:
        if self.levels is None:
            return as_numbers(series, locate)
        distinct, codes = factorize(series)
        known = [find_label(value, self.levels) for value in distinct]
        if None in known:
            row = int(np.argmax(codes == known.index(None)))
            raise DataError(
                f"Column {self.name!r} has {series[row]!r} at {locate(row)}, which the log never had. "
                f"Use one of {listing(self.levels)}."
            )
        return np.array(known, dtype=np.intp)[codes]

    def write(self, values: Floats | Ints, block: Floats, locate: Locate) -> None:
        """Fill this column's block of an encoded matrix from numbers or level positions."""
        if self.levels is not None:
            for code in range(len(self.levels)):
                block[:, code] = values == code
            return
        block[:, 0] = values
        if self.fill is not None:
            block[:, 1] = missing = np.isnan(values)
            block[missing, 0] = self.fill
        require_finite(block[:, 0], self.name, locate)

    def codes(self, block: Floats) -> Ints:
        """Each row's position among the levels, from a categorical column's block."""
        return (block @ np.arange(block.shape[1], dtype=np.float64)).astype(np.intp)

    def numbers(self, block: Floats) -> Floats:
        """A numeric column's values, NaN where missing, from its block."""
        return block[:, 0] if self.fill is None else np.where(block[:, 1], np.nan, block[:, 0])

    def decode(self, block: Floats) -> pl.Series:
        """The user's own values, from this column's block."""
        if self.levels is not None:
            return pl.Series(self.name, self.levels).gather(self.codes(block))
        values = self.numbers(block)
        if self.whole and _is_whole(values):  # new rows may hold fractions where the log held none
            return pl.Series(self.name, values.astype(np.int64))
        return pl.Series(self.name, values, nan_to_null=self.fill is not None)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON. The keys belong to the format of saved results."""
        return {
            "name": self.name,
            "levels": None if self.levels is None else list(self.levels),
            "fill": self.fill,
            "whole": self.whole,
            "source": self.source,
            "lag": self.lag,
            "categories": None if self.categories is None else list(self.categories),
            "ordered": self.ordered,
            "single": self.single,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Column":
        categories = saved.get("categories")  # format 1 has none
        return cls(
            name=saved["name"],
            levels=None if saved["levels"] is None else tuple(saved["levels"]),
            fill=saved["fill"],
            whole=saved["whole"],
            source=saved["source"],
            lag=saved["lag"],
            categories=None if categories is None else tuple(categories),
            ordered=saved.get("ordered", False),
            single=saved.get("single", False),
        )


def _is_whole(values: Floats) -> bool:
    return bool(np.all((values == np.rint(values)) & (np.abs(values) < 2**53)))


def require_finite(values: Floats, name: str, locate: Locate) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row = int(np.argmin(finite))
        found = "is missing" if np.isnan(values[row]) else f"is {values[row]}"
        raise DataError(f"Column {name!r} {found} at {locate(row)}. Give it a finite number.")


@dataclass(frozen=True)
class Schema:
    """Which column plays which role, in the log's own spelling, and the labels of the actions."""

    action: str
    reward: str
    actions: tuple[Label, ...]
    """The action labels, sorted; an action's code is its position here."""
    state: tuple[str, ...] = ()
    reward_proxy: tuple[str, ...] = ()
    action_proxy: tuple[str, ...] = ()
    episode: str | None = None
    step: str | None = None
    cluster: str | None = None
    columns: tuple[Column, ...] = ()
    """The encoding of each state and proxy column."""
    step_values: tuple[float, ...] | None = None
    """The step column's number at each step, if all episodes agree on it."""
    lead_in: int = 0
    """How many steps of each episode come before the first one held, and only supplied earlier values."""
    remembered: tuple[str, ...] = ()
    """The state columns that were added because a policy remembers them."""
    reward_is: str = "per step"
    """Or "final", for one outcome that is paid at each episode's last step."""
    action_order: tuple[Label, ...] | None = None
    """The action column's categories from the least to the greatest, if its type orders them."""

    @cached_property
    def blocks(self) -> dict[Role, dict[str, tuple[Column, slice]]]:
        """For each role, its columns by name, each with its place in the role's encoded matrix."""
        by_name = {column.name: column for column in self.columns}
        blocks: dict[Role, dict[str, tuple[Column, slice]]] = {}
        for role in ROLES:
            blocks[role], start = {}, 0
            for name in getattr(self, role):
                stop = start + len(by_name[name].encoded_names)
                blocks[role][name], start = (by_name[name], slice(start, stop)), stop
        return blocks

    def encoded_names(self, role: Role) -> tuple[str, ...]:
        """The names of the columns of a role's encoded matrix, such as `bp` and `ward=icu`."""
        return tuple(name for column, _ in self.blocks[role].values() for name in column.encoded_names)

    def encode(self, frame: Any, role: Role) -> Floats:
        """New rows, from a frame or a dict of columns, encoded as the log's rows of that role were."""
        table = Table.of(frame)
        blocks = [column.encode(table, role) for column, _ in self.blocks[role].values()]
        return np.hstack([np.empty((table.height, 0)), *blocks])

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON. The keys belong to the format of saved results."""
        return {
            "action": self.action,
            "reward": self.reward,
            "actions": list(self.actions),
            "state": list(self.state),
            "reward_proxy": list(self.reward_proxy),
            "action_proxy": list(self.action_proxy),
            "episode": self.episode,
            "step": self.step,
            "cluster": self.cluster,
            "columns": [column.to_dict() for column in self.columns],
            "step_values": None if self.step_values is None else list(self.step_values),
            "lead_in": self.lead_in,
            "remembered": list(self.remembered),
            "reward_is": self.reward_is,
            "action_order": None if self.action_order is None else list(self.action_order),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Schema":
        return cls(
            action=saved["action"],
            reward=saved["reward"],
            actions=tuple(saved["actions"]),
            state=tuple(saved["state"]),
            reward_proxy=tuple(saved["reward_proxy"]),
            action_proxy=tuple(saved["action_proxy"]),
            episode=saved["episode"],
            step=saved["step"],
            cluster=saved["cluster"],
            columns=tuple(map(Column.from_dict, saved["columns"])),
            step_values=None if saved["step_values"] is None else tuple(saved["step_values"]),
            lead_in=saved["lead_in"],
            remembered=tuple(saved["remembered"]),
            reward_is=saved.get("reward_is", "per step"),  # format 1 has none
            action_order=tuple(saved.get("action_order") or ()) or None,
        )
