"""What a policy is shown of the log, why it is shown no more, and a record of what it looked at."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import PolicyError
from ..episodes.episodes import Episodes
from ..schema.lags import Lag, read_lags
from ..schema.schema import ROLES, Column, Schema
from ..tables.labels import as_names, find_names, listing, suggestion
from ..tables.table import Table
from ..tables.values import as_numbers
from .memory import find_origin, labels_before, lag_of, memory_column, recall

_NO_EFFECT = "an action proxy, which must have no effect on what follows"
_WHY_NOT = {
    "action_proxy": f"it is {_NO_EFFECT}",
    "action": "it is the logged action, which the policy replaces; the one before is {earlier!r}",
    "reward": "it is the reward, which is known only after the action; the one before is {earlier!r}",
    "episode": "it is the episode id, which says nothing about a new episode",
}


@dataclass
class Reads:
    """What a policy looked at, besides the state."""

    step: bool = False
    reward_proxy: bool = False
    stored: bool = False
    """Probability columns, which do not say what they were computed from."""
    memory: set[Lag] = field(default_factory=set)

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(**{name: value | getattr(other, name) for name, value in vars(self).items()})


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """The rows of one step, as far as a policy may read them."""

    schema: Schema
    _index: int  # of the step that the rows belong to
    _number: int  # of the step that the policy is told
    _table: Table
    _positions: Ints
    _reads: Reads
    _episodes: Episodes | None = None  # None for new rows, which are encoded only as far as they are read
    _subset: Ints | None = None  # which of the step's rows these are, if not all

    def __len__(self) -> int:
        return len(self._positions)

    def __contains__(self, name: str) -> bool:
        return name in self.schema.state or name in self.schema.reward_proxy

    @property
    def step_number(self) -> int:
        """The step's place within the episode, counting from 1."""
        self._reads.step = True
        return self._number

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the user named as state."""
        return tuple(name for name in self.schema.state if name not in self.schema.remembered)

    def to_polars(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        """The named columns, or the whole state, as a polars frame."""
        return pl.DataFrame(
            {n: self.series(n) for n in self.expand(self.columns if names is None else names)}
        )

    def expand(self, names: Sequence[str]) -> list[str]:
        """The names, with each range of earlier values spelled out."""
        return [lag.name for name in names for lag in read_lags(name, self._names())]

    def series(self, name: str) -> pl.Series:
        column, block = self.encoded(name)
        return column.decode(block)

    def take(self, subset: Ints) -> "Rows":
        within_step = subset if self._subset is None else self._subset[subset]
        return replace(self, _positions=self._positions[subset], _subset=within_step)

    def encoded(self, name: str) -> tuple[Column, Floats]:
        """A readable column and its block of numbers. Every read of the log passes through here."""
        column = self._find_readable(name)
        if column is None:
            return Column(name, whole=True), np.full((len(self), 1), self.read_step(name), dtype=np.float64)
        role = next((role for role in ROLES if column.name in self.schema.blocks[role]), None)
        if role == "reward_proxy":
            self._reads.reward_proxy = True
        elif role != "state":
            self._reads.memory.add(lag_of(column))
        if self._episodes is None:
            block = column.encode(self._table, "state")
        elif role is None:
            block = recall(self._episodes, self._index, column)
        else:
            _, place = self.schema.blocks[role][column.name]
            block = getattr(self._episodes.steps[self._index], role)[:, place]
        return column, block if self._subset is None else block[self._subset]

    def before_start(self, name: str) -> Bools | bool:
        """Where `name` is an earlier value that does not exist, as the episode had not begun."""
        column = self._find_readable(name)
        if column is None or column.lag <= self._index + self.schema.lead_in:
            return False
        return self.series(name).is_null().to_numpy()

    def stored_probabilities(self, name: str) -> Floats:
        """A column in which the user has stored the policy's probability of one action."""
        if self._find_readable(name):
            return as_numbers(self.series(name), self.locate)
        self._reads.stored = True
        return self._table.numbers(self._table.resolve(name, "policy probabilities"))[self._positions]

    def locate(self, row: int) -> str:
        return self._table.locate(self._positions[row])

    def _names(self) -> list[str]:
        schema = self.schema
        named = [*(column.name for column in schema.columns), schema.action, schema.reward]
        return list(dict.fromkeys([*named, *self._table.names]))

    def _find_readable(self, name: str) -> Column | None:
        """The column that `name` means, if it is no step and has a role. Refuses the closed ones."""
        schema = self.schema
        if name in schema.blocks["state"]:
            return schema.blocks["state"][name][0]
        name = self._spelling(name)
        known = {column.name: column for column in schema.columns}
        if name in schema.state or name in schema.reward_proxy:
            return known[name]
        if name in known and known[name].lag:
            return self._earlier(lag_of(known[name]), known)
        for role, why in _WHY_NOT.items():
            if name in as_names(getattr(schema, role)):
                raise self._refusal(f"may not read {name!r}: {why.format(earlier=Lag(name, 1).name)}.")
        # New rows bring their earlier values along; in the log, a column of that name is just a column.
        *_, (source, steps) = lags = read_lags(name, () if self._episodes is None else self._table.names)
        if len(lags) > 1:
            raise self._refusal(f"reads {name!r} where one column is expected. Name a single step.")
        return self._earlier(Lag(self._spelling(source), steps), known) if steps else None

    def _earlier(self, lag: Lag, known: dict[str, Column]) -> Column:
        if lag.name in self:
            return known[lag.name]
        role, origin = find_origin(self.schema, lag.source) or (None, None)
        if origin is None and lag.source not in self._names():
            raise self._unknown(lag.source)
        if origin is not None and role == "action_proxy" and not origin.lag:
            raise self._refusal(f"may not read {lag.name!r}: {lag.source!r} is {_NO_EFFECT}.")
        if origin is None or origin.lag > (1 if role == "action_proxy" else lag.steps):
            raise self._refusal(
                f"may not read {lag.name!r}: it is not part of the state. Add '{lag.source}[-{lag.steps}:]'."
            )
        labels = () if self._episodes is None else labels_before(self._episodes, lag)
        return known.get(lag.name) or memory_column(self.schema, lag, labels)

    def _spelling(self, name: str) -> str:
        found = find_names(name, self._names())
        if len(found) > 1:
            raise PolicyError(f"The policy reads {name!r}, which could be any of {listing(found)}. Pick one.")
        return found[0] if found else name

    def means_the_step(self, name: str) -> bool:
        """Whether `name` is one number for all these rows, rather than a column of the user's."""
        is_shared = self.schema.step_values is not None and find_names(name, as_names(self.schema.step))
        return bool(is_shared) or self._find_readable(name) is None

    def read_step(self, name: str) -> float:
        """The step, by any of its names. Refuses every other name."""
        if find_names(name, as_names(self.schema.step)):
            values = self.schema.step_values or ()
            if self.step_number <= len(values):
                return values[self._number - 1]
            if len(set(np.diff(values))) == 1:  # evenly spaced, so they can go on beyond the log
                return values[0] + (self._number - 1) * (values[1] - values[0])
            counter = "step" if find_names(name, ["step_number"]) else "step_number"
            raise self._refusal(
                f"may not read {name!r}: it holds dates, differs between episodes, or ends sooner. "
                f"Read {counter}, which counts from 1 in each episode, or add the time to the state."
            )
        if name in ("step", "step_number"):
            self._require_no_namesake(name)
            return self.step_number
        if find_names(name, self._table.names):
            raise self._refusal(
                f"may not read {name!r}: it is not part of the state. Add it, if it precedes the action."
            )
        raise self._unknown(name)

    def _require_no_namesake(self, name: str) -> None:
        """A column with no role must not be taken for the count of steps, unless the two agree."""
        if self._episodes is None:
            return
        for own in find_names(name, self._table.names):
            values = self._table[own].gather(self._positions).cast(pl.Float64, strict=False)
            if values.ne_missing(self._index + 1).any():
                raise self._refusal(
                    f"reads {name!r}, which could be the count of steps from 1 or the log's column {own!r}. "
                    "To read the column, make it the step or add it to the state; otherwise rename it."
                )

    def _unknown(self, name: str) -> PolicyError:
        close = suggestion(name, [*self.columns, *self.schema.reward_proxy, self.schema.action])
        return self._refusal(f"reads {name!r}, but there is no such column.{close}")

    def _refusal(self, reason: str) -> PolicyError:
        return PolicyError(
            f"The policy {reason} A policy reads only the step, the state "
            f"({listing(self.columns) or 'which is empty'}), the reward proxy, and earlier values of these, "
            "of the action and of the reward."
        )
