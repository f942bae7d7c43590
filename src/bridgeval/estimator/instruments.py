"""Instruments for the regressors that have none of their own: the nonlinear functions of W."""

import numpy as np

from ..core.arrays import Floats, Ints
from .penalties import Group

# The first stage's ridge. On the kernel it grows with the proxies' noise-to-signal ratio, by the second.
_PENALTY, _PER_NOISE = 3.0, 30.0
_TRACE = 1e-3


def first_stage_ridge(groups: Ints, instruments: int, correlation: float, chosen: float | None) -> Floats:
    """Instruments that fit W's noise would pull the fit toward the confounded regression."""
    signal = max(correlation**2, 0.01)
    ridge = np.full(instruments, chosen or max(_PER_NOISE * (1 - signal) / signal, _PENALTY))
    ridge[: np.count_nonzero(groups < Group.SMOOTH)] = chosen or _PENALTY
    ridge[: np.count_nonzero(groups < Group.CURVES)] = _TRACE
    return ridge


def project(gram: Floats, cross: Floats, groups: Ints) -> Floats:
    """For each action, the coefficients of P Phi - (P W - Z) beta, shaped (regressors Phi, instruments).

    P projects on all instruments, whose leading ones Z belong to the linear regressors, and beta is Phi's
    slope on W as Z sees it. P Phi alone could make the equations singular where P W differs from Z.
    `gram` is Psi'Psi with its ridge, and `cross` is Psi' times all regressors.
    """
    exact, is_proxy = int(np.count_nonzero(groups < Group.PROXY_TERMS)), groups == Group.PROXY
    own, w = slice(exact), np.flatnonzero(is_proxy)
    projected = np.linalg.solve(gram, np.concatenate([cross[:, :, w], cross[:, :, exact:]], 2))
    surplus, fitted = projected[:, :, : len(w)], projected[:, :, len(w) :]
    surplus[:, own] -= np.linalg.solve(gram[:, own, own], cross[:, own, w])
    ridge = np.diag(np.where(is_proxy[own], _PENALTY, _TRACE))
    slopes = np.linalg.solve(cross[:, own, own] + ridge, cross[:, own, exact:])[:, w]
    result: Floats = (fitted - surplus @ slopes).mT
    return result
