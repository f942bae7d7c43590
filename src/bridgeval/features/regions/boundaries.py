"""Moving, steepening and bending one boundary, so that the region behind it explains a response."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.linalg import Span, squares
from ..testing import threshold
from .model import MOST_DEGREE, Boundary, Monomial, logistic, monomials

# A faint prior on the coefficients, without which a true cut-off would steepen until it fitted single rows.
_RIDGE = 1e-4
# Limits on the work, which a boundary that fits does not reach.
_MOST_MOVES, _MOST_BENDS = 20, 4


class _Linearised(NamedTuple):
    """A region's values and then their derivatives in the coefficients, beyond what is known."""

    boundary: Boundary
    values: Floats
    near: Ints | slice
    """The rows where the derivatives are not negligible."""
    slope: Floats
    """The derivative in the polynomial's value, at those rows."""
    derivatives: Floats
    overlap: Floats
    """With the known span."""
    gram: Floats
    cross: Floats
    """With the response."""

    @property
    def height(self) -> float:
        return float(self.cross[0] / self.gram[0, 0])

    @property
    def gain(self) -> float:
        theta = self.boundary.coefficients
        return float(self.height * self.cross[0] - _RIDGE * theta @ theta)

    def information(self) -> Floats:
        """About the coefficients, with the height profiled out."""
        gram = self.gram[1:, 1:] - self.gram[1:, :1] * self.gram[0, 1:] / self.gram[0, 0]
        result: Floats = self.height**2 * gram + _RIDGE * np.eye(len(gram))
        return result

    def gradient(self) -> Floats:
        unexplained = self.cross[1:] - self.height * self.gram[0, 1:]
        result: Floats = self.height * unexplained - _RIDGE * self.boundary.coefficients
        return result


