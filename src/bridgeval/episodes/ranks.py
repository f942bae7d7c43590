"""An order of episodes that comes from their values alone, for logs whose ids only count the rows.

A row's score is its squared Mahalanobis distance from the mean, which no linear change of the columns alters:
their units, origins and order, the actions' names, a constant or a copy. Ranks rather than scores are hashed,
as rounding leaves them alone, and as identical episodes get different ones.
"""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.hashing import label_bits, uniform
from ..core.shards import Shards, gather, total
from ..schema.step import Step
from .episodes import Episodes
from .log import Log

_LEAST_VARIANCE = 1e-6
"""Among standardised columns. Directions with less hold mostly rounding error."""


def rank_by_values(log: Log) -> Shards[Ints]:
    """Each episode's rank in the whole log. One number for each episode passes through this process."""
    lows, highs, sums, counts = zip(*gather(_extent, log.parts), strict=True)
    rows, ranges = sum(counts), np.max(highs, axis=0) - np.min(lows, axis=0)
    centre = np.sum(sums, axis=0) / rows
    shrink = np.divide(1, ranges, out=np.zeros(len(ranges)), where=ranges > 0)  # so that no square overflows
    form = _distance_form(total(_products, log.parts, centre, shrink) / rows)

    scores = gather(_scores, log.parts, centre, shrink, form)
    ranks = np.empty(len(log), np.intp)
    ranks[np.argsort(np.concatenate(scores))] = np.arange(len(log))
    return log.parts.beside(np.split(ranks, np.cumsum([len(own) for own in scores[:-1]])))


def _columns(step: Step, actions: int) -> Floats:
    """Shaped (columns, rows), with the reward last."""
    taken = step.action == np.arange(actions)[:, None]
    return np.vstack([step.state.T, step.reward_proxy.T, step.action_proxy.T, taken, step.reward])


def _extent(part: Episodes) -> tuple[Floats, Floats, Floats, int]:
    by_step = (_columns(step, len(part.schema.actions)) for step in part.steps)
    lows, highs, sums = zip(*((own.min(1), own.max(1), own.sum(1)) for own in by_step), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0), np.sum(sums, axis=0), sum(map(len, part.steps))


def _centred(part: Episodes, step: Step, centre: Floats, shrink: Floats) -> Floats:
    columns = _columns(step, len(part.schema.actions))
    columns -= centre[:, None]
    columns *= shrink[:, None]
    return columns


def _products(part: Episodes, centre: Floats, shrink: Floats) -> Floats:
    by_step = (_centred(part, step, centre, shrink) for step in part.steps)
    return np.asarray(sum(columns @ columns.T for columns in by_step))


def _distance_form(covariance: Floats) -> Floats:
    """The matrix M for which x'Mx is a centred row's score."""
    deviations = np.sqrt(covariance.diagonal())
    deviations[deviations == 0] = 1
    scales = np.outer(deviations, deviations)
    variances, directions = np.linalg.eigh(covariance / scales)
    kept = variances > _LEAST_VARIANCE
    inverse = (directions[:, kept] / variances[kept]) @ directions[:, kept].T
    inverse[-1, -1] += 1  # rows that are alone in their category tie in distance; their rewards part them
    return np.asarray(inverse / scales)


def _scores(part: Episodes, centre: Floats, shrink: Floats, form: Floats) -> Floats:
    # Identical episodes can change places only within a cluster.
    scores = np.zeros(len(part)) if part.clusters is None else uniform(label_bits(part.cluster_labels()), 0)
    for index, step in enumerate(part.steps):
        columns = _centred(part, step, centre, shrink)
        weight = np.log(index + np.pi)  # tells apart episodes that have the same rows in another order
        scores[: len(step)] += weight * np.einsum("ij,ij->j", form @ columns, columns)
    return scores
