"""Testing that a fitted bridge's residuals have mean zero, allowing for the error of the fit itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..core.arrays import Floats
from ..core.linalg import by_unit, squares, whitening
from ..core.shards import Shards
from ..estimator.backward import Fit, at_logged_action
from ..estimator.blocks import Blocks
from ..estimator.equations import WEIGHT_PENALTY
from ..estimator.regression import Regression, regress
from ..estimator.settings import Settings
from ..estimator.weights import Target, solve_weights
from ..features.basis import action_flags
from ..features.sample import Sample
from ..schema.step import Step

# A misfit below this share of the response's spread is no evidence, however little noise there is.
_NEGLIGIBLE = 0.003


class Statistic(NamedTuple):
    chi_squared: float
    freedom: int

    @property
    def p_value(self) -> float | None:
        return float(chdtrc(self.freedom, self.chi_squared)) if self.freedom else None


NO_STATISTIC = Statistic(0.0, 0)


def overall_p_value(statistics: Sequence[Statistic]) -> float | None:
    """Half the level goes to a fault that all share, and half to a fault in any one."""
    tested = [statistic for statistic in statistics if statistic.freedom]
    if len(tested) < 2:
        return tested[0].p_value if tested else None
    sizes, freedoms = np.transpose(tested)
    return float(
        min(1, 2 * chdtrc(freedoms.sum(), sizes.sum()), 2 * len(tested) * chdtrc(freedoms, sizes).min())
    )


def chi_squared(terms: Floats, keys: Floats, allowance: Floats | float = 0.0) -> Statistic:
    """Whether the rows of `terms` sum to zero. With no centring, few units make it err toward yes."""
    sums = by_unit(terms, np.unique(keys, return_inverse=True)[1])
    covariance = sums @ sums.T + allowance
    if not np.isfinite(covariance).all():
        return NO_STATISTIC
    scale = np.sqrt(covariance.diagonal()) + 1e-150
    root = whitening(covariance / np.outer(scale, scale))
    return Statistic(float(squares(root @ (sums.sum(1) / scale))), len(root))


@dataclass(frozen=True)
class TrialFit:
    """The estimator's regression on the first rows of a sample, and its predictions for all of them."""

    sample: Sample
    regression: Regression
    coefficients: Floats
    values: Floats
    """Shaped (actions, responses, rows)."""
    responses: Floats

    @classmethod
    def of(
        cls, rows: Step, fitted: int, responses: Floats, actions: int, settings: Settings, tuning: slice
    ) -> "TrialFit":
        """`tuning` picks the responses that choose the features."""
        sample = Sample(rows, fitted, None, np.arange(len(rows)) / np.pi % 1)
        regression, theta = regress(
            Shards([sample]), Shards([responses[:, :fitted]]), tuning, actions, settings
        )
        return cls(sample, regression, theta, regression.rows.total(Blocks.predict, theta), responses)

    @property
    def residuals(self) -> Floats:
        result: Floats = self.responses - at_logged_action(self.values, self.sample, slice(None))
        return result

    def test(self, functions: Floats, keys: Floats, response: int = 0) -> Statistic:
        """Whether sum g r = 0 for each function g of (Z, S, A), given at all rows.

        The fit's error enters that sum as it enters a policy's value, so the same weights take it out.
        """
        count, fitted, residuals = len(functions), self.sample.known, self.residuals[response]
        if self.regression.is_constant or not count:
            return NO_STATISTIC
        masses = action_flags(self.sample.rows, len(self.values))[:, None] * functions
        target = Target(masses, np.empty((0, count, fitted)), np.zeros(count), np.zeros((count, fitted)))
        repeated: Shards[Floats] = Shards([np.tile(residuals[:fitted], (count, 1))])
        fit = Fit(self.regression, self.coefficients[:, :, [response] * count], repeated)
        found = solve_weights(fit, Shards([target]), WEIGHT_PENALTY, leave_one_out=True)
        weights, leverage, _ = found.rows.handles[0]
        left = functions.copy()
        left[:, :fitted] = (functions[:, :fitted] - weights) / (1 - leverage)
        floor = _NEGLIGIBLE**2 * self.responses[response].var() * len(keys) * functions @ functions.T
        return chi_squared(left * residuals, keys, found.unbalanced + floor)
