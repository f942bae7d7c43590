"""Choosing the functions of the state that a step needs, from the pilot rows.

A function biases the answer by the product of its links with the response and with the action. One that is
faint on one side may be strong on the other, so it is kept if it shows on either (Belloni, Chernozhukov and
Hansen 2014). One that drives both proxies would pass for hidden state, so the proxies count too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import Span, instrumented_residuals, second_moments, whitening
from .basis import StateBasis
from .metric import bends_of
from .pilot import Pilot
from .regions.search import find_regions
from .remainder import NO_REMAINDER, Remainder, suspect_variables, unresolved_confounding
from .terms import NO_TERMS, Dictionary, Terms


class StateSelection(NamedTuple):
    basis: StateBasis
    bends: Floats
    """Where the response bends, as an outer product of gradients in the scaled columns."""
    remainder: Remainder

    @classmethod
    def linear(cls, pilot: Pilot) -> "StateSelection":
        scaling = pilot.scalings[0]
        return cls(StateBasis(scaling, NO_TERMS), np.zeros((len(scaling),) * 2), NO_REMAINDER)


def select_state(pilot: Pilot, rows: int) -> StateSelection:
    """Regions where levels differ; then smooth terms; then regions where the fit so far shows effects to."""
    variables, columns = pilot.columns[0], len(pilot.scaled[0])
    linear = pilot.constant.including(pilot.scaled[0])
    others = np.concatenate([pilot.contrasts, *pilot.scaled[1:]])
    response = pilot.constant.including(linear.residual(others)).residual(pilot.mean_response)
    regions = find_regions(variables, columns, linear, np.concatenate([response, others]), pilot.units)

    values = regions(variables)
    terms, bends = _smooth_terms(pilot, rows, values)
    smooth = terms(variables)[0]
    known = linear.including(np.concatenate([values, smooth]))
    remainder = Remainder(
        suspect_variables(pilot, regions, values, bends, known.including(others)),
        unresolved_confounding(pilot, regions, values, smooth),
    )
    regions += find_regions(variables, columns, known, _effects(pilot, known), pilot.units)
    basis = StateBasis(pilot.scalings[0], terms, regions)
    basis = replace(basis, indices=_indices(basis(pilot.rows.state).unpenalised, response, pilot.contrasts))
    return StateSelection(basis, bends[:columns, :columns], remainder)


def _indices(columns: Floats, response: Floats, contrasts: Floats) -> Floats:
    """A risk score and a propensity score, standardised. An effect that varies is apt to vary with these."""
    means = columns.mean(1, keepdims=True)
    to_white = whitening(second_moments(columns - means))
    white = to_white @ (columns - means)
    fits = (
        np.linalg.svd(target @ white.T / len(white.T), full_matrices=False)
        for target in (response, contrasts)
    )
    leading = [directions[0] for _, sizes, directions in fits if sizes.size and sizes[0] > 1e-6]
    slopes = np.reshape(leading, (-1, len(white))) @ to_white
    return np.column_stack([-slopes @ means, slopes])


def _smooth_terms(pilot: Pilot, rows: int, regions: Floats) -> tuple[Terms, Floats]:
    """Curves and products of the state's columns, and where they show the response to bend."""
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
        leading = np.linalg.svd(slopes, full_matrices=False)[2][:, 0]
        directions[len(state) :, : len(state)] = leading @ to_white

    proxies = pilot.actions_and_state.residual(np.concatenate(pilot.scaled[1:]))
    choices = Span(white / np.sqrt(len(pilot))).residual(pilot.contrasts)
    responses, known = np.concatenate([pilot.unexplained, proxies, choices]), pilot.actions_and_state
    if len(regions):
        known = known.including(regions)
        count = len(pilot.unexplained)
        responses[:count] = pilot.everything_linear.including(regions).residual(pilot.unexplained)
        responses[count : -len(choices)] = known.residual(proxies)
        responses[-len(choices) :] = pilot.constant.including(np.concatenate([white, regions])).residual(
            choices
        )
    curve_count = int(np.clip(np.log2(rows) - 3, 4, 12))
    dictionary = Dictionary(variables, directions, curve_count, len(state), len(state))
    terms, shares = dictionary.screen(known, responses, pilot.units)
    return terms, bends_of(pilot, terms, shares, len(variables))


def _effects(pilot: Pilot, state: Span) -> Floats:
    """The instrumented residual, times the action and times Z.

    Where the first's mean moves, so does the action's effect. Where the second's does, so does the bridge's
    slope on W, which ordinary residuals can miss: a fainter proxy flattens the slope that they show.
    """
    factors = state.residual(pilot.contrasts)
    given = state.joined(factors)
    residual, w, z = map(given.residual, (pilot.mean_response, *pilot.scaled[1:]))
    w, z = (whitening(second_moments(proxy)) @ proxy for proxy in (w, z))
    if len(w) and len(z):
        to_w, correlations, to_z = np.linalg.svd(w @ z.T / len(pilot), full_matrices=False)
        clear = max(np.count_nonzero(correlations**2 * len(pilot) > 100), 1)
        w, z = to_w.T[:clear] @ w, to_z[:clear] @ z
        residual, factors = instrumented_residuals(residual, w, z), np.concatenate([factors, z])
    result: Floats = factors * residual
    return result
