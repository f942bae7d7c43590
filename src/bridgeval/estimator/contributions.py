"""Splitting a policy's value among the steps."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..features.sample import Sample
from .weights import Weighted


class Earnings(NamedTuple):
    """Sums over a step's rows."""

    weighted: Floats
    """The rewards under each policy's weights."""
    powers: Floats
    """The logged rewards to the powers 0, 1 and 2."""

    @classmethod
    def of(cls, part: Sample, found: Weighted, chances: Floats | None) -> "Earnings":
        reward = part.rows.reward[: part.known]
        weights = found.on_outcomes(part, chances)
        return cls(weights @ reward, np.array([len(reward), reward.sum(), reward @ reward]))


def apportion(totals: Floats, earnings: list[Earnings], discount: float) -> Floats:
    """Each step's share of `totals`, which are what its fit added to the value, shaped (policies, steps).

    Beyond its weighted rewards, a step's fit corrects the value of all the steps from there on. Those share
    the correction as their rewards vary, since left where it arose it would swamp a single reward.
    """
    weighted, powers = (np.transpose(part) for part in zip(*earnings, strict=True))
    stakes = np.sqrt(np.maximum(powers[0] * powers[2] - powers[1] ** 2, 0)) * discount ** np.arange(
        len(earnings)
    )
    stakes += 1e-9 * stakes.max() + 1e-100
    result: Floats = weighted + stakes * ((totals - weighted) / stakes[::-1].cumsum()[::-1]).cumsum(1)
    return result
