"""Counts that describe a log of any size before it is read as episodes."""

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..core.shards import gather, total
from ..ingest.episode_index import EpisodeIndex, count_lengths
from ..ingest.ordering import order_rows
from ..tables.table import Table
from ..tables.values import factorize, find_missing
from .regrouping import Chunk, Layout, regroup
from .sources import Source

MOST_VALUES = 1_000


class ColumnSummary(NamedTuple):
    values: pl.Series
    """The distinct ones in order, but words first, as one among numbers is the likeliest fault."""
    missing: int
    abridged: bool = False
    """Whether `values` has only the first `MOST_VALUES` and the last."""

    def abridge(self) -> "ColumnSummary":
        if len(self.values) <= MOST_VALUES:
            return self
        return self._replace(values=self.values.gather([*range(MOST_VALUES), -1]), abridged=True)

    def merge(self, other: "ColumnSummary") -> "ColumnSummary":
        values = _in_order(pl.concat([self.values, other.values]))
        return ColumnSummary(values, self.missing + other.missing).abridge()


def summarise_columns(source: Source) -> dict[str, ColumnSummary]:
    several = len(source.chunks.handles) > 1
    found = gather(_summarise, source.chunks, Layout(source.types), several)
    return {name: reduce(ColumnSummary.merge, (part[name] for part in found)) for name in source.types}


def _summarise(chunk: Chunk, layout: Layout, abridge: bool) -> dict[str, ColumnSummary]:
    table, summaries = Table.of(layout.read(chunk)), {}
    for name in table.names:
        missing = find_missing(table[name])
        summary = ColumnSummary(_in_order(table[name].filter(~missing)), int(missing.sum()))
        summaries[name] = summary.abridge() if abridge else summary
    return summaries


def _in_order(values: pl.Series) -> pl.Series:
    values = values.unique().sort()
    if values.dtype != pl.String:
        return values
    numbers = values.cast(pl.Float64, strict=False).is_not_null()
    return pl.concat([values.filter(~numbers), values.filter(numbers)])


def count_episodes(
    source: Source, roles: Mapping[str, Any], action: str | None
) -> tuple[Counter[int], Counter[tuple[int, Any]]]:
    """The episodes of each length, and the rows of each step index and action."""
    episode, step = roles.get("episode"), roles.get("step")
    keys = [name for name in (episode, step) if name]
    names = [*keys, action] if action else keys or list(source.types)[:1]
    layout = Layout({name: source.types[name] for name in names}, keys)
    tables = regroup(source.chunks, layout, episode, "episode", len(source.chunks.handles))
    index = order_rows(tables, episode, step, roles.get("step_size", 1)).index
    return count_lengths(index), total(_count_actions, tables, index, action) if action else Counter()


def _count_actions(table: Table, index: EpisodeIndex, action: str) -> Counter[tuple[int, Any]]:
    labels, codes = factorize(table[action])
    _, bounds = index.by_step()
    counts: Counter[tuple[int, Any]] = Counter()
    for step, taken in enumerate(np.split(codes[index.rows()], bounds[1:-1])):
        for label, count in zip(labels, np.bincount(taken).tolist(), strict=False):
            counts[step, label] = count
    return counts
