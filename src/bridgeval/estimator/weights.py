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


class Target(NamedTuple):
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
    """Sums over rows, by policy, for the candidate weights: the balancing ones and then the free extras."""

    products: Floats
    """Of two candidates."""
    on_direction: Floats
    """Of a candidate times the first extra."""
    terms: Floats
    """Of a candidate times the residual."""
    terms_by_scores: Floats
    term_products: Floats
    squared_residuals: Floats
    scores: Floats
    wanted: Floats


def solve_weights(fit: Fit, target: Shards[Target], penalty_factor: float, *, leave_one_out: bool) -> Weights:
    """w_i = psi_i' F' (M + penalty)^-T b, so that sum_i w_i phi_i = b up to the penalty.

    The fit is theta = (M + penalty)^-1 F Psi'y, with first stage F and M = F Psi'Phi, and the policy's value
    is b'theta, where b is the features' total under the target. So the value is sum_i w_i y_i: w is its Riesz
    representer (Chernozhukov, Newey and Singh, Econometrica 2022). The same solve takes out of each extra
    instrument what the features express, after which adding it to w leaves their balance alone.
    """
    rows, equations, policies = fit.regression.rows, fit.regression.equations, fit.coefficients.shape[2]
    totals = equations.basis @ rows.total(_embed, target)
    duals = equations.solver.scaled(penalty_factor).solve_transposed(totals)
    hat = None
    if leave_one_out and rows.counts.sum() < _AMPLE_ROWS * duals.shape[0] * duals.shape[1]:
        hat = equations.hat()
    candidates, parts = rows.split(
        _candidates, 2, target, fit.residuals, equations.first_stage.mT @ duals, hat
    )
    sums: _Sums = total(lambda part: part, parts)

    # Shaped (actions, features, candidates, policies).
    imbalances = (totals - equations.solver.matrix.mT @ duals).reshape(*totals.shape[:2], -1, policies)
    imbalances[:, :, 1:] *= -1
    recipes = _balancing_recipes(sums)
    recipe = balancing = recipes[:, 0]
    if (controls := recipes[:, 2:]).size:
        recipe = balancing + (_least_variance(sums, balancing, controls, rows.counts.sum()) * controls).sum(1)

    noise = sums.squared_residuals / equations.free_rows
    extra = balancing * (np.arange(balancing.shape[1]) > 0)
    explained = equations.solver.quadratic(totals[:, :, :policies] - imbalances[:, :, 0]).diagonal()
    sizes = [sums.products[:, 0, 0] - explained, _squared_size(sums, extra)]
    imbalance = (imbalances * recipe.T).sum(2)
    return Weights(
        apply(_combined, candidates, recipe),
        noise,
        equations.solver.scaled(1 / equations.inflation).quadratic(imbalance * np.sqrt(noise)),
        np.array([sums.terms[:, 0], np.vecdot(extra, sums.terms)]),
        noise * np.maximum(sizes, 0),
    )


def _embed(blocks: Blocks, target: Target) -> Floats:
    count, policies, rows = target.extras.shape
    return blocks.embed(target.masses, target.extras.reshape(count * policies, rows))


def _candidates(
    blocks: Blocks, target: Target, residuals: Floats, duals: Floats, hat: Floats | None
) -> tuple[Weighted, _Sums]:
    fitted, leverage, probes = blocks.weigh(duals, hat)
    candidates = fitted.reshape(len(target.extras) + 1, *residuals.shape)
    candidates[1:] = target.extras - candidates[1:]
    candidates = candidates.swapaxes(0, 1)
    terms = candidates * residuals[:, None]
    direction = target.extras[0] if len(target.extras) else candidates[:, 0]
    sums = _Sums(
        candidates @ candidates.mT,
        np.vecdot(candidates, direction[:, None]),
        terms.sum(2),
        np.vecdot(terms, target.scores[:, None]),
        terms @ terms.mT,
        squares(residuals),
        target.scores.sum(1),
        target.wanted,
    )
    return Weighted(candidates, leverage.clip(*_LEVERAGE_RANGE), probes), sums


def _balancing_recipes(sums: _Sums) -> Floats:
    """Each candidate with as much of the second as balances the first extra. Shaped (policies, k, k)."""
    policies, count = sums.terms.shape
    recipes = np.tile(np.eye(count), (policies, 1, 1))
    if count > 1:
        excess = sums.on_direction.copy()
        excess[:, 0] -= sums.wanted
        # Least squares between what stays unbalanced and the noise that balancing it adds.
        effect, cost = excess[:, 1:2], _DIRECTION_PENALTY * sums.products[:, 1, 1:2]
        recipes[:, :, 1] -= excess * effect / (effect**2 + cost + 1e-9)
    return recipes


def _squared_size(sums: _Sums, recipe: Floats) -> Floats:
    result: Floats = np.einsum("pi,pij,pj->p", recipe, sums.products, recipe)
    return result


def _combined(candidates: Weighted, recipe: Floats) -> Weighted:
    return candidates._replace(weights=(recipe[:, None] @ candidates.weights)[:, 0])


def _least_variance(sums: _Sums, balancing: Floats, controls: Floats, rows: int) -> Floats:
    """-Var(controls' terms)^-1 Cov(their terms, scores): control variates. Shaped (policies, k, 1)."""
    identity = np.eye(controls.shape[1])
    ridge = 1e-3 * _squared_size(sums, balancing)[:, None, None] * identity
    noise = sums.squared_residuals[:, None, None] / rows
    variance = (controls @ sums.products @ controls.mT + ridge) * noise + 1e-300 * identity
    mean_score = (sums.scores + np.vecdot(balancing, sums.terms)) / rows
    with_own_terms = np.vecdot(sums.term_products, balancing[:, None])
    covariance = sums.terms_by_scores + with_own_terms - mean_score[:, None] * sums.terms
    result: Floats = -np.linalg.solve(variance, controls @ covariance[:, :, None])
    return result
