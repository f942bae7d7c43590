"""What the proxies' unused directions say about hidden state that only one kind of proxy measures.

An unused direction of W should be balanced all the same, and one of Z unrelated to the residuals.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc

from ..core.arrays import Floats, Ints
from ..core.linalg import by_unit

_LEVEL = 0.01
# Adjusting for a noisy measure of a confounder removes only its reliable share of the bias.
_LEAST_RELIABILITY = 0.4


def spare_sums(unused: Floats, factors: Floats, units: Ints | None) -> tuple[Floats, Floats, Floats]:
    """For one part: the sums of (unused, 1); of those times each factor; and the latter's products."""
    columns = np.concatenate([unused, np.ones((1, unused.shape[1]))])
    sums = (by_unit(columns * factor, units) for factor in factors)
    totals, products = zip(*((part.sum(1), part @ part.T) for part in sums), strict=True)
    return columns.sum(1), np.array(totals), np.array(products)


@dataclass
class SpareProxies:
    policies: int
    tests: list[tuple[Floats, int]] = field(default_factory=list)
    """Chi-squared statistics for each policy, with their degrees of freedom."""
    common_tests: list[tuple[Floats, int]] = field(default_factory=list)
    biases: list[Floats] = field(default_factory=list)
    variances: list[Floats] = field(default_factory=list)

    def add(self, sums: tuple[Floats, Floats, Floats], reward_side: int, tests_action_side: bool) -> None:
        """`sums` has the imbalances and then the residuals as factors, and W's directions before Z's."""
        columns, totals, products = sums
        count, rows = len(columns) - 1, columns[-1]
        centring = np.column_stack([np.eye(count), -columns[:-1] / rows])
        totals = (totals @ centring.T).reshape(2, -1, count)
        products = (centring @ products @ centring.T).reshape(2, -1, count, count)
        for tested, side in enumerate(
            [slice(reward_side), slice(reward_side, None)][: 1 + tests_action_side]
        ):
            found, covariance = totals[tested, :, side], products[tested, :, side, side]
            if size := found.shape[1]:
                solved = np.linalg.solve(covariance + 1e-300 * np.eye(size), found[:, :, None])[:, :, 0]
                self.tests.append((np.vecdot(found, solved), size))
                # An imbalance biases the answer by its product with the residuals' slope along it.
                other = totals[1 - tested, :, side] / rows
                self.biases.append(np.vecdot(found, other))
                self.variances.append(np.einsum("pi,pij,pj->p", other, covariance, other))

    def add_for_all(self, statistic: float, freedom: int) -> None:
        if freedom:
            self.common_tests.append((np.full(self.policies, statistic), freedom))

    def refuted(self) -> Ints:
        """The policies for which, over all steps together or at one, the directions are more than noise."""
        families = [family for family in (self.tests, self.common_tests) if family]
        refuted = np.zeros(self.policies, bool)
        for family in families:
            statistics, freedoms = (np.array(part) for part in zip(*family, strict=True))
            overall = chdtrc(freedoms.sum(), statistics.sum(0))
            at_one_step = chdtrc(freedoms[:, None], statistics).min(0) * len(freedoms)
            refuted |= np.minimum(overall / 0.8, at_one_step / 0.2) < _LEVEL / len(families)
        return np.flatnonzero(refuted)

    def bias(self) -> Floats:
        """What they could cost each policy, as a sum over episodes, when the test cannot be sure."""
        bias, variance = np.sum(self.biases, 0), np.sum(self.variances, 0)
        result: Floats = bias * np.maximum(1 - variance / (bias**2 + 1e-300), 0) / _LEAST_RELIABILITY
        return result
