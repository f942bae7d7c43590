"""Finding, among thousands of curves and products of columns, the few that predict something."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import Span, by_unit, centred, squares
from .testing import threshold

_MOST_TERMS, _ROWS_PER_TERM = 48, 15
# A quick look in single precision keeps at most this many curves and products, with t^2 above the last.
_CURVE_SHORTLIST, _PRODUCT_SHORTLIST, _PROMISING = 48, 32, 6.0
# Curves are penalised alike along this many directions; more would only dilute them.
_MOST_CURVED_DIRECTIONS = 8
_NONE = np.empty(0, np.intp)


def curves(x: Floats, count: int) -> Floats:
    """x^2, then bounded Chebyshev polynomials of x / sqrt(x^2 + 4). Shaped (count, columns, rows)."""
    result = np.empty((count, *x.shape), x.dtype)
    np.multiply(x, x, out=result[0])
    u = x / np.sqrt(result[0] + 4)
    twice, before, last = 2 * u, x.dtype.type(1), u
    for curve in result[1:]:
        np.multiply(twice, last, out=curve)
        curve -= before
        before, last = last, curve
    return result


@dataclass(frozen=True)
class Terms:
    """Chosen functions of some variables: curves along directions, products of two, and single ones."""

    directions: Floats
    """Shaped (directions, variables), the strongest first."""
    curve_count: int
    chosen_curves: Ints
    left: Ints
    right: Ints
    singles: Ints

    def __len__(self) -> int:
        return len(self.chosen_curves) + len(self.left) + len(self.singles)

    def __call__(self, variables: Floats) -> tuple[Floats, Floats]:
        """The chosen terms, and every curve along the leading ones of their directions."""
        rows = variables.shape[1]
        if not len(self):
            return np.empty((0, rows)), np.empty((0, rows))
        family = curves(self.directions @ variables[: self.directions.shape[1]], self.curve_count)
        direction, curve = np.divmod(self.chosen_curves, self.curve_count)
        terms = family[curve, direction]
        if len(self) > len(terms):
            products = variables[self.left] * variables[self.right]
            terms = np.concatenate([terms, products, variables[self.singles]])
        leading = family[:, :_MOST_CURVED_DIRECTIONS]
        return terms, leading.reshape(self.curve_count * leading.shape[1], rows)


NO_TERMS = Terms(np.empty((0, 0)), 1, _NONE, _NONE, _NONE, _NONE)


@dataclass(frozen=True)
class Dictionary:
    """Candidate terms in some variables, of which the first `leading` enter every product."""

    variables: Floats
    directions: Floats
    curve_count: int
    leading: int
    partners: int
    """The variables up to here may multiply a leading one. Those after are candidates on their own."""

    def screen(self, known: Span, responses: Floats, units: Ints | None) -> tuple[Terms, Floats]:
        """Select terms that explain `responses` beyond `known`, with each term's share of each response."""
        if not len(responses):
            return NO_TERMS, np.empty((0, 0))
        singles, curve_count = np.arange(self.partners, len(self.variables)), self.curve_count
        tests = len(self.directions) * curve_count + len(singles) + self.leading * self.partners // 2
        least = threshold(tests * len(responses))
        rough = self.variables.astype(np.float32)
        scaled = (responses / np.sqrt(squares(responses) / rough.shape[1] + 1e-300)[:, None]).astype(
            np.float32
        )
        along = self._promising_curves(rough, scaled, known.basis.astype(np.float32))
        left, right = self._promising_products(rough, scaled)
        if not len(along) + len(left) + len(singles):
            return NO_TERMS, np.empty((0, len(responses)))
        candidates, _ = self._terms(along, left, right, singles)(self.variables)
        chosen, shares = _forward_selection(candidates, known, responses, least, units)
        if not len(chosen):
            return NO_TERMS, shares

        kind = np.searchsorted([len(along), len(along) + len(left)], chosen, "right")
        pairs, alone = chosen[kind == 1] - len(along), chosen[kind == 2] - len(along) - len(left)
        terms = self._terms(along[chosen[kind == 0]], left[pairs], right[pairs], singles[alone])
        return terms, shares[kind.argsort(kind="stable")]

    def _terms(self, along: Ints, left: Ints, right: Ints, singles: Ints) -> Terms:
        pairs = [divmod(curve, self.curve_count) for curve in along.tolist()]
        used = list(dict.fromkeys(direction for direction, _ in pairs))
        places = np.array([used.index(direction) * self.curve_count + k for direction, k in pairs], np.intp)
        return Terms(self.directions[used], self.curve_count, places, left, right, singles)

    def _promising_curves(self, variables: Any, responses: Any, known: Any) -> Ints:
        """Rank the curves beyond `known`, without taking it out of each."""
        family = curves(self.directions.astype(np.float32) @ variables, self.curve_count)
        family = family.reshape(-1, variables.shape[1])
        before, overlap = squares(family), family @ known.T
        size = before - squares(overlap)
        cross = family @ responses.T - overlap @ (known @ responses.T)
        statistic = (cross * cross).max(1) / np.where(size > 1e-4 * before, size, np.inf)
        statistic = statistic.reshape(self.curve_count, -1).T.ravel()
        promising = (statistic > _PROMISING).nonzero()[0]
        best: Ints = promising[(-statistic[promising]).argsort()[:_CURVE_SHORTLIST]]
        return best

    def _promising_products(self, variables: Any, responses: Any) -> tuple[Ints, Ints]:
        """Rank all products by matrix products, without forming any of them."""
        x, y = variables[: self.leading], variables[: self.partners]
        strongest = np.abs((responses[:, None] * x) @ y.T).max(0)
        statistic = strongest**2 / ((x * x) @ (y * y).T + 1e-9)
        left, right = (statistic > _PROMISING).nonzero()
        left, right = left[left < right], right[left < right]
        best = (-statistic[left, right]).argsort()[:_PRODUCT_SHORTLIST]
        return left[best], right[best]


