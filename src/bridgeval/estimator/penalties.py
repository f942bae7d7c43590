"""Choosing penalties from the moment sums alone, and keeping the equations clear of singular."""

from dataclasses import dataclass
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


# Before the data speak: the variance, as a share of the response's, that the smooth part has or a linear
# group gives to differences between actions, and that one curve has. Each counts as one observation.
_GROUP_SHARE, _CURVE_SHARE = 0.1, 0.003
_LEAST_PENALTY = 1e-3
# The share of their promised covariance that instruments must have with the regressors.
_DELIVERED = 0.3


@dataclass(frozen=True)
class Tuning:
    """One step's sums, for each action, with instruments X = Psi F' and responses y of unit variance."""

    matrix: Floats
    """X'Phi."""
    instrument_gram: Floats
    """X'X."""
    targets: Floats
    """X'y."""
    gram: Floats
    """Phi'Phi."""
    cross: Floats
    """Phi'y."""
    variation: float
    """y'y, over all actions."""
    rows: int
    groups: Ints


def tune(sums: Tuning, concentrations: Floats, smooth_penalty: float | None) -> tuple[Solver, float]:
    """Two rounds of: prior variance = squared coefficients / degrees of freedom spent (MacKay 1992).

    The residuals give only the noise level: minimising them would choose the confounded regression.
    Returns the solver and the degrees of freedom.
    """
    groups, count, responses = sums.groups, len(Group), sums.targets.shape[2]
    start = _GROUP_SHARE / np.maximum(np.bincount(groups, minlength=count), 1)
    start[[Group.CURVES, Group.PROXY_TERMS]], start[Group.SMOOTH] = _CURVE_SHARE, _GROUP_SHARE
    # Few features change an action's effect, so each that has a meaning by itself has its own variance.
    individual = ~np.isin(groups, [Group.CURVES, Group.SMOOTH])
    flat_penalty, least = _guards(groups, concentrations, len(sums.matrix))

    def solver(own_variance: Floats, shared_variance: Floats, noise: float) -> Solver:
        own, shared = np.maximum(noise / np.array([own_variance, shared_variance]), _LEAST_PENALTY)
        if smooth_penalty is not None:
            own[groups == Group.SMOOTH] = shared[groups == Group.SMOOTH] = smooth_penalty
        own[0] = UNPENALISED
        own, shared = np.maximum(own, least), np.where(groups < Group.CURVES, flat_penalty, shared)
        return Solver(sums.matrix, own, shared, least, _stabiliser(sums, own))

    def pooled(size: Floats, freedom: Floats) -> Floats:
        variances = (np.bincount(groups, size, count) + start) / (np.bincount(groups, freedom, count) + 1)
        result: Floats = variances[groups]
        return result

    current, spent = solver(start[groups], start[groups], 0.5), 0.0
    for _ in range(2 if sums.variation else 0):  # a constant response has nothing to tune on
        coefficients, common = current.solve_parts(sums.targets)
        own_freedom, shared_freedom = current.degrees_of_freedom()
        spent = float(own_freedom.sum() + shared_freedom.sum())
        squared_error = sums.variation + np.vdot(coefficients, sums.gram @ coefficients - 2 * sums.cross)
        noise = max(squared_error / responses, 0) / max(sums.rows - spent, sums.rows / 4)
        own_size = ((coefficients - common) ** 2).sum((0, 2)) / responses
        own_variance = pooled(own_size, own_freedom)
        own_variance = np.where(individual, (own_size + own_variance) / (own_freedom + 1), own_variance)
        current = solver(own_variance, pooled((common**2).sum(1) / responses, shared_freedom), noise)
    return current, spent


def _stabiliser(sums: Tuning, penalty: Floats) -> Floats | float:
    """The least S such that (M + M') / 2 + S + L / 10 >= 0.3 X'X, in the metric of the penalty L.

    The instruments X predict the regressors over all actions, and then M = X'Phi is near X'X. Within one
    action the prediction can fail: M is near 0 or negative while X'y is still noisy, and the fit runs wild.
    """
    root = np.sqrt(penalty)[:, None]
    shortfall = (_DELIVERED * sums.instrument_gram - (sums.matrix + sums.matrix.mT) / 2) / root / root.T
    shortfall -= 0.1 * np.eye(len(penalty))
    try:
        np.linalg.cholesky(-shortfall)
    except np.linalg.LinAlgError:
        sizes, axes = np.linalg.eigh(shortfall)
        result: Floats = (axes * root) * np.maximum(sizes, 0)[:, None] @ (axes * root).mT
        return result
    return 0.0


def _guards(groups: Ints, concentrations: Floats, actions: int) -> tuple[Floats, Floats]:
    """The penalty on the shared linear part, and the least on each action's own.

    Faint proxies can agree by no more than chance, above all within one action. These keep the equations
    clear of singular then, and fade as the proxies strengthen.
    """
    shared, own = np.where(groups == Group.INTERCEPT, 0, UNPENALISED), np.zeros(len(groups))
    shared[groups == Group.PROXY] = 4 / (4 + concentrations)
    own[groups == Group.PROXY] = 8 / (1 + (concentrations / (5 * actions)) ** 2)
    return shared, own
