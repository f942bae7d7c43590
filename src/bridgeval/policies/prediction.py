"""How well some columns predict a probability on held-out rows.

The learners suit what policies are made of: weighted sums, thresholds, products, trees and look-up tables.
Columns are standardised, and rows are along the last axis.
"""

import numpy as np
from scipy.special import expit

from ..core.arrays import Bools, Floats, Ints

EXACT = 1e-4
"""A share of the variance below which an error is rounding or the learner's own."""
_BINS, _DEPTH, _TREES, _RATE = 256, 4, 12, 0.8


def held_out_errors(columns: Floats, steps: Ints | None, target: Floats, fold: Bools) -> Floats:
    """Each row's squared error as a share of the variance, from the best learner fitted on the other fold."""
    target = (target - target.min()) / np.ptp(target)
    errors = np.empty(len(target))
    for train in (fold, ~fold):
        inputs = np.vstack([columns, *([] if steps is None else _step_columns(steps, target, train))])
        index = _index(inputs, target, train)
        fits = [expit(index), _nearest(inputs, target, train)]
        if min(np.mean((fit - target)[~train] ** 2) for fit in fits) > EXACT * target.var():
            bins = _binned(np.vstack([inputs, index, index > 0, _side(inputs, target, train)]))
            fits += [_boost(bins, target, start, train) for start in (fits[0], np.zeros(len(target)))]
        errors[~train] = min(((fit - target)[~train] ** 2 for fit in fits), key=np.sum)
    return np.asarray(errors / target.var())


def _step_columns(steps: Ints, target: Floats, train: Bools) -> list[Floats]:
    """The step, and the target's mean there, which lets any pattern over the steps be learned."""
    totals = np.bincount(steps, (target - target.mean()) * train)
    means = totals / np.maximum(np.bincount(steps, train), 1)
    return [(steps - steps.mean()) / (steps.std() or 1), means[steps] / target.std()]


def _index(columns: Floats, target: Floats, train: Bools) -> Floats:
    """The log-odds of a logistic fit to the columns, and to the products that its residuals call for."""
    columns = np.vstack([np.ones(len(target)), columns])
    seen, target = columns[:, train], target[train]
    terms, weights, squares = columns[:1], np.zeros(1), seen**2
    unused = np.triu(np.ones((len(columns), len(columns)), dtype=bool))
    for _ in range(8):
        residual = target - expit(weights @ terms[:, train])
        scores = ((seen * residual) @ seen.T) ** 2 / ((squares * residual**2) @ squares.T + 1e-12) * unused
        # A plain column needs less evidence than a product, of which there are many more.
        wanted = scores > np.where(np.arange(len(columns)) == 0, 4, 16)[:, None]
        wanted[1:] &= scores[1:] >= np.sort(scores[1:], axis=None)[-8:].min(initial=np.inf)
        if not wanted.any():
            break
        left, right = np.nonzero(wanted)
        unused &= ~wanted
        terms = np.vstack([terms, columns[left] * columns[right]])
        weights = _logistic(terms[:, train], target)
    return np.asarray(weights @ terms)


def _side(columns: Floats, target: Floats, train: Bools) -> Bools:
    """Each row's side of the plane that best parts high from low targets, with exceptions set aside."""
    terms, high, kept = np.vstack([np.ones(len(target)), columns]), (target > 0.5).astype(float), train
    for _ in range(4):
        index = _logistic(terms[:, kept], high[kept]) @ terms
        kept = train & (np.abs(high - expit(index)) < 0.8)
    return np.asarray(index > 0)


def _logistic(terms: Floats, target: Floats) -> Floats:
    ridge, weights = 1e-3, np.zeros(len(terms))
    for _ in range(12):
        fit = expit(weights @ terms)
        curvature = (terms * (fit * (1 - fit))) @ terms.T + ridge * np.eye(len(terms))
        weights += np.linalg.solve(curvature, terms @ (target - fit) - ridge * weights)
    return weights


def _nearest(columns: Floats, target: Floats, train: Bools) -> Floats:
    seen, fit = columns[:, train], target.copy()
    closeness = columns[:, ~train].T @ seen
    closeness -= np.square(seen).sum(0) / 2
    fit[~train] = target[train][closeness.argmax(1)]
    return fit


def _binned(columns: Floats) -> Ints:
    """Each value's bin by rank, numbered so that no two columns share a bin."""
    ranks = np.array([np.searchsorted(np.sort(column), column) for column in columns])
    return np.asarray(ranks * _BINS // columns.shape[1] + _BINS * np.arange(len(columns))[:, None])


def _boost(bins: Ints, target: Floats, start: Floats, train: Bools) -> Floats:
    fit, seen, width = start.copy(), bins[:, train], len(bins) * _BINS
    for _ in range(_TREES):
        residual, node = (target - fit)[train], np.zeros(len(target), dtype=np.intp)
        tiled = np.tile(residual, len(bins))
        for nodes in 2 ** np.arange(_DEPTH):
            cells = (seen + width * node[train]).ravel()
            sums, counts = (
                np.bincount(cells, by, nodes * width).reshape(nodes, -1, _BINS).cumsum(2)
                for by in (tiled, None)
            )
            gains = sums**2 / (counts + 1e-9) + (sums[..., -1:] - sums) ** 2 / (
                counts[..., -1:] - counts + 1e-9
            )
            cut = gains.reshape(nodes, -1).argmax(1)[node]
            node = 2 * node + (bins[cut // _BINS, np.arange(len(target))] > cut)
        sizes = np.bincount(node[train], minlength=2**_DEPTH)
        fit += _RATE * (np.bincount(node[train], residual, 2**_DEPTH) / (sizes + 1))[node]
    return np.clip(fit, 0, 1)
