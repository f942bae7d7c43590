"""One step's penalised estimating equations, with a part that all actions share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import invert

UNPENALISED, FORBIDDEN = 1e-7, 1e18
WEIGHT_PENALTY = 0.2
"""The weights' penalty, as a share of the bridge's."""


@dataclass(frozen=True)
class Solver:
    """Solves M_a theta_a + L (theta_a - theta_0) = b_a, with sum_a L (theta_a - theta_0) = L_0 theta_0.

    Each action's coefficients theta_a lean toward the shared theta_0. Eliminating them one action at a time
    keeps the cost linear in the number of actions. M need not be symmetric.
    """

    matrix: Floats
    """M, shaped (actions, features, features)."""
    own_penalty: Floats
    """The diagonal of L."""
    shared_penalty: Floats
    """The diagonal of L_0."""
    least_own_penalty: Floats | float = 0.0
    """What no scaling takes L below."""
    stabiliser: Floats | float = 0.0
    """Added to M where an action's instruments fail it."""

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Floats, Floats]:
        """R_a = (M_a + L)^-1, R_a L, L R_a, and the inverse of the shared part's Schur complement."""
        identity = np.eye(len(self.own_penalty))
        matrix = self.matrix + self.stabiliser
        inverse = invert(matrix + identity * self.own_penalty)
        gather = self.own_penalty[:, None] * inverse
        shared = invert(identity * self.shared_penalty + (gather @ matrix).sum(0))
        return inverse, inverse * self.own_penalty, gather, shared

    def solve_parts(self, right: Floats) -> tuple[Floats, Floats]:
        """theta_a and theta_0, for right-hand sides shaped (actions, features, k)."""
        inverse, spread, gather, shared = self._factors
        common = shared @ (gather @ right).sum(0)
        return inverse @ right + spread @ common, common

    def solve(self, right: Floats) -> Floats:
        return self.solve_parts(right)[0]

    def solve_transposed(self, right: Floats) -> Floats:
        inverse, spread, gather, shared = self._factors
        result: Floats = inverse.mT @ right + gather.mT @ (shared.T @ (spread.mT @ right).sum(0))
        return result

    def quadratic(self, vectors: Floats) -> Floats:
        """u' (M + penalty)^-1 u for each pair of the k vectors, as a covariance shaped (k, k)."""
        form = (vectors.mT @ self.solve(vectors)).sum(0)
        form, sizes = (form + form.T) / 2, form.diagonal()
        # M can fail to be positive on a poor log, and a negative variance would cancel real ones.
        result: Floats = np.where(np.minimum.outer(sizes, sizes) < 0, np.diag(np.abs(sizes)), form)
        return result

    def own_blocks(self) -> Floats:
        """How each action's coefficients respond to that action's right-hand side."""
        inverse, spread, gather, shared = self._factors
        result: Floats = inverse + spread @ shared @ gather
        return result

    def degrees_of_freedom(self) -> tuple[Floats, Floats]:
        """What each feature spends on differences between actions, and on the shared part."""
        inverse, spread, gather, shared = self._factors
        identity = np.eye(len(shared))
        through_shared = np.einsum("aij,aji->i", (spread - identity) @ shared, gather - identity)
        own = len(inverse) - self.own_penalty * (np.einsum("aii->i", inverse) + through_shared)
        return np.maximum(own, 0), np.maximum(1 - self.shared_penalty * shared.diagonal(), 0)

    def scaled(self, factor: float | Floats) -> "Solver":
        if np.all(factor == 1):
            return self
        own = np.maximum(factor * self.own_penalty, self.least_own_penalty)
        return replace(self, own_penalty=own, shared_penalty=factor * self.shared_penalty)


@dataclass(frozen=True)
class Equations:
    """A tuned step: sum_i first_stage psi_i (y_i - theta' basis phi_i) = penalty theta."""

    basis: Floats
    """From raw regressors to those on which the penalty is diagonal."""
    first_stage: Floats
    """For each action, from raw instruments to one instrument for each regressor."""
    solver: Solver
    free_rows: float
    """Rows less the degrees of freedom of the fit."""
    inflation: float | Floats = 1.0
    """For each feature, how many times its tuned prior variance the interval allows for."""

    def coefficients(self, psi_y: Floats) -> Floats:
        """Coefficients of the raw regressors, shaped (actions, features, responses)."""
        result: Floats = self.basis.mT @ self.solver.solve(self.first_stage @ psi_y)
        return result

    def hat(self) -> Floats:
        result: Floats = self.basis.mT @ self.solver.own_blocks() @ self.first_stage
        return result
