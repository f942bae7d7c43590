"""One episode under two spellings of its id, such as `p7` and `P7`, or `7` and `7.0`."""

import polars as pl

from ..core.errors import DataError
from ..core.shards import Shards, gather, total
from ..tables.labels import listing
from ..tables.series import plain_whole_numbers
from ..tables.table import Table
from .episode_index import EpisodeIndex
from .steps import StepReader

# The search holds a number for each episode in one place.
_MOST_EPISODES = 5_000_000


def refuse_split_episodes(
    tables: Shards[Table], index: Shards[EpisodeIndex], episode: str, reader: StepReader
) -> None:
    """Ids that read the same are two episodes if their steps overlap. If not, they are probably one."""
    if not 0 < total(_count_text_ids, index) <= _MOST_EPISODES:
        return
    keys = pl.concat(gather(_keys, index))
    shared = keys.filter(keys.is_duplicated())
    if shared.is_empty():
        return
    spans = pl.concat(gather(_spans, tables, index, reader, shared)).sort("first", "id")
    follows = pl.col("first") > pl.col("last").shift()
    groups = spans.group_by("key", maintain_order=True).agg("id", split=follows.any())
    for ids in groups.filter("split")["id"].head(1):
        raise DataError(
            f"Column {episode!r} has {listing(ids)}, which look like one episode, as the steps of one follow "
            "those of the other. Spell its id one way; or, if they do differ, name the column in as_is."
        )


def _count_text_ids(index: EpisodeIndex) -> int:
    return len(index.ids) if index.ids.dtype == pl.String else 0


def _keys(index: EpisodeIndex) -> pl.Series:
    return plain_whole_numbers(index.ids.str.strip_chars().str.to_lowercase()).hash()


def _spans(table: Table, index: EpisodeIndex, reader: StepReader, wanted: pl.Series) -> pl.DataFrame:
    """The first and last step of each episode with one of these keys."""
    steps, codes = reader.read(table)
    first, last = (
        steps.gather(codes[index.order[at]]) for at in (index.starts, index.starts + index.lengths - 1)
    )
    spans = pl.DataFrame({"key": _keys(index), "id": index.ids, "first": first, "last": last})
    return spans.filter(pl.col("key").is_in(wanted.implode()))
