"""Finding, among thousands of curves and products of columns, the few that predict something."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from ..arrays import Floats, Ints
from ..linalg import Span, squares

_MOST_TERMS, _ROWS_PER_TERM = 48, 15
_SHORTLIST = 80
_PRODUCT_SHORTLIST, _PRODUCT_STATISTIC = 40, 6.0
_NONE = np.empty(0, np.intp)


def curves(x: Floats, count: int) -> Floats:
    """x^2, then bounded Chebyshev polynomials of x / sqrt(x^2 + 4). Shaped (columns, count, rows)."""
    result = np.empty((len(x), count, x.shape[1]))
    np.multiply(x, x, out=result[:, 0])
    u = x / np.sqrt(result[:, 0] + 4)
    twice, before, last = 2 * u, 1.0, u
    for k in range(1, count):
        before, last = last, np.subtract(twice * last, before, out=result[:, k])  # type: ignore[assignment]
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
        """The chosen terms, and every curve along their directions."""
        rows, count = variables.shape[1], len(self.directions) * self.curve_count
        if not len(self):
            return np.empty((0, rows)), np.empty((0, rows))
        family = curves(self.directions @ variables, self.curve_count).reshape(count, rows)
        products = variables[self.left] * variables[self.right]
        return np.concatenate([family[self.chosen_curves], products, variables[self.singles]]), family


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

    def screen(self, known: Span, responses: Floats, false_alarms: float) -> tuple[Terms, Floats]:
        """Select terms that explain `responses` beyond `known`, with each term's share of each response."""
        left, right = self._promising_products(responses)
        singles = np.arange(self.partners, len(self.variables))
        along = np.arange(len(self.directions) * self.curve_count)
        candidates, _ = Terms(self.directions, self.curve_count, along, left, right, singles)(self.variables)
        tests = (len(candidates) + self.leading * self.partners // 2) * len(responses)
        threshold = float(chdtri(1, false_alarms / max(tests, 2)))
        chosen, shares = _forward_selection(candidates, known, responses, threshold)

        kind = np.searchsorted([len(along), len(along) + len(left)], chosen, "right")
        direction, curve = np.divmod(chosen[kind == 0], self.curve_count)
        used = list(dict.fromkeys(direction.tolist()))
        places = np.array([used.index(d) for d in direction], np.intp) * self.curve_count + curve
        pairs, alone = chosen[kind == 1] - len(along), chosen[kind == 2] - len(along) - len(left)
        terms = Terms(
            self.directions[used], self.curve_count, places, left[pairs], right[pairs], singles[alone]
        )
        return terms, shares[np.argsort(kind, kind="stable")]

    def _promising_products(self, responses: Floats) -> tuple[Ints, Ints]:
        """Rank all products by matrix products, without forming any of them."""
        x, y = self.variables[: self.leading], self.variables[: self.partners]
        strongest = np.zeros((len(x), len(y)))
        for response in responses / np.sqrt(squares(responses) / x.shape[1] + 1e-300)[:, None]:
            np.maximum(strongest, np.abs((x * response) @ y.T), out=strongest)
        statistic = np.triu(strongest**2 / ((x * x) @ (y * y).T + 1e-9), 1)
        left, right = np.nonzero(statistic > _PRODUCT_STATISTIC)
        best = np.argsort(-statistic[left, right])[:_PRODUCT_SHORTLIST]
        return left[best], right[best]


def _forward_selection(
    candidates: Floats, known: Span, responses: Floats, threshold: float
) -> tuple[Ints, Floats]:
    """Add the candidate with the largest robust t^2 for any response, until none passes the threshold."""
    rows, nothing = responses.shape[1], (_NONE, np.empty((0, len(responses))))
    before = squares(candidates)
    candidates = known.residual(candidates)
    squared = candidates * candidates
    new = squared.sum(1) > 1e-7 * before + 1e-12
    cross, noise = candidates @ responses.T, squared @ (responses * responses).T + 1e-12
    alone = (cross * cross / noise).max(1, initial=0) * new
    if not alone.max(initial=0) > threshold:
        return nothing
    shortlist = np.argsort(-alone)[:_SHORTLIST]
    shortlist = shortlist[alone[shortlist] > 3]
    gram, cross = candidates[shortlist] @ candidates[shortlist].T, cross[shortlist]
    size, variation = gram.diagonal().copy(), squares(responses) + 1e-300
    noise, unexplained = noise[shortlist] / size[:, None], np.ones(len(responses))
    # Terms that add the same span tie. Strength and novelty settle it, where rounding otherwise would.
    tie_break = 1 + 1e-5 * (alone[shortlist] / alone.max() + size / before[shortlist])
    chosen, shares = [], []
    for _ in range(min(_MOST_TERMS, rows // _ROWS_PER_TERM)):
        left = gram.diagonal()
        gain = cross * cross / np.where(left > 1e-4 * size, left, np.inf)[:, None]
        statistic = (gain / (noise * unexplained)).max(1) * tie_break
        best = statistic.argmax()
        if statistic[best] < threshold:
            break
        chosen.append(shortlist[best])
        shares.append(gain[best] / variation)
        unexplained = np.maximum(unexplained - shares[-1], 1e-6)
        slope = gram[:, best, None] / gram[best, best]
        cross, gram = cross - slope * cross[best], gram - slope * gram[best]
    return (np.array(chosen), np.array(shares)) if chosen else nothing
