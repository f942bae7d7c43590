"""Keeping a stationary fit's errors from growing as one fitted transition is applied over and over."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Floats
from ..core.devices import CPU
from ..core.parallel import each, row_blocks, summed
from ..core.shards import Shards, total
from ..features.sample import Sample
from .design import Design
from .equations import WEIGHT_PENALTY
from .regression import Regression
from .timeline import Transitions

_FACTORS = 4.0 ** np.arange(6)


def damped(
    regression: Regression, transitions: Shards[Transitions], steps: float, discount: float
) -> Regression:
    """With the penalties raised until (discount radius)^steps <= 2, or as near as any penalty brings it.

    Under a fixed action, theta_t = theta_reward + discount B theta_(t+1). The true transition only averages,
    so no eigenvalue of B exceeds 1. One that does is noise, mostly in the flexible features, and it would
    compound over the steps. B is taken at the weights' penalty, since the forward pass compounds it too.
    """
    rows, tuned = regression.rows, regression.equations
    following = total(_following_features, rows.sample, transitions, rows.design, len(rows.counts))
    allowed, tried = 2 ** (1 / steps), []
    for factor in _FACTORS:
        equations = replace(tuned, solver=tuned.solver.scaled(factor), inflation=factor * tuned.inflation)
        for_weights = replace(equations, solver=equations.solver.scaled(WEIGHT_PENALTY))
        operators = np.nan_to_num(for_weights.coefficients(following)[rows.counts > 0])
        growth = discount * np.abs(np.linalg.eigvals(operators)).max()
        if growth <= allowed:
            return replace(regression, equations=equations)
        tried.append((growth, equations))
    least = min(growth for growth, _ in tried)
    return replace(regression, equations=next(own for growth, own in tried if growth <= allowed * least))


def _following_features(sample: Sample, part: Transitions, design: Design, actions: int) -> Floats:
    """Each action's sum of a row's instruments times the next row's regressors."""
    here = np.arange(len(part.rows))[part.going_on]
    there = np.arange(part.next_rows)[part.successors]

    def sums(block: slice) -> Floats:
        rows, after = sample.rows.take(here[block]), sample.rows.take(there[block])
        instruments = design.columns(rows, CPU, with_regressors=False).instruments
        regressors = design.bridge(after.state, after.reward_proxy)[0]
        taken = (rows.action == action for action in range(actions))
        return np.array([instruments[:, own] @ regressors[:, own].T for own in taken])

    return summed(each(sums, row_blocks(len(here))))
