"""Bounded samples of a log, brought into memory from wherever its parts are."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from ..core.arrays import Bools, Floats, Ints
from ..core.shards import Shards, gather
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..estimator.backward import FittedStep
from ..estimator.timeline import Transitions
from ..features.sample import Sample
from ..schema.step import Step
from ..tables.table import Table

MOST_ROWS = 20_000
"""The rows of a step that its figures and tests are computed from."""


@dataclass(frozen=True)
class Drawn:
    """Some rows of a step, with what the fit made of them."""

    rows: Step
    visible: Step
    """The same rows as the method saw them."""
    keys: Floats
    """The same number for all rows of an independent unit, in no meaningful order."""
    chances: Floats
    """The policy's probabilities, shaped (rows, actions)."""
    residuals: Floats
    went_on: Bools
    following: Step
    """The next rows of the episodes that went on."""


def unit_keys(part: Episodes, seed: int) -> Floats:
    """A number for each episode, shared within a cluster, whatever parts the log is in."""
    keys = _episode_keys(part, seed)
    if part.clusters is None:
        return keys
    least = np.ones(part.clusters.max() + 1)
    np.minimum.at(least, part.clusters, keys)
    return least[part.clusters]


def _episode_keys(part: Episodes, seed: int) -> Floats:
    keys: Floats = (part.ids.cast(str).hash(seed % 2**63 + 1).to_numpy() >> 11) / 2.0**53
    return keys


def draw_step(step: FittedStep, place: int, following: Shards[Sample], keys: Shards[Floats]) -> Drawn:
    share, fit = MOST_ROWS / step.layer.counts.sum(), step.bridge
    shards = step.layer.transitions, fit.regression.rows.sample, following, step.probabilities, fit.residuals
    parts = gather(_draw, *shards, keys, place, share)
    return Drawn(*(_joined([getattr(part, item.name) for part in parts]) for item in fields(Drawn)))


def _draw(
    part: Transitions,
    visible: Sample,
    following: Sample,
    chances: Floats,
    residuals: Floats,
    keys: Floats,
    place: int,
    share: float,
) -> Drawn:
    chosen = np.flatnonzero(part.tickets[: part.known] < share)
    after = successors(part)[chosen]
    return Drawn(
        part.rows.take(chosen),
        visible.rows.take(chosen),
        keys[part.episodes][chosen],
        chances[:, place, chosen].T,
        residuals[place, chosen],
        after >= 0,
        following.rows.take(after[after >= 0]),
    )


def successors(part: Transitions) -> Ints:
    """Each row's next row, or -1."""
    places = np.full(len(part.rows), -1)
    places[part.going_on] = np.arange(part.next_rows)[part.successors]
    return places


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Step):
        return Step.joined(parts)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def draw_episodes(log: Log, count: int, seed: int) -> Episodes:
    """About `count` whole episodes. A log that is in memory and no larger is its own sample."""
    if isinstance(log, Episodes) and len(log) <= count:
        return log
    parts = [part for part in gather(_thinned, log.parts, count / len(log), seed) if part is not None]
    lengths = np.concatenate([sum(np.arange(len(p)) < len(step) for step in p.steps) for p in parts])
    ids = pl.concat([part.ids for part in parts])
    order = np.lexsort([ids.rank("ordinal").to_numpy(), -lengths])
    ranks = np.split(np.argsort(order), np.cumsum([len(part) for part in parts]))
    starts = np.cumsum([0, *(part.table.height for part in parts)])

    steps, table_rows = [], []
    for index in range(lengths.max()):
        held = [(place, part) for place, part in enumerate(parts) if part.horizon > index]
        rows = np.argsort(np.concatenate([ranks[place][: len(part.steps[index])] for place, part in held]))
        steps.append(_joined([part.steps[index] for _, part in held]).take(rows))
        table_rows.append(_joined([starts[place] + part.table_rows[index] for place, part in held])[rows])
    steps[-1] = replace(steps[-1], censored=np.zeros(len(steps[-1]), bool))

    first, keys = parts[0], np.concatenate([unit_keys(part, seed) for part in parts])[order]
    table = pl.concat([part.table.to_polars() for part in parts], how="vertical_relaxed")
    before = [part.before for part in parts if part.before is not None]
    return replace(
        first,
        steps=tuple(steps),
        ids=ids.gather(order),
        clusters=None if first.clusters is None else np.unique(keys, return_inverse=True)[1],
        table=Table(table.to_dict().items(), first.table.keys),
        table_rows=tuple(table_rows),
        before=pl.concat(before, how="vertical_relaxed")[order] if before else None,
    )


def _thinned(part: Episodes, share: float, seed: int) -> Episodes | None:
    chosen = np.flatnonzero(_episode_keys(part, seed + 1) < share)
    kept = [rows for step in part.steps if len(rows := chosen[chosen < len(step)])]
    if not kept:
        return None
    positions = np.concatenate([rows[own] for rows, own in zip(part.table_rows, kept, strict=False)])
    return replace(
        part,
        steps=tuple(step.take(own) for step, own in zip(part.steps, kept, strict=False)),
        ids=part.ids.gather(chosen),
        clusters=None if part.clusters is None else part.clusters[chosen],
        table=Table(
            ((name, part.table[name].gather(positions)) for name in part.table.names), part.table.keys
        ),
        table_rows=tuple(np.split(np.arange(len(positions)), np.cumsum([len(own) for own in kept[:-1]]))),
        before=None if part.before is None else part.before[chosen],
    )