def _design_effect(products: Floats, units: Ints) -> Floats:
    """How much more a sum varies than it would over independent rows."""
    return np.maximum(squares(by_unit(products, units)) / (squares(products) + 1e-300), 1)


def _forward_selection(
    candidates: Floats, known: Span, responses: Floats, needed: float, units: Ints | None
) -> tuple[Ints, Floats]:
    """Add the candidate with the largest robust t^2 for any response, until none passes the threshold."""
    before = squares(candidates)
    candidates = known.residual(candidates)
    size, cross = squares(candidates), candidates @ responses.T
    noise = (np.square(candidates) @ np.square(responses).T + 1e-12) / (size[:, None] + 1e-300)
    if units is not None:
        noise *= np.transpose([_design_effect(centred(candidates * y), units) for y in responses])
    # Terms that add the same span tie. Strength and novelty settle it, where rounding otherwise would.
    alone = (cross * cross / noise).max(1) / (size + 1e-300)
    tie_break = 1 + 1e-5 * (alone / (alone + needed) + size / (before + 1e-300))
    least, variation = np.maximum(1e-4 * size, 1e-7 * before + 1e-12), squares(responses) + 1e-300
    chosen, shares, unexplained = [], [], np.ones(len(responses))
    factors = np.empty((min(_MOST_TERMS, responses.shape[1] // _ROWS_PER_TERM), len(candidates)))
    for done, factor in enumerate(factors):  # a pivoted Cholesky factorisation, one row at a time
        gain = cross * cross / np.where(size > least, size, np.inf)[:, None]
        statistic = (gain / (noise * unexplained)).max(1) * tie_break
        best = statistic.argmax()
        if statistic[best] < needed:
            break
        chosen.append(best)
        shares.append(gain[best] / variation)
        unexplained = np.maximum(unexplained - shares[-1], 1e-6)
        factor[:] = (candidates @ candidates[best] - factors[:done, best] @ factors[:done]) / np.sqrt(
            size[best]
        )
        cross, size = cross - factor[:, None] * cross[best] / factor[best], size - factor * factor
    return np.array(chosen, np.intp), np.array(shares).reshape(-1, len(responses))
