"""Quick looks at whether probabilities follow anything but the state. Rows are along the last axis.

They may raise false alarms, which cost only the time of the closer look in `dependence`.
"""

import numpy as np

from ..core.arrays import Floats, Ints

_ALARM = 4.5  # standard errors


def standardised(columns: Floats) -> Floats:
    """With mean 0 and variance 1, or all 0 if constant."""
    centred = columns - columns[:, :1]  # exact for a constant
    centred /= np.abs(centred).max(1, keepdims=True) + 1e-300  # so that no square overflows
    centred -= centred.mean(1, keepdims=True)
    centred /= np.sqrt(np.vecdot(centred, centred) / columns.shape[1] + 1e-300)[:, None]
    return centred


def follows_one_column(chances: Floats, state: Floats, episodes: int) -> bool:
    """Whether the probabilities trace a plain curve along the state column that they are most tied to."""
    if not len(state):
        return False
    column = state[np.square(state @ chances.T).sum(1).argmax()]
    order = column.argsort()
    moves = np.abs(np.diff(chances.take(order, 1))).sum(0)
    apart = np.diff(column[order]) > 0
    if moves[~apart].any():
        return False
    distinct = np.count_nonzero(apart) + 1
    return bool(
        10 * distinct <= episodes or moves.sum() <= np.ptp(chances, axis=1).sum() * (1 + distinct / 500)
    )


def _less_index(chances: Floats, state: Floats) -> Floats:
    """Less a step function of a weighted sum of the state, as a line fits a threshold badly."""
    count = chances.shape[1]
    indexes = standardised(np.linalg.solve(_gram(state), state @ chances.T).T @ state)
    bins = np.clip(np.sqrt(count) / 8 * (indexes + 3), 0, np.sqrt(count) * 6 / 8).astype(np.intp)
    means = (
        np.bincount(at, own) / np.maximum(np.bincount(at), 1) for at, own in zip(bins, chances, strict=True)
    )
    return np.array([own - mean[at] for own, mean, at in zip(chances, means, bins, strict=True)])


def _gram(columns: Floats) -> Floats:
    return np.asarray(columns @ columns.T + 1e-9 * columns.shape[1] * np.eye(len(columns)))


def alarms(chances: Floats, state: Floats, steps: Ints | None, suspects: Floats, closely: int) -> Floats:
    """For each action and suspect, the evidence that they go together given the state; over 1 is an alarm.

    Each step has its own mean if `steps` is given. The first `closely` suspects are also tried in products
    with each other and the state, and in any shape by themselves.
    """
    count, actions = chances.shape[1], len(chances)
    together = np.concatenate([state, _less_index(chances, state), suspects])
    if steps is not None and steps.any():
        bounds = np.flatnonzero(np.diff(steps, prepend=-1))
        sizes = np.diff(bounds, append=count)
        together -= np.repeat(np.add.reduceat(together, bounds, axis=1) / sizes, sizes, axis=1)
    state, rest = together[: len(state)], together[len(state) :]
    rest -= np.linalg.solve(_gram(state), state @ rest.T).T @ state
    factors = np.delete(together, slice(len(state), len(state) + actions), 0)[: len(state) + closely]
    squares, orders = np.square(factors), suspects[:closely].argsort(1)
    floor = 1e-8 * count  # rounding error, which is all that is left of a column that the state explains
    evidence = np.empty((actions, len(suspects)))
    for found, residual in zip(evidence, rest[:actions], strict=True):
        paired = rest[actions:] * residual
        found[:] = np.square(paired.sum(1)) / (np.vecdot(paired, paired) + floor)
        near = paired[:closely]
        mixed = np.square(near @ factors.T) / (np.square(near) @ squares.T + floor)
        along = residual.take(orders)
        neighbours = along[:, 1:] * along[:, :-1]
        alike = np.maximum(neighbours.sum(1), 0) ** 2 / (np.vecdot(neighbours, neighbours) + floor)
        found[:closely] = np.maximum(np.maximum(found[:closely], alike), mixed.max(1, initial=0))
    return np.asarray(np.sqrt(evidence) / _ALARM)
