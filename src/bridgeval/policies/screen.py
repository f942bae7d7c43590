"""Quick looks at whether probabilities follow anything but the state. Rows are along the last axis.

They may raise false alarms, which cost only the time of the closer look in `contest`.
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
    is_table = 10 * distinct <= episodes  # each value was seen often, always with the same probabilities
    is_smooth = moves.sum() <= np.ptp(chances, axis=1).sum() * (1 + distinct / 500)
    return bool(is_table or is_smooth)


def alarms(chances: Floats, state: Floats, steps: Ints | None, suspects: Floats, closely: int) -> Floats:
    """For each action and suspect, the evidence that they go together given the state; over 1 is an alarm.

    Each step has its own mean if `steps` is given. The first `closely` suspects are also tried in products
    with each other and the state, and in any shape by themselves.
    """
    together = np.concatenate([state, _less_index(chances, state), suspects])
    if steps is not None and steps.any():
        together -= _step_means(together, steps)
    state, rest = together[: len(state)], together[len(state) :]
    rest -= _linear_fit(rest, state)
    residuals, unexplained = rest[: len(chances)], rest[len(chances) :]

    factors = np.concatenate([state, unexplained[:closely]])
    factor_squares, orders = np.square(factors), suspects[:closely].argsort(1)
    floor = 1e-8 * state.shape[1]  # rounding error: all that is left of a column that the state explains
    squared_scores = np.empty((len(chances), len(suspects)))
    for scores, residual in zip(squared_scores, residuals, strict=True):
        paired = unexplained * residual
        scores[:] = np.square(paired.sum(1)) / (np.vecdot(paired, paired) + floor)
        near = paired[:closely]
        in_products = np.square(near @ factors.T) / (np.square(near) @ factor_squares.T + floor)
        in_any_shape = _neighbours_agree(residual.take(orders), floor)
        scores[:closely] = np.max([scores[:closely], in_products.max(1, initial=0), in_any_shape], axis=0)
    return np.asarray(np.sqrt(squared_scores) / _ALARM)


def _neighbours_agree(sorted_residuals: Floats, floor: float) -> Floats:
    """The squared z-score of a positive correlation between neighbours in each order."""
    products = sorted_residuals[:, 1:] * sorted_residuals[:, :-1]
    return np.asarray(np.maximum(products.sum(1), 0) ** 2 / (np.vecdot(products, products) + floor))


def _less_index(chances: Floats, state: Floats) -> Floats:
    """Less a step function of a weighted sum of the state, as a line fits a threshold badly."""
    bins_per_deviation = np.sqrt(chances.shape[1]) / 8
    indexes = np.clip(standardised(_linear_fit(chances, state)), -3, 3)
    residuals = []
    for own, bins in zip(chances, (bins_per_deviation * (indexes + 3)).astype(np.intp), strict=True):
        means = np.bincount(bins, own) / np.maximum(np.bincount(bins), 1)
        residuals.append(own - means[bins])
    return np.array(residuals)


def _step_means(columns: Floats, steps: Ints) -> Floats:
    starts = np.flatnonzero(np.diff(steps, prepend=-1))
    sizes = np.diff(starts, append=len(steps))
    return np.repeat(np.add.reduceat(columns, starts, axis=1) / sizes, sizes, axis=1)


def _linear_fit(columns: Floats, state: Floats) -> Floats:
    gram = state @ state.T + 1e-9 * state.shape[1] * np.eye(len(state))
    return np.asarray(np.linalg.solve(gram, state @ columns.T).T @ state)
