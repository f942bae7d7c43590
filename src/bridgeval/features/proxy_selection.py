"""Choosing the nonlinear functions of the proxies that a step needs, from the pilot rows."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import instrumented_residuals
from .basis import ActionProxyBasis, StateColumns
from .metric import bends_of, explained_variance
from .pilot import Pilot
from .terms import Dictionary, Terms

# With the most curves, a bridge can take any values at eight grades of a proxy.
_LEAST_CURVES, _MOST_CURVES = 3, 6
# A first-stage F statistic.
_ESTIMABLE = 25


class ProxySelection(NamedTuple):
    terms: Terms
    """In W's variates and then the state's modifiers."""
    bends: Floats
    """Where the response bends, in the scaled state and then W's variates."""
    curved_share: float
    """How much of the response the curves of W explain."""


def instrument_terms(pilot: Pilot, basis: ActionProxyBasis, state: StateColumns) -> Terms:
    """Curves of Z, and its products with the state and the action, that help to predict W."""
    variables, _ = basis.variables(pilot.rows, state, pilot.flags)
    count = len(basis.scaling)
    known = pilot.actions_and_state.including(np.concatenate([state.learnt, variables[:count]]))
    partners = count + len(state.modifiers) + len(pilot.flags)
    dictionary = Dictionary(variables, np.eye(count, len(variables)), _LEAST_CURVES, count, partners)
    return dictionary.screen(known, known.residual(pilot.scaled[1]), pilot.units)[0]


def select_proxy_terms(
    pilot: Pilot, state: StateColumns, w: Floats, z: Floats, instruments: ActionProxyBasis
) -> ProxySelection:
    """Curves of W's variates `w`, and their products with each other and with the state.

    A kernel alone shrinks these away when proxies are faint, and with them part of the confounding. So a term
    is kept on any of three grounds. It predicts the response or the action; or the same term in Z's variates
    `z` predicts the instrumented residual; or the proxies' strength varies with its factor of the state.
    """
    rank, modifiers = len(w), state.modifiers
    size = rank + len(modifiers)

    def dictionary(variates: Floats) -> Dictionary:
        return Dictionary(np.concatenate([variates, modifiers]), np.eye(rank, size), _MOST_CURVES, rank, size)

    linear = pilot.constant.including(np.concatenate([*pilot.scaled, state.learnt]))
    responses = linear.residual(np.concatenate([pilot.unexplained, pilot.contrasts]))
    ordinary, shares = dictionary(w).screen(linear, responses, pilot.units)
    given = pilot.actions_and_state.including(state.learnt)
    residuals = instrumented_residuals(given.residual(pilot.responses), given.residual(w), z)
    instrumented, _ = dictionary(z).screen(given.including(z), residuals, pilot.units)

    # Curves have about the square of their variates' correlation. Any that the log can estimate are kept,
    # since a test would drop just those that bias the answer by about a standard error.
    correlations = np.vecdot(given.residual(w), z) / len(pilot)
    is_estimable = len(pilot) * correlations**4 > _ESTIMABLE
    pairs, orders = set[tuple[int, int]](), dict.fromkeys(np.flatnonzero(is_estimable).tolist(), 1)
    for found in (ordinary, instrumented):
        pairs.update(zip(found.left.tolist(), found.right.tolist(), strict=True))
        for direction, curve in zip(*np.divmod(found.chosen_curves, found.curve_count), strict=True):
            variate = int(found.directions[direction].argmax())
            orders[variate] = max(orders.get(variate, 0), int(curve) + 1)
    for modifier in (instruments.terms.right - len(instruments.scaling)).tolist():
        if 0 <= modifier < len(modifiers):
            pairs.update((variate, rank + modifier) for variate in range(rank))

    count = max([_LEAST_CURVES, *orders.values()])
    left, right = np.array(sorted(pairs), np.intp).reshape(-1, 2).T
    terms = Terms(
        np.eye(rank, size)[sorted(orders)], count, count * np.arange(len(orders)), left, right, left[:0]
    )
    state_first = np.roll(np.arange(rank + len(state.scaled)), -rank)
    bends = bends_of(pilot, ordinary, shares, size)[np.ix_(state_first, state_first)]
    return ProxySelection(
        terms, bends, float(explained_variance(pilot, shares[: len(ordinary.chosen_curves)]).sum())
    )
