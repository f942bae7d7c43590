"""Earlier values as columns, and what stands in for them where an episode has no past yet."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from ..core.arrays import Ints
from ..core.errors import DataError, SettingsError
from ..core.shards import Shards, gather, split
from ..schema.lags import Lag
from ..schema.limits import MAX_ENCODED_COLUMNS, MAX_LAG, require_count
from ..schema.schema import ROLES
from ..tables.dtypes import CommonTypes, Types, recast
from ..tables.labels import listing
from ..tables.table import Table
from .episode_index import EpisodeIndex
from .roles import Roles, resolve_lags

Baseline: TypeAlias = Mapping[str, str] | None


@dataclass(frozen=True)
class Past:
    lags: Mapping[str, Lag]
    baselines: Mapping[str, list[str]]
    """For a column, those that hold its values one, two, ... steps before an episode's first row."""
    lead_in: int
    """How many of each episode's first steps only supply earlier values."""

    def depth(self, source: str) -> int:
        """How far back a column is known at the first step that the value covers."""
        return self.lead_in + len(self.baselines.get(source, ()))

    @property
    def unknown_at_first(self) -> list[str]:
        """The earlier values that reach back further than is known at the first step."""
        return [name for name, lag in self.lags.items() if lag.steps > self.depth(lag.source)]

    def logged_steps(self, longest: int, horizon: int | None) -> int | None:
        """The horizon, with the lead-in."""
        if self.lead_in and self.lead_in + (horizon or 1) > longest:
            raise DataError(
                f"The longest episode has {longest} steps: too few for a lead-in of {self.lead_in}, which "
                f"supplies earlier values, and {horizon or 1} to evaluate. Lower the horizon, look back less "
                "far, or set baseline to columns that stand in before the first step."
            )
        return horizon and horizon + self.lead_in

    def add_columns(
        self, tables: Shards[Table], index: Shards[EpisodeIndex]
    ) -> tuple[Shards[Table], Shards[Mapping[str, Ints]]]:
        """The tables with the earlier values, and the rows where each is from before what is known."""
        if not self.lags:
            return tables, tables.beside({} for _ in tables.handles)
        # Beside a baseline of another type, a column's type depends on which of them has values.
        types = CommonTypes.of(gather(self._types, tables)).types
        wider, absent = split(self._add_columns, 2, tables, index, types)
        return wider, absent

    def _types(self, table: Table) -> Types:
        return {lag.source: self._values(table, lag.source).dtype for lag in self.lags.values()}

    def _add_columns(self, table: Table, index: EpisodeIndex, types: Types) -> tuple[Table, dict[str, Ints]]:
        starts = np.repeat(index.starts, np.diff(index.starts, append=len(index.order)))
        elapsed = np.arange(len(starts)) - starts
        columns, absent = {}, {}
        for name, lag in self.lags.items():
            cells = np.empty_like(index.order)
            cells[index.order] = self._cells(index, lag, starts, elapsed)
            columns[name] = recast(self._values(table, lag.source), types[lag.source]).gather(cells)
            if (beyond := lag.steps - self.depth(lag.source)) > 0:
                absent[name] = index.order[elapsed < self.lead_in + beyond]
        return table.with_columns(columns), absent

    def skip_lead_in(self, index: EpisodeIndex) -> EpisodeIndex:
        starts = index.starts + np.minimum(self.lead_in, index.lengths)
        return replace(index, starts=starts, lengths=np.maximum(index.lengths - self.lead_in, 0))

    def notes(self, lengths: Counter[int]) -> list[str]:
        """Which steps the value covers, for a log with these lengths of episodes."""
        if not self.lead_in:
            stand_ins = listing(name for names in self.baselines.values() for name in names)
            return [f"The value covers every step: {stand_ins} stood in for the past."] if stand_ins else []
        first = "first step is" if self.lead_in == 1 else f"first {self.lead_in} steps are"
        notes = [
            f"The value covers each episode from its step {self.lead_in + 1} on. The {first} a lead-in, "
            "which supplies earlier values: its actions are the logged ones, and its rewards are not counted."
        ]
        if lost := sum(count for length, count in lengths.items() if length <= self.lead_in):
            notes.append(
                f"Of {lengths.total():,} episodes, {lost:,} stop within the lead-in and were left out, so "
                "the value is that of the episodes which get past it."
            )
        return notes

    def before(self, table: Table, index: EpisodeIndex, ranking: Ints, roles: Roles) -> pl.DataFrame | None:
        """What a policy can remember at the first step. `index` start after the lead-in."""
        starts, columns = index.starts[ranking] - self.lead_in, {}
        for name in (name for role in (*ROLES, "action", "reward") for name in roles[role]):
            source = self.lags[name].source if name in self.lags else name
            for steps in range(1, min(self.depth(source), MAX_LAG) + 1):
                if (lag := Lag(source, steps)).name not in columns:
                    cells = self._cells(index, lag, starts, np.full(len(starts), self.lead_in))
                    columns[lag.name] = self._values(table, source).gather(cells)
        return pl.DataFrame(columns) if columns else None

    def _values(self, table: Table, source: str) -> pl.Series:
        """The column, then its baselines, then one missing value."""
        return table.stacked([source, *self.baselines.get(source, ())]).extend_constant(None, 1)

    def _cells(self, index: EpisodeIndex, lag: Lag, starts: Ints, elapsed: Ints) -> Ints:
        """Where in `_values` the lag is, for rows `elapsed` steps into the episodes at `starts`."""
        height, known = len(index.order), len(self.baselines.get(lag.source, ()))
        row = index.order[starts + np.maximum(elapsed - lag.steps, 0)]  # at the earliest, the first one
        baseline = np.maximum(lag.steps - elapsed, 0)  # 0 for the column itself
        missing_cell = (known + 1) * height
        return np.asarray(np.minimum(baseline * height + row, missing_cell))


