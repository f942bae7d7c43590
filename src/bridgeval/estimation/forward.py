"""The forward pass, which turns fitted bridges into one score for each episode and policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..arrays import Floats
from ..features.basis import action_flags
from ..settings import Settings
from .backward import FittedStep
from .identification import Audit
from .weights import Weights, solve_weights

_WEIGHT_PENALTY = 0.2


@dataclass(frozen=True)
class Scores:
    scores: Floats
    """Shaped (policies, episodes). Their mean is the fully debiased estimate."""
    contributions: Floats
    """Each step's part of the reported value, shaped (policies, steps)."""


Observer: TypeAlias = Callable[[FittedStep, Floats, Weights], object]
"""Sees each step in order, with the weights that arrive at its rows and those that it solved for."""


def run_forward(steps: Sequence[FittedStep], settings: Settings, audit: Audit, observe: Observer) -> Scores:
    """score = v_1 + sum_t w_t (y_t - q_t), where w_t balances the features of step t."""
    policies, episodes = steps[0].v.shape
    debias = settings.method in ("proximal", "fqe")
    factor = (settings.weight_penalty or _WEIGHT_PENALTY) if debias else 1.0
    scores, arriving = steps[0].v.copy(), np.ones((policies, episodes))
    contributions, debiasing = np.zeros((2, policies, len(steps)))
    chance = np.zeros(policies)

    def record(index: int, found: Weights, residuals: Floats, own: Floats | float) -> Floats:
        # Leaving each row out of its own fit removes a bias that would otherwise add up over the steps.
        left_out = (found.weights - own) * residuals * (found.leverage / (1 - found.leverage))
        terms: Floats = found.weights * residuals + left_out
        scores[:, : terms.shape[1]] += terms
        contributions[:, index] += left_out.sum(1)
        if debias:
            debiasing[:, index] += found.debiasing
            chance[:] += found.debiasing_variance
            audit.covariance += found.unbalanced / episodes**2
        return terms

    for index, step in enumerate(steps):
        rows, regression = step.rows, step.regression
        taken = step.probabilities[rows.action, :, np.arange(len(rows))].T
        direction = controls = None
        if debias:
            # Policies tend to change where an action's effect does, so the weights balance the policy too.
            shares = np.maximum(np.bincount(rows.action, minlength=len(step.probabilities)), 1) / len(rows)
            expected = np.tensordot(1 / shares, step.probabilities**2, 1)
            direction = taken / shares[rows.action], np.vecdot(arriving, expected)
        # The past is no instrument where fqe leaves hidden state out, nor for an imputed future.
        if settings.method == "proximal" and index and step.imputation is None:
            controls = np.array([arriving, arriving * taken]), scores[:, : len(rows)]
        target = regression.blocks.embed(step.probabilities * arriving)
        found = solve_weights(
            regression, target, factor, leave_one_out=debias, direction=direction, controls=controls
        )
        terms = record(index, found, regression.residuals, arriving * taken)
        contributions[:, index] += np.vecdot(arriving, step.v) + np.vecdot(
            found.weights, rows.reward - step.q
        )
        audit.check(index + 1, step, arriving, found, terms)
        observe(step, arriving, found)

        leaving = settings.discount * found.weights
        arriving = leaving[:, : len(steps[index + 1].rows) if index + 1 < len(steps) else 0]
        if (imputation := step.imputation) is not None:
            # Episodes that were cut off hand their weight on to those like them that went on.
            lost, censored = leaving[:, rows.censored], imputation.censored
            target = censored.embed(action_flags(censored.rows, censored.actions)[:, None] * lost)
            passed = solve_weights(imputation.regression, target, factor, leave_one_out=debias)
            terms = record(index, passed, imputation.regression.residuals, 0.0)
            handed = passed.weights * imputation.regression.residuals
            unmatched = np.einsum("afp,afp->p", target, imputation.regression.coefficients)
            contributions[:, index] += (
                unmatched + handed.sum(1) - np.vecdot(passed.weights, steps[index + 1].v)
            )
            arriving = arriving + passed.weights
            audit.check_censoring(index + 1, imputation, lost)
    audit.finish()

    # Debiasing adds noise, so it is kept in proportion to how far it stands out from chance.
    size = debiasing.sum(1) ** 2
    dropped = chance / (size + chance + 1e-300)
    return Scores(scores, (contributions - dropped[:, None] * debiasing) / episodes)
