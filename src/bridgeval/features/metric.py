"""Stretching a kernel's inputs along the directions in which the bridge changes."""

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import centred, principal_axes, second_moments, squares
from .pilot import Pilot
from .terms import Terms

_ISOTROPIC_SHARE = 0.1


def learn_metric(pilot: Pilot, inputs: Floats, instruments: Floats, bends: Floats) -> Floats:
    """A map that stretches the kernel's inputs, the state and W's variates, where the bridge changes.

    It is the root of the bridge's mean gradient outer product, read off a linear fit for each action and
    the screened terms, plus a share for every direction. `instruments` has unit covariance with `inputs`.
    """
    state, proxies = len(inputs) - len(instruments), len(instruments)
    axes, deviations = principal_axes(second_moments(centred(inputs[:state])))
    back = np.zeros((len(inputs), len(axes) + proxies))
    back[:state, : len(axes)], back[state:, len(axes) :] = (axes / deviations).T, np.eye(proxies)
    probes = np.concatenate([axes / deviations @ centred(inputs[:state]), instruments])

    responses, rows = pilot.actions.residual(pilot.responses), len(pilot)
    residual = pilot.actions_and_state.including(instruments).residual(responses)
    common = responses @ probes.T / rows
    own = (pilot.actions.basis[:, None] * residual).reshape(-1, rows) @ probes.T / np.sqrt(rows)
    noise = squares(probes) * squares(residual).sum() * len(pilot.flags) / rows**3
    sizes, slopes = np.linalg.eigh(common.T @ common + own.T @ own - np.diag(noise))
    slopes = back @ slopes * np.sqrt(np.maximum(sizes, 0))
    gradients = slopes @ slopes.T + bends

    axes, deviations = principal_axes(second_moments(centred(inputs)))
    sizes, turn = np.linalg.eigh((axes * deviations) @ gradients @ (axes * deviations).T)
    sizes = np.maximum(sizes, 0) + 1e-12
    sizes = (1 - _ISOTROPIC_SHARE) * sizes / sizes.sum() + _ISOTROPIC_SHARE / max(len(sizes), 1)
    result: Floats = (turn * np.sqrt(sizes)).T @ (axes / deviations)
    return result


def explained_variance(pilot: Pilot, shares: Floats) -> Floats:
    """The variance of the responses that each term explains, in common and by action."""
    variance = squares(pilot.unexplained) / len(pilot)
    variance[len(pilot.responses) :] /= max(squares(pilot.contrasts).sum() / len(pilot), 1e-12)
    result: Floats = shares[:, : len(variance)] @ variance
    return result


def bends_of(pilot: Pilot, terms: Terms, shares: Floats, size: int) -> Floats:
    """The terms' part of the gradient outer product, from the variance of the response that each explains."""
    if not len(terms):
        return np.zeros((size, size))
    explained = explained_variance(pilot, shares)
    curved, products = len(terms.chosen_curves), len(terms.left)
    directions = terms.directions[terms.chosen_curves // terms.curve_count]
    bends: Floats = 2 * (directions.T * explained[:curved]) @ directions
    for factor in (terms.left, terms.right):
        np.add.at(bends, (factor, factor), explained[curved : curved + products])
    return bends
