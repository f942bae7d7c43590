"""One step of the forward pass: the weights on logged rows that stand in for the policy's own rows."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..linalg import centred, squares
from .backward import Regression

# A row that fixes its own fit would have an infinite leave-one-out residual.
_LEVERAGE_RANGE = (-0.5, 0.7)


@dataclass(frozen=True)
class Weights:
    """Row-sized arrays are shaped (policies, rows). Variances are of sums over episodes, not of means."""

    weights: Floats
    leverage: Floats
    probes: Floats
    unbalanced: Floats
    """The covariance, across policies, of what the features left unbalanced could be worth."""
    debiasing: Floats
    """How much the weighted residuals add to the plug-in estimate."""
    debiasing_variance: Floats
    """How much they would add by chance, were the penalties a correct prior."""


def solve_weights(
    regression: Regression,
    target: Floats,
    penalty_factor: float,
    *,
    leave_one_out: bool,
    direction: tuple[Floats, Floats] | None = None,
    controls: tuple[Floats, Floats] | None = None,
) -> Weights:
    """Find w(Z, S, A) with sum_i w_i phi_i = `target`, up to a smaller penalty than the bridge had.

    Args:
        direction: One more function to balance, at the rows, with its total under the policy.
        controls: Functions of the past that are instruments too, shaped (k, policies, rows), and the
            episodes' scores so far. They are added in the amounts that make the scores vary least.
    """
    equations, blocks, residuals = regression.equations, regression.blocks, regression.residuals
    policies, rows = residuals.shape
    extras = np.empty((0, policies, rows))
    if direction is not None:
        extras = direction[0][None] if controls is None else np.concatenate([direction[0][None], controls[0]])
        target = np.concatenate([target, blocks.embed_logged(extras.reshape(-1, rows))], 2)

    target = equations.basis @ target
    duals = equations.solver.scaled(penalty_factor).solve_transposed(target)
    hat = equations.hat() if leave_one_out else None
    fitted, leverage, probes = blocks.weigh(equations.first_stage.mT @ duals, hat)
    weights = fitted[:policies]
    left = (target - equations.solver.matrix.mT @ duals).reshape(*target.shape[:2], -1, policies)
    # What the features cannot express of each extra: adding it to the weights leaves their balance alone.
    free, moved = extras - fitted[policies:].reshape(extras.shape), left[:, :, 1:]
    imbalance = left[:, :, 0]

    if direction is not None:
        reach = np.vecdot(free, direction[0])
        reach[0] = np.maximum(reach[0], 0) + 2 * blocks.actions
        amount = (direction[1] - np.vecdot(weights, direction[0])) / reach[0]
        weights, imbalance = weights + amount[:, None] * free[0], imbalance - amount * moved[:, :, 0]
    noise = squares(residuals) / equations.free_rows
    debiasing = np.vecdot(weights, residuals)
    explained = equations.solver.quadratic(target[:, :, :policies] - imbalance).diagonal()
    debiasing_variance = noise * np.maximum(squares(weights) - explained, 0)

    if controls is not None:
        tilt = reach[1:] / reach[0]
        free, moved = free[1:] - tilt[:, :, None] * free[0], moved[:, :, 1:] - tilt * moved[:, :, :1]
        amounts = _least_variance(free, residuals, controls[1] + weights * residuals, weights)
        weights, imbalance = (
            weights + (amounts[:, :, None] * free).sum(0),
            imbalance - (amounts * moved).sum(2),
        )
    unbalanced = equations.solver.quadratic(imbalance * np.sqrt(noise))
    return Weights(
        weights, leverage.clip(*_LEVERAGE_RANGE), probes, unbalanced, debiasing, debiasing_variance
    )


def _least_variance(controls: Floats, residuals: Floats, scores: Floats, weights: Floats) -> Floats:
    """The c that minimises the variance of scores + (c' controls) residuals, for each policy."""
    by_policy = controls.swapaxes(0, 1)
    ridge = 1e-3 * squares(weights)[:, None, None] * np.eye(len(controls))
    gram = (by_policy @ by_policy.mT + ridge) * (squares(residuals) / residuals.shape[1])[:, None, None]
    cross = by_policy @ (residuals * centred(scores))[:, :, None]
    result: Floats = -np.linalg.solve(gram + 1e-300 * np.eye(len(controls)), cross)[:, :, 0].T
    return result
