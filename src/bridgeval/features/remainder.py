"""Where the chosen features most likely fall short, and by how much."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import Span, invert, second_moments, squares
from .grids import least_explained
from .pilot import Pilot
from .regions.model import Regions

# The chi-squared statistic that a search needs before it adds a coefficient, and so leaves behind for each.
_PRICE = 10.0


class Remainder(NamedTuple):
    suspects: Ints
    """The variables along which most is left unexplained."""
    confounding: Floats | float
    """For each action, its covariance with the response through what no region has caught."""


NO_REMAINDER = Remainder(np.empty(0, np.intp), 0.0)


def suspect_variables(pilot: Pilot, regions: Regions, values: Floats, bends: Floats, fitted: Span) -> Ints:
    """What is missed most likely lies along the variables in which most was found."""
    found = bends.diagonal().copy()
    if len(regions):
        beyond = pilot.everything_linear.residual(values)
        gram = second_moments(beyond) + 1e-6 * np.eye(len(regions))
        heights = np.linalg.solve(gram, beyond @ pilot.mean_response[0] / len(pilot))
        found += heights**2 * squares(beyond) / len(pilot) @ regions.uses(len(found))
    # The variables of one region tie, and then the one with the clearer slope comes first.
    slopes = np.abs(pilot.columns[0] @ pilot.mean_response[0]) / len(pilot)
    ranked = [at for at in np.argsort(-found * (1 + slopes / 100)).tolist() if found[at] > 1e-12]
    return least_explained(pilot.columns[0], ranked, fitted.residual(pilot.mean_response)[0])


def unresolved_confounding(pilot: Pilot, regions: Regions, values: Floats, terms: Floats) -> Floats | float:
    """(price / m) sum_r coefficients_r t_y t_a / (t_y^2 + t_a^2) sigma_y sigma_a, for each action a.

    A search on m rows stops when a further coefficient would not pay its price. So it misses about that
    much of a shape for each one that it took: too little to see, but all confounding the same way. What it
    misses of region r is shared between the response y and the action as the region's t statistics are.
    """
    if not len(regions):
        return 0.0

    def statistics(known: Span, targets: Floats) -> tuple[Floats, Floats]:
        columns, targets = known.residual(values), known.residual(targets)
        inverse = invert(columns @ columns.T + 1e-3 * np.eye(len(columns)))
        heights = inverse @ (columns @ targets.T)
        noise = np.sqrt(squares(targets - heights.T @ columns) / len(pilot)) + 1e-9
        return heights / noise / np.sqrt(inverse.diagonal())[:, None], noise

    on_response, response_noise = statistics(pilot.everything_linear.including(terms), pilot.mean_response)
    state = pilot.constant.including(np.concatenate([pilot.scaled[0], terms]))
    on_actions, action_noise = statistics(state, pilot.flags)
    both = on_response**2 + squares(on_actions)[:, None] * (1 - 1 / len(pilot.flags)) + 1
    coefficients = np.array([len(regions.boundaries[sides[-1][0]].products) for sides in regions.sides])
    shared: Floats = coefficients @ (on_response * on_actions / both)
    return _PRICE / len(pilot) * shared * response_noise * action_noise
