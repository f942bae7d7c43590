"""Choosing a step's terms and its kernel's metric from the pilot rows."""

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import Span, centred, principal_axes, second_moments, squares, whitening
from .basis import ActionProxyBasis, StateColumns
from .pilot import Pilot
from .terms import Dictionary, Terms

# Expected false terms a step. A false instrument costs more: it drags the fit toward the confounded one.
_FALSE_TERMS, _FALSE_INSTRUMENTS = 0.1, 0.01
_ISOTROPIC_SHARE = 0.1


def state_terms(pilot: Pilot, rows: int) -> tuple[Terms, Floats]:
    """Nonlinear terms of the state that predict the response, a proxy or the action.

    A term that drives both proxies would otherwise pass for shared hidden state, and one that drives the
    action for none of the imbalance that it causes. Also returns where the response bends.
    """
    variables, state = pilot.columns[0], pilot.scaled[0]
    directions = np.zeros((len(state) + 2 * (len(state) > 1), len(variables)))
    directions[: len(state), : len(state)] = np.eye(len(state))
    to_white = whitening(second_moments(state))
    white = to_white @ state
    if len(to_white) > 1:
        # Rewards often bend along the index that they rise along, overall or differently by action.
        by_action = pilot.actions.basis[:, None] * pilot.actions.residual(pilot.responses)
        beyond_common = pilot.actions.basis[:, None] * pilot.unexplained[: len(pilot.responses)]
        slopes = np.stack([by_action, beyond_common]).reshape(2, -1, len(pilot)) @ white.T
        directions[len(state) :, : len(state)] = (
            np.linalg.svd(slopes, full_matrices=False)[2][:, 0] @ to_white
        )

    proxies = pilot.actions_and_state.residual(np.concatenate(pilot.scaled[1:]))
    choices = Span(white / np.sqrt(len(pilot))).residual(pilot.contrasts)
    curve_count = int(np.clip(np.log2(rows) - 3, 4, 12))
    terms, shares = Dictionary(variables, directions, curve_count, len(state), len(state)).screen(
        pilot.actions_and_state,
        np.concatenate([pilot.unexplained, proxies, choices]),
        _FALSE_TERMS,
        pilot.units,
    )
    return terms, _bends(pilot, terms, shares, len(variables))[: len(state), : len(state)]


def instrument_terms(pilot: Pilot, basis: ActionProxyBasis, state: StateColumns) -> Terms:
    """Curves of Z, and its products with the state and the action, that help to predict W."""
    variables, _ = basis.variables(pilot.rows, state, pilot.flags)
    count = len(basis.scaling)
    known = pilot.actions_and_state.including(
        np.concatenate([state.unpenalised[len(state.scaled) :], variables[:count]])
    )
    partners = count + len(state.scaled) + len(pilot.flags)
    dictionary = Dictionary(variables, np.eye(count, len(variables)), 3, count, partners)
    return dictionary.screen(known, known.residual(pilot.scaled[1]), _FALSE_INSTRUMENTS, pilot.units)[0]


def proxy_terms(pilot: Pilot, inputs: Floats, proxies: int) -> tuple[Terms, Floats, float]:
    """Curves of W's variates, the last `proxies` of the inputs, and their products with the other inputs.

    A kernel alone shrinks these away when proxies are faint, and with them part of the confounding. So a
    term is kept if it predicts either the response or the action. Also returns where the response bends,
    and the share of it that the curves explain.
    """
    order = np.roll(np.arange(len(inputs)), proxies)
    dictionary = Dictionary(inputs[order], np.eye(proxies, len(inputs)), 3, proxies, len(inputs))
    linear = Span(np.full((1, len(pilot)), len(pilot) ** -0.5)).including(np.concatenate(pilot.scaled))
    responses = np.concatenate([pilot.unexplained, linear.residual(pilot.contrasts)])
    terms, shares = dictionary.screen(linear, responses, _FALSE_TERMS, pilot.units)
    bends = np.zeros((len(inputs),) * 2)
    bends[order[:, None], order] = _bends(pilot, terms, shares, len(inputs))
    return terms, bends, float(_explained(pilot, shares[: len(terms.chosen_curves)]).sum())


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


def _explained(pilot: Pilot, shares: Floats) -> Floats:
    """The variance of the responses that each term explains, in common and by action."""
    variance = squares(pilot.unexplained) / len(pilot)
    variance[len(pilot.responses) :] /= max(squares(pilot.contrasts).sum() / len(pilot), 1e-12)
    result: Floats = shares[:, : len(variance)] @ variance
    return result


def _bends(pilot: Pilot, terms: Terms, shares: Floats, size: int) -> Floats:
    """The terms' part of the gradient outer product, from the variance of the response that each explains."""
    if not len(terms):
        return np.zeros((size, size))
    explained = _explained(pilot, shares)
    curved, products = len(terms.chosen_curves), len(terms.left)
    directions = terms.directions[terms.chosen_curves // terms.curve_count]
    bends: Floats = 2 * (directions.T * explained[:curved]) @ directions
    for factor in (terms.left, terms.right):
        np.add.at(bends, (factor, factor), explained[curved : curved + products])
    return bends