def plan_past(
    table: Table, roles: Roles, lags: Mapping[str, Lag], baseline: Baseline, lead_in: int | None
) -> Past:
    """Decide how many steps the lead-in takes."""
    if len(lags) > MAX_ENCODED_COLUMNS:
        raise DataError(
            f"The roles name {len(lags):,} earlier values; the limit is {MAX_ENCODED_COLUMNS:,} columns. "
            "Look back less far."
        )
    past = Past(lags, _resolve_baselines(table, roles, baseline), 0)
    needs = {name: lag.steps - past.depth(lag.source) for name, lag in lags.items()}
    if past.baselines:  # at a baseline, no action has been taken yet
        needs = {name: need for name, need in needs.items() if lags[name].source not in roles["action"]}
    if lead_in is None:
        return replace(past, lead_in=max([0, *needs.values()]))
    lead_in = require_count(lead_in, "lead_in", least=0)
    for name, need in needs.items():
        if need > lead_in and name not in roles["state"]:
            raise DataError(
                f"With a lead-in of {lead_in}, the proxy {name!r} has no value at the first step. Set "
                f"lead_in to {need}, or set baseline to a column that stands in for it."
            )
    return replace(past, lead_in=lead_in)


def _resolve_baselines(table: Table, roles: Roles, baseline: Baseline) -> dict[str, list[str]]:
    if baseline is None:
        return {}
    if not isinstance(baseline, Mapping):
        raise SettingsError("baseline takes a dict from a column to its stand-in, like {'lab': 'lab_0'}.")
    taken = {name: role for role in ("action", "reward", *ROLES) for name in roles[role]}
    given: dict[Lag, str] = {}
    for key, stand_in in baseline.items():
        (source, steps), *others = resolve_lags(table, str(key), "baseline")
        lag, name = Lag(source, steps or 1), table.resolve(stand_in, "baseline")
        if others or lag in given:
            raise DataError(f"baseline needs one column for each earlier step of {source!r}. Give one each.")
        if source not in taken and not any(n.startswith(f"{source}[-") for n in taken):
            raise DataError(f"baseline names {source!r}, which has no role. Give it one, or leave it out.")
        if name in taken or name == source:
            raise DataError(
                f"Column {name!r} cannot stand in for {lag.name!r}, as it would have two roles at the first "
                "step. Name a column measured before that step, or leave baseline out to use a lead-in."
            )
        given[lag], taken[name] = name, "baseline"
    baselines: dict[str, list[str]] = {}
    for (source, steps), name in sorted(given.items()):
        names = baselines.setdefault(source, [])
        if steps != len(names) + 1:
            raise DataError(f"baseline skips {Lag(source, len(names) + 1).name!r}. Name a column for it too.")
        names.append(name)
    return baselines
