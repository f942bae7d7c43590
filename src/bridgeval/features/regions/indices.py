"""Fitted indices of several columns, whose level sets are where slanted and curved boundaries start."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.linalg import Span, centred, squares
from .model import Boundary, monomials

# An index is only a start, so it takes the few clearest terms at a lenient t^2.
_MOST_TERMS, _PROMISING = 7, 8.0


@dataclass(frozen=True)
class Indices:
    slopes: Floats
    """Each response's linear fit, shaped (responses, columns)."""
    linear: list[Boundary]

    @classmethod
    def fit(cls, columns: Floats, responses: Floats) -> "Indices":
        """Each response's own index, and the first one's on the columns that it shares with each other."""
        x, y, rows = centred(columns), centred(responses), columns.shape[1]
        inverse = np.linalg.inv(x @ x.T + 1e-6 * rows * np.eye(len(x)))
        slopes = y @ x.T @ inverse
        statistics = slopes**2 / (squares(y - slopes @ x)[:, None] / rows * inverse.diagonal() + 1e-300)
        shared = [(slopes[0], np.minimum(statistics[0], 2 * other)) for other in statistics[1:]]
        own = sorted(zip(slopes, statistics, strict=True), key=lambda item: -item[1].sum())
        found: dict[tuple[int, ...], Boundary] = {}
        for slope, evidence in [*shared, *own]:
            clearest = np.sort(np.argsort(-evidence)[:_MOST_TERMS])
            if len(kept := clearest[evidence[clearest] > _PROMISING].tolist()) > 1:
                index = Boundary(((), *((column,) for column in kept)), np.append(0, slope[kept]))
                found.setdefault(tuple(kept), index)
        return cls(slopes, list(found.values()))

    def quadratic(self, columns: Floats, known: Span, residuals: Floats, noise: Floats) -> list[Boundary]:
        """The clearest squares and products in the residual that bends most, with their linear parts."""
        x, rows = columns.clip(-2.5, 2.5).astype(np.float32), columns.shape[1]
        variances = (squared := x * x) @ squared.T - (x @ x.T) ** 2 / rows
        statistics = ((residuals.astype(np.float32)[:, None] * x) @ x.T) ** 2 / (variances + rows / 100)
        response = int(statistics.max((1, 2)).argmax())
        own = np.triu(statistics[response])
        leading = (divmod(place, len(x)) for place in np.argsort(-own, axis=None)[:_MOST_TERMS].tolist())
        pairs = sorted(pair for pair in leading if own[pair] > max(_PROMISING, own.max() / 12))
        if not pairs:
            return []
        products = known.residual(monomials(columns, pairs))
        bends = np.linalg.solve(products @ products.T + np.eye(len(pairs)), products @ residuals[response])
        used = sorted({column for pair in pairs for column in pair})
        coefficients = np.concatenate([[0], self.slopes[response, used] / noise[response], bends])
        return [Boundary(((), *((column,) for column in used), *pairs), coefficients)]
