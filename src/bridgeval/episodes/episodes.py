"""A validated log, laid out step by step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ..core.arrays import Ints
from ..core.errors import DataError
from ..core.shards import Shards, fetch
from ..files.marks import Marks
from ..files.parquet import Parquet
from ..ingest import adapters, wide
from ..ingest.arrays import ColumnNames, from_padded
from ..ingest.endings import check_horizon, check_outcome_reached
from ..ingest.missing import Missing
from ..ingest.past import Baseline
from ..ingest.reading import Request, require_rows
from ..schema.schema import ROLES, Schema
from ..schema.step import Step
from ..tables.labels import Names, as_names, listing
from ..tables.table import Table, is_dask
from .partitioned import PartitionedEpisodes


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
    notes: tuple[str, ...] = ()
    """What was done about missing values and the first steps, in sentences."""
    before: pl.DataFrame | None = None
    """Each episode's values before its first step, from a lead-in or baselines, named like `bp[-1]`."""

    def __post_init__(self) -> None:
        counts = [len(step) for step in self.steps]
        if not counts or counts[0] != len(self.ids) or counts != sorted(counts, reverse=True):
            raise DataError("Steps must start with one row per episode and never grow. Use from_frame.")

    @property
    def horizon(self) -> int:
        return len(self.steps)

    @property
    def parts(self) -> Shards["Episodes"]:
        return Shards([self])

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

    def cluster_labels(self) -> pl.Series:
        """Each episode's cluster as the log spells it, which unlike `clusters` is the same in every part."""
        name = self.schema.cluster
        if name in self.table.names:
            return self.table[name].gather(self.table_rows[0])
        column, place = self.schema.blocks["state"][str(name)]
        return column.decode(self.steps[0].state[:, place])

    def first_steps(self, horizon: int) -> "Episodes":
        """The same episodes, up to step `horizon` only."""
        check_horizon(horizon, self.horizon)
        check_outcome_reached(self.schema, horizon, self.horizon)
        *earlier, last = self.steps[:horizon]
        steps = (*earlier, replace(last, censored=np.zeros(len(last), dtype=bool)))
        order = np.arange(len(self))
        order[: len(last)] = self.ids.head(len(last)).arg_sort()  # these now tie in length
        return replace(
            self,
            steps=tuple(step.take(order[: len(step)]) for step in steps),
            ids=self.ids.gather(order),
            clusters=None if self.clusters is None else self.clusters[order],
            before=None if self.before is None else self.before[order],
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
        observation: Names = (),
        baseline: Baseline = None,
        lead_in: int | None = None,
        categorical: Names = (),
        as_is: Names = (),
        reward_is: str | None = None,
        cluster: str | None = None,
        short_episodes: str | None = None,
        horizon: int | None = None,
        missing: Missing = None,
        step_size: int = 1,
        client: Any = None,
        part_rows: int | None = None,
        scratch: str | PathLike[str] | None = None,
    ) -> "Episodes | Any":
        """Read a pandas, polars or pyarrow table, or a dict of columns, with one row per episode and step.

        State and proxies may be earlier values: `lab[-1]` is the previous step's, `lab[-3:]` the last three.
        With a Dask DataFrame, a `client` or `part_rows`, the log comes back as `PartitionedEpisodes`.

        Args:
            action: The column of actions, whose labels may have any type.
            reward: The column of the rewards that followed them.
            episode: The column of episode ids. Leave out this and `step` for one decision per row.
            step: The column of numbers, dates or ordered categories that orders an episode's rows.
            state: Columns observed before the action, which a policy may read.
            reward_proxy: Measurements of the hidden state that neither drive the action nor are moved by it.
            action_proxy: Columns related to the hidden state, with no effect of their own on what follows.
            observation: Noisy readings of the hidden state, for a log with no proxies of its own. Each is a
                reward proxy, and its previous value and the previous action are action proxies.
            baseline: The columns that stand in for earlier values at the first step: `{"lab": "lab_0"}`.
            lead_in: How many first steps only supply earlier values. By default, as many as these need.
            categorical: State or proxy columns whose numbers are category codes.
            as_is: Columns whose values are real, though they look like a mark or code for a missing value,
                or like two spellings of one label.
            reward_is: "per step", as by default, or "final" for one outcome of each episode, which stands on
                its last row or is repeated on all.
            cluster: The column that groups episodes which are not independent.
            short_episodes: Why some episodes are shorter: "ended", "censored", "ended if COLUMN",
                "censored if COLUMN", or a column that holds the words "ended" and "censored".
            horizon: Use each episode's first steps only, not counting the lead-in.
            missing: "indicator", "censor" or "drop", or a dict of these by column.
            step_size: The distance between consecutive whole-number steps.
            client: A `distributed.Client`, whose workers will hold the log.
            part_rows: About how many rows to work on at a time. By default, it follows from the log's width.
            scratch: Where the parts are kept without a client.
        """
        roles = {"episode": episode, "step": step, "action": action, "reward": reward, "cluster": cluster}
        features = {"state": state, "reward_proxy": reward_proxy, "action_proxy": action_proxy}
        named = {**roles, **features, "observation": observation, "categorical": categorical, "as_is": as_is}
        names = {role: as_names(given) for role, given in named.items()}
        request = Request(names, baseline, lead_in, short_episodes, horizon, missing, step_size, reward_is)
        if client is not None or part_rows is not None or isinstance(frame, Parquet) or is_dask(frame):
            from ..partitioned.loading import load  # the engines are slow to import

            return PartitionedEpisodes.of(load(frame, request, cls, client, part_rows, scratch))
        table = Table.of(frame)
        require_rows(table.height)
        plan = request.resolve(table)
        table.keys = plan.keys
        return fetch(plan.read(Shards([table]), cls))[0]

    @classmethod
    def from_parquet(
        cls, path: str | PathLike[str], *, missing_marks: Marks = None, **options: Any
    ) -> "PartitionedEpisodes[Episodes]":
        """Read a Parquet file or folder of any size, a part at a time.

        `missing_marks` is as in `read_table`. The other options are `from_frame`'s.
        """
        return cast(
            "PartitionedEpisodes[Episodes]", cls.from_frame(Parquet.open(path, missing_marks), **options)
        )

    @classmethod
    def from_wide(
        cls, frame: Any, *, action: str, reward: str, pattern: str = wide.NAME_THEN_STEP, **options: Any
    ) -> "Episodes":
        """Read a table with one row per episode and columns such as `bp_1`, `bp_2`, named here as `bp`.

        A column with no step holds throughout the episode; a reward with none is paid at its last step.
        `pattern` is a regular expression with the groups `name` and `step`. Other options are `from_frame`'s.
        """
        return cls.from_frame(
            **wide.lengthen(frame, pattern, {"action": action, "reward": reward, **options})
        )

    @classmethod
    def from_arrays(
        cls,
        arrays: ArrayLike | Mapping[str, ArrayLike],
        *,
        columns: ColumnNames = None,
        lengths: ArrayLike | None = None,
        **options: Any,
    ) -> "Episodes":
        """Read one array shaped (episode, step, column), or a dict of arrays with up to these three axes.

        `columns` names the last axis, and `lengths` says where each episode's padding starts. Other options
        are `from_frame`'s; a role that names an array gets all its columns.
        """
        return cls.from_frame(**from_padded(arrays, columns, lengths, options))

    @classmethod
    def from_scope_rl(
        cls, dataset: Any, *, columns: ColumnNames = None, info: str | None = None, **options: Any
    ) -> "Episodes":
        """Read SCOPE-RL's `logged_dataset`.

        `columns` names the observation's dimensions. `info` says whether the `info_*` columns describe the
        "next" state or the "current" one. Other options are `from_frame`'s.
        """
        return cls.from_frame(**adapters.scope_rl(dataset, columns, info, options))

    @classmethod
    def from_d3rlpy(cls, dataset: Any, *, columns: ColumnNames = None, **options: Any) -> "Episodes":
        """Read a d3rlpy dataset or a list of its episodes. The options are as in `from_scope_rl`."""
        return cls.from_frame(**adapters.d3rlpy(dataset, columns, options))

    @classmethod
    def from_minari(
        cls, dataset: Any, *, columns: ColumnNames = None, info: str | None = None, **options: Any
    ) -> "Episodes":
        """Read a Minari dataset or a list of its episodes. The options are as in `from_scope_rl`."""
        return cls.from_frame(**adapters.minari(dataset, columns, info, options))
