"""Choosing penalties by marginal likelihood, from the moment sums alone."""

from enum import IntEnum

import numpy as np

from ..core.arrays import Floats, Ints
from .equations import UNPENALISED, Solver


class Group(IntEnum):
    """Features that share a prior variance. From CURVES on, the part common to actions is penalised too."""

    INTERCEPT = 0
    STATE = 1
    TERMS = 2
    PROXY = 3
    CURVES = 4
    PROXY_TERMS = 5
    SMOOTH = 6


# Before the data speak: the variance, as a share of the response's, that a linear group gives to differences
# between actions, and that one curve or the smooth part has. Each counts as one observation.
_LINEAR_SHARE, _CURVE_SHARE, _SMOOTH_SHARE = 0.1, 0.003, 0.03
# Few rows say little about the variances, so a second round would hardly move them.
_ROWS_FOR_TWO_ROUNDS = 750
_LEAST_PENALTY = 1e-3


def tune(
    matrix: Floats,
    targets: Floats,
    residual_sums: tuple[Floats, Floats, float],
    groups: Ints,
    rows: int,
    concentrations: Floats,
    smooth_penalty: float | None,
) -> tuple[Solver, float]:
    """MacKay's fixed point: prior variance = squared coefficients / degrees of freedom spent.

    `targets` are the right-hand sides of unit-variance responses; `residual_sums` holds Phi'Phi, Phi'y and
    y'y. The residuals give only the noise level: minimising them would choose the confounded regression.
    Returns the solver and the degrees of freedom.
    """
    count, responses = len(Group), targets.shape[2]
    start = _LINEAR_SHARE / np.maximum(np.bincount(groups, minlength=count), 1)
    start[[Group.CURVES, Group.PROXY_TERMS]], start[Group.SMOOTH] = _CURVE_SHARE, _SMOOTH_SHARE
    # Few state columns usually change an action's effect, so each has a variance of its own.
    individual = (groups == Group.STATE) | (groups == Group.PROXY) | (groups == Group.PROXY_TERMS)
    flat_penalty, least = _guards(groups, concentrations, len(matrix))

    def solver(own_variance: Floats, shared_variance: Floats, noise: float) -> Solver:
        own, shared = np.maximum(noise / np.array([own_variance, shared_variance]), _LEAST_PENALTY)
        if smooth_penalty is not None:
            own[groups == Group.SMOOTH] = shared[groups == Group.SMOOTH] = smooth_penalty
        own[0] = UNPENALISED
        return Solver(
            matrix, np.maximum(own, least), np.where(groups < Group.CURVES, flat_penalty, shared), least
        )

    def pooled(size: Floats, freedom: Floats) -> Floats:
        variances = (np.bincount(groups, size, count) + start) / (np.bincount(groups, freedom, count) + 1)
        result: Floats = variances[groups]
        return result

    gram, cross, total = residual_sums
    current, spent = solver(start[groups], start[groups], 0.5), 0.0
    for _ in range(1 + (rows >= _ROWS_FOR_TWO_ROUNDS)):
        coefficients, common = current.solve_parts(targets)
        own_freedom, shared_freedom = current.degrees_of_freedom()
        spent = float(own_freedom.sum() + shared_freedom.sum())
        squared_error = total + np.vdot(coefficients, gram @ coefficients - 2 * cross)
        noise = max(squared_error / responses, 0) / max(rows - spent, rows / 4)
        own_size = ((coefficients - common) ** 2).sum((0, 2)) / responses
        own_variance = pooled(own_size, own_freedom)
        own_variance = np.where(individual, (own_size + own_variance) / (own_freedom + 1), own_variance)
        current = solver(own_variance, pooled((common**2).sum(1) / responses, shared_freedom), noise)
    return current, spent


def _guards(groups: Ints, concentrations: Floats, actions: int) -> tuple[Floats, Floats]:
    """The penalty on the shared linear part, and the least on each action's own.

    Faint proxies can agree by no more than chance, above all within one action. These keep the equations
    clear of singular then, and fade as the proxies strengthen.
    """
    shared, own = np.where(groups == Group.INTERCEPT, 0, UNPENALISED), np.zeros(len(groups))
    shared[groups == Group.PROXY] = 4 / (4 + concentrations)
    own[groups == Group.PROXY] = 8 / (1 + (concentrations / (5 * actions)) ** 2)
    return shared, own
