"""The one sampler: random numbers that belong to a log's episodes, and samples of whole episodes.

The numbers follow from the seed and the episodes' ids, or from their values where the ids only count rows. So
no order of rows or columns, no change of units and no split of the log into parts alters them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..core.arrays import Floats, Ints
from ..core.hashing import label_bits, uniform
from ..core.shards import Shards, apply, gather
from ..ingest.wide import ROW_ID
from ..schema.step import Step
from ..tables.table import Table
from .episodes import Episodes
from .log import Log
from .ranks import rank_by_values


@dataclass(frozen=True)
class Keys:
    """Uniform numbers in [0, 1) for one part. `keys < 0.1` draws a tenth, and `keys * 5` names a fold."""

    episode: Floats
    """One for each episode."""
    unit: Floats
    """One for each episode, shared within its cluster. Without clusters, the episode's own."""

    def of_rows(self, episodes: Ints | slice, steps: Ints | int) -> Floats:
        """One for each row, given its episode's place and its step. Unrelated to the other keys."""
        return uniform(self.episode[episodes].view(np.uint64), steps)


def draw_keys(log: Log, seed: int) -> Shards[Keys]:
    if log.schema.episode in (None, ROW_ID):
        return apply(_keys, log.parts, rank_by_values(log), seed)
    return apply(_keys, log.parts, None, seed)


def _keys(part: Episodes, ranks: Ints | None, seed: int) -> Keys:
    own = uniform(label_bits(part.ids) if ranks is None else ranks, seed)
    if part.schema.cluster in (None, part.schema.episode):
        return Keys(own, own)
    return Keys(own, uniform(label_bits(part.cluster_labels()), ~seed))


def evenly_spaced(scores: Floats, count: int, start: float) -> Ints:
    """Places evenly spaced in a score's rank, from `start` in [0, 1). Unlike keys, they ignore the ids."""
    ranks = (np.arange(count) + start) * (len(scores) / count)
    return np.argsort(scores)[ranks.astype(np.intp)]


def draw_episodes(log: Log, count: int, seed: int) -> Episodes:
    """About `count` whole episodes, in memory. A smaller log that is there already is its own sample."""
    if isinstance(log, Episodes) and len(log) <= count:
        return log
    # With the seed's own keys, the sample would all fall in the first fold of a fit that has that seed.
    keys = draw_keys(log, seed + 2**32)
    parts = gather(_thinned, log.parts, keys, count / len(log))
    return _joined([part for part in parts if part is not None])


def _thinned(part: Episodes, keys: Keys, share: float) -> Episodes | None:
    chosen = np.flatnonzero(keys.episode < share)
    by_step = [rows for step in part.steps if len(rows := chosen[chosen < len(step)])]
    if not by_step:
        return None
    positions = np.concatenate([rows[own] for rows, own in zip(part.table_rows, by_step, strict=False)])
    columns = ((name, part.table[name].gather(positions)) for name in part.table.names)
    step_starts = np.cumsum([len(own) for own in by_step[:-1]])
    return replace(
        part,
        steps=tuple(step.take(own) for step, own in zip(part.steps, by_step, strict=False)),
        ids=part.ids.gather(chosen),
        clusters=None if part.clusters is None else part.clusters[chosen],
        table=Table(columns, part.table.keys),
        table_rows=tuple(np.split(np.arange(len(positions)), step_starts)),
        before=None if part.before is None else part.before[chosen],
    )


def _joined(parts: Sequence[Episodes]) -> Episodes:
    """One log, in the order that `Episodes` keeps: by decreasing length and then by id."""
    lengths = np.concatenate([_lengths(part) for part in parts])
    ids = pl.concat([part.ids for part in parts])
    order = np.lexsort([ids.rank("ordinal").to_numpy(), -lengths])
    new_places = np.split(np.argsort(order), np.cumsum([len(part) for part in parts]))
    table_starts = np.cumsum([0, *(part.table.height for part in parts)])

    steps, table_rows = [], []
    for step in range(lengths.max()):
        reaching = [at for at, part in enumerate(parts) if part.horizon > step]
        places = np.concatenate([new_places[at][: len(parts[at].steps[step])] for at in reaching])
        positions = np.concatenate([table_starts[at] + parts[at].table_rows[step] for at in reaching])
        rows = np.argsort(places)
        steps.append(Step.joined([parts[at].steps[step] for at in reaching]).take(rows))
        table_rows.append(positions[rows])
    steps[-1] = replace(steps[-1], censored=np.zeros(len(steps[-1]), bool))

    first, clusters = parts[0], None
    if first.clusters is not None:
        labels = pl.concat([part.cluster_labels() for part in parts]).gather(order)
        clusters = labels.rank("dense").to_numpy().astype(np.intp) - 1
    table = pl.concat([part.table.to_polars() for part in parts], how="vertical_relaxed")
    before = [part.before for part in parts if part.before is not None]
    return replace(
        first,
        steps=tuple(steps),
        ids=ids.gather(order),
        clusters=clusters,
        table=Table(table.to_dict().items(), first.table.keys),
        table_rows=tuple(table_rows),
        before=pl.concat(before, how="vertical_relaxed")[order] if before else None,
    )


def _lengths(part: Episodes) -> Ints:
    lengths = np.zeros(len(part), np.intp)
    for step in part.steps:
        lengths[: len(step)] += 1
    return lengths
