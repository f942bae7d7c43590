"""From a source of rows to a validated log in parts."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import polars as pl

from ..core.shards import IN_MEMORY, Shards, apply, gather
from ..engines.disk import DiskEngine
from ..ingest.clusters import changed_cluster
from ..ingest.encoding import check_levels
from ..ingest.endings import check_horizon
from ..ingest.keys import require_complete
from ..ingest.reading import Part, Plan, Request
from ..schema.limits import MAX_LEVELS, require_count
from ..tables.table import Table
from ..tables.values import factorize
from .regrouping import Layout, regroup
from .sources import count_parts, header_of, open_source


def load(
    frame: Any,
    request: Request,
    build: Callable[..., Part],
    client: Any,
    part_rows: int | None,
    scratch: str | PathLike[str] | None,
) -> Shards[Part]:
    if part_rows is not None:
        part_rows = require_count(part_rows, "part_rows")
    header = header_of(frame)
    plan = request.resolve(header)
    source = open_source(frame, client, part_rows, scratch)
    _refuse_from_head(source.head, plan)

    chunks, size = source.chunks, part_rows or max(source.cells // _width(source.head, plan), 1)
    count = count_parts(source.rows, size, chunks.engine)
    if count > 1 and chunks.engine is IN_MEMORY:  # small as a table, but not once it is encoded
        chunks = Shards(chunks.handles, DiskEngine(scratch))
    # Short floats are widened once, and not on each pass over a part.
    types = {name: pl.Float64() if own == pl.Float32 else own for name, own in source.types.items()}
    layout = Layout(types, plan.keys, header.all_categories())
    episode, cluster = plan.outline.episode, plan.outline.cluster
    tables = regroup(chunks, layout, cluster or episode, "cluster" if cluster else "episode", count)
    del source, chunks  # on a cluster they hold a copy of the log
    if episode and cluster and cluster != episode:
        _require_whole_episodes(tables, layout, episode, cluster)
    return plan.read(tables, build)


def _refuse_from_head(head: Table, plan: Plan) -> None:
    """Spare the user a pass over a log whose first rows are past a limit already."""
    episode, action = plan.outline.episode, plan.outline.action
    if plan.request.horizon is not None:
        return
    if episode and plan.outline.step:
        longest = int(head[episode].drop_nulls().unique_counts().to_numpy().max(initial=1))
        check_horizon(longest, longest)
    if not plan.past.lead_in and set(plan.choices.values()) <= {"indicator"}:  # then every row counts
        check_levels(factorize(head[action])[0].drop_nulls(), head.height, is_action=True)


def _width(head: Table, plan: Plan) -> int:
    """About how many numbers a row becomes, with its earlier values, levels and policy probabilities."""
    lags, width = plan.past.lags, len(head.names) + len(plan.past.lags)
    coded = {*plan.roles["categorical"], plan.outline.action}
    for name in (*plan.features, plan.outline.action):
        column = head[lags[name].source if name in lags else name]
        if name in coded or column.dtype == pl.String or head.has_category_type(column.name):
            width += min(column.n_unique(), MAX_LEVELS)
    return width


def _require_whole_episodes(tables: Shards[Table], layout: Layout, episode: str, cluster: str) -> None:
    """Parts were made by cluster, so an id that is in two of them has two clusters."""
    require_complete(tables, episode, "episode")
    ids = apply(_distinct, tables, episode)
    by_id = regroup(ids, Layout({episode: layout.schema[episode]}), episode, "episode", len(ids.handles))
    for repeated in gather(_repeated, by_id, episode):
        if len(repeated):
            raise changed_cluster(cluster, f"{episode} = {repeated[0]}")


def _distinct(table: Table, name: str) -> pl.DataFrame:
    return table[name].unique().to_frame()


def _repeated(table: Table, name: str) -> pl.Series:
    return table[name].filter(table[name].is_duplicated()).sort().head(1)
