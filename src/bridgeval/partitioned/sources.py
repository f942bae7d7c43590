"""Where a partitioned log's rows come from: Parquet files, a Dask DataFrame, or a table in memory."""

from dataclasses import dataclass
from itertools import compress, pairwise
from math import ceil
from os import PathLike
from typing import Any

import polars as pl

from ..core.errors import SettingsError
from ..core.shards import IN_MEMORY, Engine, Shards, apply, gather
from ..engines.connecting import dask_engine
from ..engines.disk import DiskEngine
from ..files.parquet import Parquet
from ..ingest.reading import require_rows
from ..tables.dtypes import CommonTypes, Types
from ..tables.table import Table, is_dask
from .regrouping import Chunk

# The numbers in one part. A cluster's parts are larger, as its scheduler spends time on each.
CELLS, CLUSTER_CELLS = 12_000_000, 32_000_000
_HEAD_ROWS = 20_000


@dataclass(frozen=True)
class Source:
    """Chunks of rows in the input's own order."""

    chunks: Shards[Chunk]
    types: Types
    rows: int
    head: Table
    """The first rows."""
    cells: int
    """How many numbers a part should hold."""


def header_of(frame: Any) -> Table:
    """The columns' names and types, which cost nothing to read."""
    if isinstance(frame, Parquet):
        return Table.of(pl.DataFrame(schema=frame.schema))
    if is_dask(frame):
        from dask.dataframe.dispatch import make_meta

        return Table.of(make_meta(frame))  # type: ignore[no-untyped-call]
    return Table.of(frame)


def open_source(
    frame: Any, client: Any, part_rows: int | None, scratch: str | PathLike[str] | None
) -> Source:
    if is_dask(frame):
        return _from_dask(frame, client)
    whole = frame if isinstance(frame, Parquet) else Table.of(frame).to_polars()
    require_rows(len(whole))
    cells = CELLS if client is None else CLUSTER_CELLS
    size = part_rows or max(cells // len(whole.schema), 1)
    if client is None:
        engine: Engine = IN_MEMORY if len(whole) <= size else DiskEngine(scratch)
    else:
        engine = dask_engine(client)
    count = count_parts(len(whole), size, engine)
    ends = [len(whole) * index // count for index in range(count + 1)]
    chunks = [whole.slice(start, stop - start) for start, stop in pairwise(ends)]
    return Source(Shards(chunks, engine), whole.schema, len(whole), _head(whole), cells)


def count_parts(rows: int, size: int, engine: Engine) -> int:
    """Enough parts of at most `size` rows to give each of the engine's slots equally many."""
    slots = max(engine.slots(), 1)
    return slots * ceil(rows / size / slots)


def _from_dask(frame: Any, client: Any) -> Source:
    if client is None:
        raise SettingsError(
            "A Dask DataFrame needs a cluster: pass client=distributed.Client(...). Without one, write it to "
            "Parquet and use Episodes.from_parquet."
        )
    engine = dask_engine(client)
    partitions = [[partition] for partition in engine.partitions(frame)]
    chunks: Shards[pl.DataFrame] = Shards(engine.spread(_to_polars, partitions), engine)
    heights, types = zip(*gather(_describe, chunks), strict=True)
    require_rows(sum(heights))
    chunks, common = chunks.where(heights), CommonTypes.of(compress(types, heights))
    if common.mixed:
        chunks = apply(_convert, chunks, common)
    (head,) = gather(_head, Shards(chunks.handles[:1], engine))
    return Source(chunks, common.types, sum(heights), head, CLUSTER_CELLS)


def _convert(chunk: pl.DataFrame, common: CommonTypes) -> pl.DataFrame:
    return pl.DataFrame(map(common.convert, chunk))


def _to_polars(partition: Any) -> pl.DataFrame:
    return Table.of(partition).to_polars()


def _describe(chunk: pl.DataFrame) -> tuple[int, Types]:
    return len(chunk), dict(chunk.schema)


def _head(chunk: Parquet | pl.DataFrame) -> Table:
    return Table.of(chunk.slice(0, _HEAD_ROWS)[list(chunk.schema)])