@dataclass(frozen=True)
class BoundaryFit:
    """min |response - known - height * within * logistic(p(variables))|^2, over the polynomial p.

    The linear coefficients are profiled out (Golub and Pereyra 1973), and p's take damped Gauss-Newton steps.
    """

    variables: Floats
    known: Span
    response: Floats
    """Orthogonal to `known`, and in units of its noise, so that gains are chi-squared statistics."""
    within: Floats

    def refine(self, boundary: Boundary, *, bend: bool) -> tuple[Boundary, float]:
        """The best boundary near this one, and its gain less the price of its further monomials."""
        price = threshold(2 * len(self.variables) + 20)

        def net_gain(state: _Linearised) -> float:
            return state.gain - price * max(len(state.boundary.products) - 2, 0)

        state = self._moved(boundary)
        for _ in range(_MOST_BENDS * bend):
            bent = self._bent(state, price)
            if bent is None or (trial := self._moved(bent)).gain < state.gain + price:
                break
            state = trial
        if (simpler := _simplified(state, price / 2)) is not None:
            state = max(state, self._moved(simpler), key=net_gain)
        return state.boundary, net_gain(state)

    def _linearise(self, boundary: Boundary, columns: Floats) -> _Linearised:
        above = logistic(boundary.coefficients @ columns)
        values = self.within * above
        slope = values * (1 - above)
        is_near = (size := np.abs(slope)) > 1e-6 * size.max()
        near = is_near.nonzero()[0] if 4 * np.count_nonzero(is_near) < len(slope) else slice(None)
        derivatives, basis = columns[:, near] * slope[near], self.known.basis
        overlap = np.concatenate([(basis @ values)[None], derivatives @ basis[:, near].T])
        gram = np.empty((len(overlap),) * 2)
        gram[0, 0], gram[1:, 1:] = values @ values * (1 + 1e-7) + 1e-9, derivatives @ derivatives.T
        gram[0, 1:] = gram[1:, 0] = derivatives @ values[near]
        gram -= overlap @ overlap.T
        cross = np.concatenate([[values @ self.response], derivatives @ self.response[near]])
        return _Linearised(boundary, values, near, slope[near], derivatives, overlap, gram, cross)

    def _moved(self, boundary: Boundary) -> _Linearised:
        columns = monomials(self.variables, boundary.products)
        state, length = self._linearise(boundary, columns), 1.0
        for _ in range(_MOST_MOVES):
            theta, gradient = state.boundary.coefficients, state.gradient()
            step = np.linalg.solve(state.information(), gradient)
            if not length * (step @ gradient) > 0.5:  # what it promises is lost in the noise
                break
            # No step changes the polynomial by more than its own size.
            step *= length * min(1.0, float((theta @ theta + 1) / (step @ step))) ** 0.5
            trial = self._linearise(replace(boundary, coefficients=theta + step), columns)
            state, length = (trial, min(2 * length, 1)) if trial.gain > state.gain else (state, length / 3)
        return state

    def _bent(self, state: _Linearised, price: float) -> Boundary | None:
        """With the further monomials that pass a score test, chosen one by one."""
        candidates, near = _extensions(state.boundary, len(self.variables)), state.near
        if not candidates:
            return None
        derivatives = monomials(self.variables[:, near], candidates)
        derivatives *= state.slope
        overlap = derivatives @ self.known.basis[:, near].T
        shared = np.column_stack([derivatives @ state.values[near], derivatives @ state.derivatives.T])
        shared -= overlap @ state.overlap.T
        ridge = _RIDGE / (state.height**2 + 1e-12)
        slopes = np.linalg.solve(state.gram + ridge * np.eye(len(state.gram)), shared.T).T
        sizes = squares(derivatives) * (1 + 1e-7) + ridge - squares(overlap) - np.vecdot(slopes, shared)
        cross = derivatives @ self.response[near] - slopes @ state.cross

        # Powers of a yes-or-no column tie, and then the lowest is taken.
        preference = 1 - np.array([len(factors) for factors in candidates]) / 100
        chosen: list[Monomial] = []
        factors = np.zeros((_MOST_BENDS, len(candidates)))
        for factor in factors:  # a pivoted Cholesky factorisation, one row at a time
            gains = preference * cross**2 / np.maximum(sizes, ridge)
            best = int(gains.argmax())
            if not (gains[best] > price and sizes[best] > 0):
                break
            chosen.append(candidates[best])
            products = derivatives @ derivatives[best] - overlap @ overlap[best] - slopes @ shared[best]
            factor[:] = (products - factors[:, best] @ factors) / np.sqrt(sizes[best])
            cross, sizes = cross - factor * cross[best] / np.sqrt(sizes[best]), sizes - factor**2
            cross[best], sizes[best] = 0, np.inf
        if not chosen:
            return None
        # A new monomial may move the boundary further than a steep one can see, so it starts gentler.
        coefficients = np.append(state.boundary.coefficients / 1.5, np.zeros(len(chosen)))
        return Boundary((*state.boundary.products, *chosen), coefficients)


def _extensions(boundary: Boundary, variables: int) -> list[Monomial]:
    """Any variable or its square, and each monomial times a variable that is in use."""
    lower = [factors for factors in boundary.products if len(factors) < MOST_DEGREE]
    raised = {tuple(sorted((*factors, used))) for factors in lower for used in boundary.variables}
    fresh = {(variable,) * power for variable in range(variables) for power in (1, 2)}
    return sorted((raised | fresh) - set(boundary.products))


def _simplified(state: _Linearised, least: float) -> Boundary | None:
    """Without the monomials that fail a Wald test. The clearest is held fixed: steepness is not at issue."""
    if len(state.boundary.products) < 3:
        return None
    theta, information = state.boundary.coefficients.copy(), state.information()
    anchor = 1 + int((theta**2 * information.diagonal())[1:].argmax())
    free = [place for place in range(len(theta)) if place != anchor]
    while len(free) > 1:
        covariance = np.linalg.inv(information[np.ix_(free, free)])
        statistics = theta[free] ** 2 / covariance.diagonal()
        weakest = 1 + int(statistics[1:].argmin())
        if statistics[weakest] > least:
            break
        theta[free] -= covariance[weakest] * theta[free[weakest]] / covariance[weakest, weakest]
        del free[weakest]
    kept = sorted([*free, anchor])
    if len(kept) == len(theta):
        return None
    return Boundary(tuple(state.boundary.products[place] for place in kept), theta[kept])
