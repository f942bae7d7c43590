"""Turning chunks of rows, as they lie in the input, into parts that each hold a range of one column's values.

Ranges and not hashes: then a log that is already in order has nothing to shuffle but the ends of its chunks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, TypeAlias

import numpy as np
import polars as pl

from ..core.arrays import Ints
from ..core.shards import Calls, Shards, gather
from ..ingest.keys import require_complete
from ..tables.categories import Categories
from ..tables.dtypes import Types, recast
from ..tables.table import Table

Piece: TypeAlias = tuple["Chunk", Ints]
"""Some rows, and their numbers in the whole log."""

_SAMPLES = 200


class Chunk(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, names: Sequence[str], /) -> pl.DataFrame: ...

    def slice(self, start: int, length: int, /) -> "Chunk": ...


@dataclass(frozen=True)
class Layout:
    """What all parts' tables have in common."""

    schema: Types
    keys: Sequence[str] = ()
    categories: Mapping[str, Categories] | None = None

    def read(self, chunk: Chunk, names: Sequence[str] = ()) -> pl.DataFrame:
        return pl.DataFrame(recast(own, self.schema[own.name]) for own in chunk[names or list(self.schema)])

    def table(self, frame: pl.DataFrame, row_numbers: Ints) -> Table:
        return Table(frame.to_dict().items(), self.keys, self.categories, row_numbers)


def regroup(chunks: Shards[Chunk], layout: Layout, key: str | None, role: str, count: int) -> Shards[Table]:
    """At most `count` tables, none empty, with equal values of `key` in the same one and rows in order."""
    heights = np.array(gather(len, chunks))
    offsets = chunks.beside((heights.cumsum() - heights).tolist()).where(heights)
    chunks, heights, engine = chunks.where(heights), heights[heights > 0], chunks.engine

    calls: Calls = [(*call, layout, key) for call in zip(chunks.handles, offsets.handles, strict=True)]
    keys: Shards[Table] = Shards(engine.spread(_read_keys, calls), engine)
    if key is not None:
        require_complete(keys, key, role)
    samples = gather(_sample, keys)
    starts = _choose_starts(samples, heights, count)

    ends = (_find_parts(starts, sample.gather([0, -1])) for sample in samples)
    reached = [range(first, last + 1) for first, last in ends]
    cuts = [starts[own.start : own.stop] for own in reached]
    calls = [(*call, layout) for call in zip(chunks.handles, keys.handles, cuts, strict=True)]
    arriving: list[list[object]] = [[layout] for _ in starts]
    for own, pieces in zip(reached, engine.split(_cut, list(map(len, reached)), calls), strict=True):
        for part, piece in zip(own, pieces, strict=True):
            arriving[part].append(piece)
    return Shards(engine.spread(_join, arriving), engine)


def _read_keys(chunk: Chunk, offset: int, layout: Layout, key: str | None) -> Table:
    numbers = np.arange(offset, offset + len(chunk))
    return layout.table(pl.DataFrame({"row": numbers}) if key is None else layout.read(chunk, [key]), numbers)


def _sample(keys: Table) -> pl.Series:
    """Evenly spaced values in order, from the least to the greatest."""
    return keys[keys.names[0]].sort().gather(np.linspace(0, keys.height - 1, _SAMPLES).round().astype(int))


def _choose_starts(samples: Sequence[pl.Series], heights: Ints, count: int) -> pl.Series:
    """Each part's least key, such that the parts have about as many rows."""
    pooled = pl.concat(samples)
    order = pooled.arg_sort().to_numpy()
    below = np.repeat(heights, _SAMPLES)[order].cumsum()
    chosen = np.searchsorted(below, np.linspace(0, below[-1], count, endpoint=False), side="right")
    return pooled.gather(order[chosen]).unique().sort()


def _find_parts(starts: pl.Series, keys: pl.Series) -> Ints:
    return starts.search_sorted(keys, side="right").to_numpy().astype(np.intp) - 1


def _cut(chunk: Chunk, keys: Table, starts: pl.Series, layout: Layout) -> list[Piece]:
    """Rows that are in order already are not even read yet."""
    parts, numbers = _find_parts(starts, keys[keys.names[0]]), keys.row_numbers()
    if (parts[1:] < parts[:-1]).any():
        order = np.argsort(parts, kind="stable")
        chunk, numbers = layout.read(chunk)[order], numbers[order]
    ends = np.bincount(parts, minlength=len(starts)).cumsum().tolist()
    return [(chunk.slice(start, stop - start), numbers[start:stop]) for start, stop in pairwise([0, *ends])]


def _join(layout: Layout, *pieces: Piece) -> Table:
    frame = pl.concat([layout.read(chunk) for chunk, _ in pieces], rechunk=True)
    return layout.table(frame, np.concatenate([numbers for _, numbers in pieces]))
