"""The earlier values that a policy remembers, and their place in the state.

The recursion needs the policy to be a function of the current row. So what it remembers joins the state,
with the steps between, and stops being an action proxy.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..core.shards import gather
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..schema.lags import Lag
from ..schema.schema import ROLES, Column, Role, Schema
from ..tables.labels import Label, as_label, find_label, listing
from ..tables.table import Table


def lag_of(column: Column) -> Lag:
    return Lag(column.source or column.name, column.lag)


def find_origin(schema: Schema, source: str) -> tuple[Role | None, Column] | None:
    """The column in which a value first appears. The action and the reward have no role."""
    if source == schema.action:
        order = schema.action_order
        return None, Column(source, schema.actions, categories=order, ordered=order is not None)
    if source == schema.reward:
        return None, Column(source)
    found = [(r, c) for r in ROLES for c, _ in schema.blocks[r].values() if lag_of(c).source == source]
    return min(found, key=lambda pair: pair[1].lag, default=None)


def memory_column(schema: Schema, lag: Lag, labels: Iterable[Label] = (), fill: float = 0.0) -> Column:
    """How a remembered value is encoded. `labels` are those seen before the first step."""
    _, origin = _origin(schema, lag)
    if origin.levels is None:
        return replace(origin, name=lag.name, fill=fill, source=lag.source, lag=lag.steps)
    new = sorted({label for label in labels if find_label(label, origin.levels) is None}, key=str)
    levels = tuple(dict.fromkeys([*origin.levels, *new, None]))
    return replace(origin, name=lag.name, levels=levels, source=lag.source, lag=lag.steps)


def labels_before(episodes: Episodes, lag: Lag) -> set[Label]:
    before = episodes.before
    if before is None or _origin(episodes.schema, lag)[1].levels is None:
        return set()
    names = (name for steps in range(1, lag.steps + 1) if (name := Lag(lag.source, steps).name) in before)
    labels = (as_label(value) for name in names for value in before[name].drop_nulls().unique())
    return {label for label in labels if label == label}


def recall(episodes: Episodes, index: int, column: Column) -> Floats:
    """A remembered column's block for the rows of `episodes.steps[index]`."""
    lag, count = lag_of(column), len(episodes.steps[index])
    role, origin = _origin(episodes.schema, lag)
    earlier = index - (lag.steps - origin.lag)
    if earlier < 0:
        name, before = Lag(lag.source, lag.steps - index).name, episodes.before
        if before is not None and name in before:
            return column.encode(Table([(column.name, before[name].head(count))]), "state")
        values = np.full(count, np.nan if column.levels is None else column.levels.index(None))
    elif role is None:
        step = episodes.steps[earlier]
        values = (step.reward if origin.levels is None else step.action)[:count]
    else:
        _, place = episodes.schema.blocks[role][origin.name]
        block = getattr(episodes.steps[earlier], role)[:count, place]
        values = origin.numbers(block) if origin.levels is None else origin.codes(block)
    block = np.empty((count, len(column.encoded_names)), order="F")
    column.write(values, block, lambda row: episodes.table.locate(episodes.table_rows[index][row]))
    return block


def plan_memory(log: Log, lags: Collection[Lag]) -> tuple[Schema, str]:
    """The schema whose state holds `lags`, and a note that says so."""
    schema, known = log.schema, {column.name: column for column in log.schema.columns}
    between: set[Lag] = set()
    for lag in lags:
        nearest = _origin(schema, lag)[1].lag or 1
        between.update(Lag(lag.source, steps) for steps in range(nearest, lag.steps + 1))
    added = [lag for lag in sorted(between) if lag.name not in schema.state + schema.reward_proxy]
    names = tuple(lag.name for lag in added)
    moved = [name for name in schema.action_proxy if name in names]
    left = tuple(name for name in schema.action_proxy if name not in names)
    if moved and all(lag_of(known[name]).source == schema.action for name in left):
        raise PolicyError(
            f"The policy reads {listing(moved)}, which must then be state, and that leaves no action proxy "
            f"{'but the earlier actions' if left else 'at all'}. Add {listing(moved)} to the state, and name "
            "an action proxy that lies further back; observation does that by itself."
        )
    fresh = [lag for lag in added if lag.name not in known]
    for lag, parts in zip(fresh, zip(*gather(_survey, log.parts, fresh), strict=True), strict=True):
        labels, sums = zip(*parts, strict=True)
        # The mean moves with the column's unit and origin, and adds no outlier.
        known[lag.name] = memory_column(schema, lag, set().union(*labels), sum(sums) / len(log))
    note = f"The state was widened by what the policy remembers: {listing(names)}."
    wider = replace(
        schema,
        state=schema.state + names,
        action_proxy=left,
        columns=tuple(known.values()),
        remembered=schema.remembered + names,
    )
    return wider, note + (f" So the action proxies lose {listing(moved)}." if moved else "")


def widen(episodes: Episodes, schema: Schema) -> Episodes:
    """The same episodes, with the roles that `plan_memory` gave."""
    steps = []
    for index, step in enumerate(episodes.steps):
        held = {n: step.action_proxy[:, at] for n, (_, at) in episodes.schema.blocks["action_proxy"].items()}
        added = list(schema.blocks["state"].values())[len(episodes.schema.state) :]
        state = [held[c.name] if c.name in held else recall(episodes, index, c) for c, _ in added]
        left = [step.action_proxy[:, :0], *(held[name] for name in schema.action_proxy)]
        steps.append(
            replace(step, state=_side_by_side([step.state, *state]), action_proxy=_side_by_side(left))
        )
    return replace(episodes, steps=tuple(steps), schema=schema)


def _side_by_side(blocks: list[Floats]) -> Floats:
    return np.vstack([block.T for block in blocks]).T  # column-major, like the log's own


def _survey(episodes: Episodes, lags: Collection[Lag]) -> list[tuple[set[Label], float]]:
    """For each lag, the labels before the first step, and the sum of the first step's numbers."""
    schema, first, found = episodes.schema, episodes.steps[0], []
    for lag in lags:
        role, origin = _origin(schema, lag)
        values = first.reward
        if role is not None:
            _, place = schema.blocks[role][origin.name]
            values = getattr(first, role)[:, place.start]
        found.append((labels_before(episodes, lag), float(values.sum())))
    return found


def _origin(schema: Schema, lag: Lag) -> tuple[Role | None, Column]:
    origin = find_origin(schema, lag.source)
    assert origin is not None, "Rows refuses the past of a column with no role"
    return origin
