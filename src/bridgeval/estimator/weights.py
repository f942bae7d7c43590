"""One step of the forward pass: the weights on logged rows that stand in for the policy's own rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import squares
from ..core.shards import Shards, apply, total
from ..features.sample import Sample
from .backward import Fit, at_logged_action
from .blocks import Blocks

# A row that fixes its own fit would have an infinite leave-one-out residual.
_LEVERAGE_RANGE = (-0.5, 0.7)
# With more rows than this for each feature, a row's pull on its own fit is far below the noise.
_AMPLE_ROWS = 500
_DIRECTION_PENALTY = 10


class Aim(NamedTuple):
    """What one part asks of the weights."""

    masses: Floats
    """The rows and actions that the weights stand in for, shaped (actions, policies, rows)."""
    extras: Floats
    """Further instruments, shaped (k, policies, fitted rows).

    The first is a function to balance as well. The others are functions of the past, added in the amounts
    that make the scores vary least.
    """
    wanted: Floats
    """The first extra's total under each policy."""
    scores: Floats
    """For each fitted row, its episode's score so far."""


class Weighted(NamedTuple):
    """One part's fitted rows."""

    weights: Floats
    """Shaped (policies, rows)."""
    leverage: Floats
    probes: Floats

    def on_outcomes(self, part: Sample, chances: Floats | None) -> Floats:
        """The weights on each row's reward and future. The second bridge equation's `chances` scale them."""
        return self.weights if chances is None else self.weights * at_logged_action(chances, part)


@dataclass(frozen=True)
class Weights:
    """Variances are of sums over episodes, not of means."""

    rows: Shards[Weighted]
    noise: Floats
    """Each policy's residual variance."""
    unbalanced: Floats
    """The covariance, across policies, of what the features left unbalanced could be worth."""
    debiasing: Floats
    """What the weighted residuals add to the plug-in estimate: through the features, and the first extra."""
    debiasing_variance: Floats
    """How much they would add by chance, were the penalties a correct prior."""


class _Sums(NamedTuple):
    """Sums over rows, by policy, for the candidates c: the balancing weights and then the free extras."""

    c_c: Floats
    c_direction: Floats
    c_residual: Floats
    c_residual_scores: Floats
    c_c_residual2: Floats
    residual2: Floats
    scores: Floats
    wanted: Floats


def solve_weights(fit: Fit, aim: Shards[Aim], penalty_factor: float, *, leave_one_out: bool) -> Weights:
    """Find w(Z, S, A) that gives every feature its total under the aim, up to a small penalty."""
    rows, equations, policies = fit.regression.rows, fit.regression.equations, fit.coefficients.shape[2]
    target = equations.basis @ rows.total(_embed, aim)
    duals = equations.solver.scaled(penalty_factor).solve_transposed(target)
    hat = None
    if leave_one_out and rows.counts.sum() < _AMPLE_ROWS * duals.shape[0] * duals.shape[1]:
        hat = equations.hat()
    found, parts = rows.split(_candidates, 2, aim, fit.residuals, equations.first_stage.mT @ duals, hat)
    sums: _Sums = total(lambda part: part, parts)

    # What each candidate leaves unbalanced, and the mix of candidates that makes the weights.
    left = (target - equations.solver.matrix.mT @ duals).reshape(*target.shape[:2], -1, policies)
    left[:, :, 1:] *= -1
    mix = np.eye(left.shape[2])[:, :, None].repeat(policies, 2).T  # (policies, mixes, candidates)
    if len(mix[0]) > 1:
        reach = sums.c_direction.copy()
        reach[:, 0] -= sums.wanted
        # Least squares between what stays unbalanced and the noise that balancing it adds.
        own, cost = reach[:, 1:2], _DIRECTION_PENALTY * sums.c_c[:, 1, 1:2]
        mix[:, :, 1] -= reach * own / (own**2 + cost + 1e-9)
    balanced, controls = mix[:, 0], mix[:, 2:]

    noise = sums.residual2 / equations.free_rows
    size = np.einsum("pi,pij,pj->p", balanced, sums.c_c, balanced)
    explained = equations.solver.quadratic(target[:, :, :policies] - left[:, :, 0]).diagonal()
    extra = balanced * (np.arange(len(mix[0])) > 0)
    final = balanced
    if controls.size:
        final = balanced + (
            _least_variance(sums, balanced, controls, size, rows.counts.sum()) * controls
        ).sum(1)
    return Weights(
        apply(_mixed, found, final),
        noise,
        equations.solver.scaled(1 / equations.wariness).quadratic((left * final.T).sum(2) * np.sqrt(noise)),
        np.array([sums.c_residual[:, 0], np.vecdot(extra, sums.c_residual)]),
        noise
        * np.maximum([sums.c_c[:, 0, 0] - explained, np.einsum("pi,pij,pj->p", extra, sums.c_c, extra)], 0),
    )


def _embed(blocks: Blocks, aim: Aim) -> Floats:
    count, policies, rows = aim.extras.shape
    return blocks.embed(aim.masses, aim.extras.reshape(count * policies, rows))


def _candidates(
    blocks: Blocks, aim: Aim, residuals: Floats, duals: Floats, hat: Floats | None
) -> tuple[Weighted, _Sums]:
    fitted, leverage, probes = blocks.weigh(duals, hat)
    c = fitted.reshape(len(aim.extras) + 1, *residuals.shape)
    # What the features cannot express of each extra: adding it to the weights leaves their balance alone.
    c[1:] = aim.extras - c[1:]
    c = c.swapaxes(0, 1)
    terms, direction = c * residuals[:, None], aim.extras[0] if len(aim.extras) else c[:, 0]
    sums = _Sums(
        c @ c.mT,
        np.vecdot(c, direction[:, None]),
        terms.sum(2),
        np.vecdot(terms, aim.scores[:, None]),
        terms @ terms.mT,
        squares(residuals),
        aim.scores.sum(1),
        aim.wanted,
    )
    return Weighted(c, leverage.clip(*_LEVERAGE_RANGE), probes), sums


def _mixed(found: Weighted, mix: Floats) -> Weighted:
    return found._replace(weights=(mix[:, None] @ found.weights)[:, 0])


def _least_variance(sums: _Sums, balanced: Floats, controls: Floats, size: Floats, rows: int) -> Floats:
    """The amounts of the controls that minimise the variance of the scores, shaped (policies, k, 1)."""
    identity, mean = np.eye(controls.shape[1]), (sums.scores + np.vecdot(balanced, sums.c_residual)) / rows
    gram = controls @ sums.c_c @ controls.mT + 1e-3 * size[:, None, None] * identity
    cross = (
        sums.c_residual_scores
        + np.vecdot(sums.c_c_residual2, balanced[:, None])
        - mean[:, None] * sums.c_residual
    )
    noise = sums.residual2[:, None, None] / rows
    result: Floats = -np.linalg.solve(gram * noise + 1e-300 * identity, controls @ cross[:, :, None])
    return result
