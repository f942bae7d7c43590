"""How strongly a step's proxies agree, and what their spare directions show."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import by_unit, squares
from ..core.shards import total
from ..estimator.forward import RowWeights, WeightedStep
from ..estimator.weights import Weighted
from ..features.sample import Sample
from .spare_proxies import SpareSums

# Z counts as weaker within an action when it varies less than this share of its usual amount there, unless a
# policy takes that action this seldom.
_UNEVEN, _SELDOM = 0.4, 0.01


class Strength(NamedTuple):
    overall: float
    """The first-stage F statistic of the weakest direction in use."""
    shares: Floats
    """The share of it that holds within each action, shaped (actions, policies)."""
    dependence: float
    """The design effect that it has been divided by."""
    sampling: Floats
    """The covariance of the step's part of the scores."""
    spare: SpareSums

    @classmethod
    def of(cls, step: WeightedStep, by_action: Floats) -> "Strength":
        """`by_action` is each policy's mass on each action."""
        fit = step.fitted.correction or step.fitted.bridge
        regression = fit.regression
        assert regression.design.proxies is not None
        canonical, rank = regression.design.proxies
        sampling, products, spare = total(
            _sums, regression.rows.sample, step.rows, step.weights.rows, fit.residuals, rank
        )
        dependence = canonical.design_effect(rank, products, regression.rows.counts.sum())
        is_taken = np.abs(by_action) > _SELDOM * np.abs(by_action).sum(0)
        shares = np.where(is_taken, np.minimum(regression.evenness / _UNEVEN, 1)[:, None], 1)
        return cls(canonical.strength(rank) / dependence, shares, dependence, sampling, spare)

    @property
    def by_policy(self) -> Floats:
        result: Floats = self.overall * self.shares.min(0)
        return result


def _sums(
    sample: Sample, carried: RowWeights, found: Weighted, residuals: Floats, rank: int
) -> tuple[Floats, float, SpareSums]:
    spare, products = np.split(found.probes, [len(found.probes) - bool(rank)])
    terms = by_unit(carried.terms, sample.units)
    factors = (
        np.concatenate([carried.imbalance[:, : sample.known], residuals]) if len(spare) else residuals[:1]
    )
    robust = float(squares(by_unit(products, sample.units)).sum())
    return terms @ terms.T, robust, SpareSums.of(spare, factors, sample.units)
