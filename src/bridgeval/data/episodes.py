"""A validated log, laid out step by step."""

from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ..arrays import Bools, Floats, Ints
from ..errors import DataError
from . import encoding
from .endings import check_horizon, require_count, settle_endings
from .labels import Names, listing
from .missing import Missing, settle_missing
from .roles import resolve_roles
from .runs import factorize_complete, find_runs
from .schema import ROLES, Schema, require_finite
from .table import Table
from .values import as_numbers


@dataclass(frozen=True, eq=False)
class Step:
    """The rows of one step. The matrices are (rows, encoded columns), unscaled; all arrays are read-only."""

    state: Floats
    reward_proxy: Floats
    action_proxy: Floats
    action: Ints
    """Positions in `schema.actions`."""
    reward: Floats
    censored: Bools
    """Whether the episode was still going after this row although the log stops. False at the last step."""

    def __post_init__(self) -> None:
        for item in fields(self):
            getattr(self, item.name).setflags(write=False)

    def __len__(self) -> int:
        return len(self.reward)

    def take(self, rows: Ints | slice) -> "Step":
        return Step(*(getattr(self, item.name)[rows] for item in fields(self)))


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """A log of episodes, ordered by decreasing length and then by id.

    Row i is episode i at every step, so each step's rows are a prefix of the previous step's.
    """

    steps: tuple[Step, ...]
    schema: Schema
    ids: pl.Series
    """The episode ids; without an episode column, row numbers from 0."""
    clusters: Ints | None
    """Each episode's group, numbered from 0."""
    table: Table
    """The source's columns that `steps` does not hold, such as a policy's probabilities."""
    table_rows: tuple[Ints, ...]
    """For each step, the positions of its rows in `table`."""
    notes: tuple[str, ...] = field(default=())
    """What was done about missing values, in sentences."""

    def __post_init__(self) -> None:
        counts = [len(step) for step in self.steps]
        if not counts or counts[0] != len(self.ids) or counts != sorted(counts, reverse=True):
            raise DataError("Steps must start with one row per episode and never grow. Use from_frame.")

    @property
    def horizon(self) -> int:
        return len(self.steps)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        rows = sum(map(len, self.steps))
        actions = listing(self.schema.actions, 5)
        return f"<Episodes: {len(self):,} episodes, horizon {self.horizon}, {rows:,} rows, actions {actions}>"

    def rows(self, step: int) -> pl.DataFrame:
        """The rows of `steps[step]` in the user's own names and units."""
        schema, encoded = self.schema, self.steps[step]
        columns = {name: self.table[name].gather(self.table_rows[step]) for name in self.table.names}
        for role in ROLES:
            for name, (column, place) in schema.blocks[role].items():
                columns[name] = column.decode(getattr(encoded, role)[:, place])
        columns[schema.action] = pl.Series(schema.actions).gather(encoded.action)
        columns[schema.reward] = pl.Series(encoded.reward)
        return pl.DataFrame(columns)

    def first_steps(self, horizon: int) -> "Episodes":
        """The same episodes, up to step `horizon` only."""
        check_horizon(horizon, self.horizon)
        *earlier, last = self.steps[:horizon]
        steps = (*earlier, replace(last, censored=np.zeros(len(last), dtype=bool)))
        order = np.arange(len(self))
        order[: len(last)] = self.ids.head(len(last)).arg_sort()  # these now tie in length
        return replace(
            self,
            steps=tuple(step.take(order[: len(step)]) for step in steps),
            ids=self.ids.gather(order),
            clusters=None if self.clusters is None else self.clusters[order],
            table_rows=tuple(rows[order[: len(rows)]] for rows in self.table_rows[:horizon]),
        )

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        action: str,
        reward: str,
        episode: str | None = None,
        step: str | None = None,
        state: Names = (),
        reward_proxy: Names = (),
        action_proxy: Names = (),
        categorical: Names = (),
        cluster: str | None = None,
        short_episodes: str | None = None,
        horizon: int | None = None,
        missing: Missing = None,
        step_size: int = 1,
    ) -> "Episodes":
        """Read a pandas, polars or pyarrow table, or a dict of columns, with one row per episode and step.

        Args:
            action: The column of actions, whose labels may have any type.
            reward: The column of the rewards that followed them.
            episode: The column of episode ids. Leave out this and `step` for one decision per row.
            step: The column of numbers or dates that orders an episode's rows.
            state: Columns observed before the action, which a policy may read.
            reward_proxy: Measurements of the hidden state that neither drive the action nor are moved by it.
            action_proxy: Columns related to the hidden state, with no effect of their own on what follows.
            categorical: State or proxy columns whose numbers are category codes.
            cluster: The column that groups episodes which are not independent.
            short_episodes: Why some episodes are shorter: "ended", "censored", "ended if COLUMN",
                "censored if COLUMN", or a column that holds the words "ended" and "censored".
            horizon: Use each episode's first steps only.
            missing: "indicator", "censor" or "drop", or a dict of these by column.
            step_size: The distance between consecutive whole-number steps.
        """
        require_count(step_size, "step_size")
        table = Table.of(frame)
        if table.height == 0:
            raise DataError("The log has no rows. Check the file or the filter that produced it.")
        roles = resolve_roles(
            table,
            {"episode": episode, "step": step, "action": action, "reward": reward, "cluster": cluster}
            | {"state": state, "reward_proxy": reward_proxy, "action_proxy": action_proxy}
            | {"categorical": categorical},
        )
        (action,), (reward,) = roles["action"], roles["reward"]
        episode, step, cluster = (next(iter(roles[role]), None) for role in ("episode", "step", "cluster"))
        table.keys = roles["episode"] + roles["step"]
        features = [name for role in ROLES for name in roles[role]]

        runs, step_values = find_runs(table, episode, step, step_size)
        runs = settle_endings(table, runs, short_episodes, horizon)
        numeric, categories = encoding.read_features(table, features, roles["categorical"])
        rewards = as_numbers(table[reward], table.locate)
        checked = {**numeric, action: table[action], reward: pl.Series(rewards)}
        runs, flagged, notes = settle_missing(table, runs, checked, (action, reward), missing)
        ranking, bounds, rows = runs.by_step()
        ids, censored = runs.ids.gather(ranking), runs.censored[ranking]
        rewards = rewards[rows]
        del runs, checked  # free their row-sized arrays before the matrices are made
        require_finite(rewards, reward, lambda i: table.locate(rows[i]))

        actions, action_codes = encoding.learn_actions(table[action], rows)
        columns = {n: encoding.learn_numbers(s, rows, n in flagged, table.locate) for n, s in numeric.items()}
        codes = {}
        for name, series in categories.items():
            columns[name], codes[name] = encoding.learn_categories(series, rows)
        schema = Schema(
            action, reward, actions, roles["state"], roles["reward_proxy"], roles["action_proxy"],
            episode, step, cluster, tuple(columns[name] for name in features),
            None if step_values is None else tuple(step_values[: len(bounds) - 1].tolist()),
        )  # fmt: skip
        matrices = encoding.encode_log(table, schema, rows, numeric, codes)
        log = Step(
            matrices["state"], matrices["reward_proxy"], matrices["action_proxy"],
            action_codes, rewards, _censored_rows(censored, bounds),
        )  # fmt: skip
        spans = [slice(start, stop) for start, stop in pairwise(bounds)]
        table_rows = tuple(rows[span] for span in spans)
        return cls(
            steps=tuple(log.take(span) for span in spans),
            schema=schema,
            ids=ids,
            clusters=None if cluster is None else _cluster_codes(table, cluster, table_rows),
            table=table.without({*features, action, reward}),
            table_rows=table_rows,
            notes=tuple(notes),
        )


def _censored_rows(censored: Bools, bounds: Ints) -> Bools:
    flags = np.zeros(bounds[-1], dtype=bool)
    for step, (count, going_on) in enumerate(pairwise(np.diff(bounds))):
        flags[bounds[step] + going_on : bounds[step + 1]] = censored[going_on:count]
    return flags


def _cluster_codes(table: Table, cluster: str, table_rows: tuple[Ints, ...]) -> Ints:
    codes = factorize_complete(table, table[cluster], "cluster")[1]
    first = codes[table_rows[0]]
    for rows in table_rows[1:]:
        changed = codes[rows] != first[: len(rows)]
        if changed.any():
            raise DataError(
                f"The cluster column {cluster!r} changes within an episode, at "
                f"{table.locate(rows[changed.argmax()])}. Put each episode in one cluster; if episode ids "
                "restart in each cluster, make them unique."
            )
    groups, codes = np.unique(first, return_inverse=True)
    if len(groups) < 2:
        raise DataError(f"The cluster column {cluster!r} has one value. Standard errors need many clusters.")
    return codes
