"""How well some columns predict a probability on held-out rows.

The learners suit what policies are made of: weighted sums, thresholds, products, trees and look-up tables.
Columns are standardised, and rows are along the last axis. Loading scikit-learn takes about a second, so
import this module only when it is needed.
"""

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from sklearn.neighbors import KNeighborsRegressor  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from ..core.arrays import Bools, Floats, Ints
from ..core.blas import borrow_blas_threads
from ..core.process import ignoring_warnings

EXACT = 1e-4
"""A share of the variance below which an error is rounding or the learner's own."""
_BINS = 255
# Squared z-scores. A plain column needs less evidence than a product, of which there are many more.
_COLUMN_EVIDENCE, _PRODUCT_EVIDENCE = 4, 16
_ROUNDS, _PRODUCTS_A_ROUND = 8, 8


def held_out_errors(columns: Floats, steps: Ints | None, target: Floats, fold: Bools) -> Floats:
    """Each row's squared error as a share of the variance, from the best learner fitted on the other fold."""
    target = (target - target.min()) / np.ptp(target)
    if steps is None and not len(columns):
        return np.asarray((target - target.mean()) ** 2 / target.var())
    errors = np.empty(len(target))
    # On so few rows, threads only wait for each other. The loan restores BLAS even if calls overlap.
    with borrow_blas_threads(), threadpool_limits(1, user_api="openmp"):
        for train in (fold, ~fold):
            inputs = columns if steps is None else np.vstack([columns, *_step_columns(steps, target, train)])
            errors[~train] = _least_errors(inputs, target, train)
    return np.asarray(errors / target.var())


def _least_errors(inputs: Floats, target: Floats, train: Bools) -> Floats:
    log_odds = _log_odds(inputs, target, train)
    logistic = expit(log_odds)
    neighbours = KNeighborsRegressor(1, algorithm="brute").fit(inputs[:, train].T, target[train])
    predictions = [logistic[~train], neighbours.predict(inputs[:, ~train].T)]
    if min(np.mean((own - target[~train]) ** 2) for own in predictions) > EXACT * target.var():
        # Trees approach a slanted boundary slowly, so they are handed the fitted ones.
        bins = _binned(np.vstack([inputs, log_odds, log_odds > 0, _side(inputs, target, train)]))
        predictions += [_boosted(bins, target, start, train) for start in (logistic, np.zeros(len(target)))]
    return np.asarray(min(((own - target[~train]) ** 2 for own in predictions), key=np.sum))


def _step_columns(steps: Ints, target: Floats, train: Bools) -> list[Floats]:
    """The step, and the target's mean there, which lets any pattern over the steps be learned."""
    totals = np.bincount(steps, (target - target.mean()) * train)
    means = totals / np.maximum(np.bincount(steps, train), 1)
    return [(steps - steps.mean()) / (steps.std() or 1), means[steps] / target.std()]


def _log_odds(inputs: Floats, target: Floats, train: Bools) -> Floats:
    """From a logistic fit to those columns, and products of two, that its residuals call for."""
    factors = np.vstack([np.ones(len(target)), inputs])  # so a plain column is a product with the first
    terms, log_odds = factors[:1], np.zeros(len(target))
    unused = np.triu(np.ones((len(factors), len(factors)), dtype=bool))
    for _ in range(_ROUNDS):
        residuals = target - expit(log_odds)
        wanted = _wanted_products(factors[:, train], residuals[train], unused)
        if not wanted.any():
            break
        unused &= ~wanted
        left, right = np.nonzero(wanted)
        terms = np.vstack([terms, factors[left] * factors[right]])
        log_odds = _logistic(terms[:, train], target[train]) @ terms
    return log_odds


def _wanted_products(factors: Floats, residuals: Floats, unused: Bools) -> Bools:
    """The pairs of factors whose product goes with the residuals, by a robust score test."""
    covariances = (factors * residuals) @ factors.T
    variances = (factors * residuals) ** 2 @ (factors**2).T
    evidence = unused * covariances**2 / (variances + 1e-12)
    plain, products = evidence[:1], evidence[1:]
    last_taken = np.sort(products, axis=None)[-_PRODUCTS_A_ROUND:].min(initial=np.inf)
    wanted = np.vstack([plain > _COLUMN_EVIDENCE, (products > _PRODUCT_EVIDENCE) & (products >= last_taken)])
    # A product of centred columns stands for the user's own only beside its two factors.
    wanted[0] |= wanted[1:].any(axis=0)
    wanted[0, 1:] |= wanted[1:].any(axis=1)
    return wanted & unused


def _side(inputs: Floats, target: Floats, train: Bools) -> Bools:
    """Each row's side of the plane that best parts high from low targets, with exceptions set aside."""
    terms, high, kept = np.vstack([np.ones(len(target)), inputs]), (target > 0.5).astype(float), train
    for _ in range(4):
        log_odds = _logistic(terms[:, kept], high[kept]) @ terms
        before, kept = kept, train & (np.abs(high - expit(log_odds)) < 0.8)
        if np.array_equal(before, kept):
            break
    return np.asarray(log_odds > 0)


def _logistic(terms: Floats, target: Floats) -> Floats:
    """The coefficients. A target of p is a success with weight p and a failure with weight 1 - p."""
    weights = np.concatenate([target, 1 - target]) + 1e-12  # scikit-learn needs some of each class
    outcomes = np.repeat([1, 0], len(target))
    model = LogisticRegression(C=1000, fit_intercept=False, solver="newton-cholesky", tol=1e-6, max_iter=12)
    # A threshold's coefficients grow without end, and a few steps are enough to place it.
    with ignoring_warnings():
        model.fit(np.tile(terms, 2).T, outcomes, sample_weight=weights)
    return np.asarray(model.coef_[0])


def _binned(columns: Floats) -> Ints:
    """Each value's bin by rank, found once for both boosters."""
    ranks = np.array([np.searchsorted(np.sort(column), column) for column in columns])
    return np.asarray(ranks * _BINS // columns.shape[1])


def _boosted(bins: Ints, target: Floats, start: Floats, train: Bools) -> Floats:
    """The held-out rows' predictions. The target has no noise, so a few bold steps are best."""
    trees = HistGradientBoostingRegressor(
        max_iter=12, learning_rate=0.8, max_depth=4, min_samples_leaf=1, l2_regularization=1,
        early_stopping=False, random_state=0,
    )  # fmt: skip
    trees.fit(bins[:, train].T, (target - start)[train])
    return np.asarray(np.clip(start[~train] + trees.predict(bins[:, ~train].T), 0, 1))
