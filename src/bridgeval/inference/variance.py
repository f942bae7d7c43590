"""The parts of the variance beyond the spread of the scores, as pure functions.

Each gives a covariance across policies, of sums over episodes.
"""

import numpy as np

from ..core.arrays import Floats, Ints
from .cells import CellSums

WEAKEST_PROXIES = 5.0
"""The first-stage F statistic at which an interval runs to infinity."""

# With this many added to the count, a normal interval for a Poisson mean covers about as the exact one does.
_UNSEEN_EVENTS = 2.5
_STEP_CORRELATION = 0.3


def squared_bias(bias: Floats) -> Floats:
    """b b', for a bias whose size is estimated but which stays in the value."""
    return np.outer(bias, bias)


def imbalance(steps: list[Floats], *, stationary: bool) -> Floats:
    """(1 - c) sum_t s_t^2 + c (sum_t s_t)^2, where s_t^2 is the posterior variance of a step's imbalance.

    Steps that resemble each other are shrunk the same way, so their errors have a correlation c.
    """
    correlation, independent = 1.0 if stationary else _STEP_CORRELATION, np.sum(steps, 0)
    added_up = np.sqrt(np.diagonal(steps, 0, 1, 2)).sum(0) ** 2
    factor = np.sqrt(1 - correlation + correlation * added_up / (independent.diagonal() + 1e-300))
    result: Floats = independent * np.outer(factor, factor)
    return result


def weak_proxies(sampling: Floats, strength: Floats) -> Floats:
    """A step's sampling variance times 5 / (F - 5), which like Fieller's interval runs to infinity."""
    margin = np.where(strength > WEAKEST_PROXIES, strength - WEAKEST_PROXIES, np.inf)
    factor = np.sqrt(WEAKEST_PROXIES / margin)
    result: Floats = sampling * np.outer(factor, factor)
    return result


def squared_event_size(second: Floats, fourth: Floats, rows: int) -> Floats:
    """E r^4 / E r^2 - 3 E r^2, from sums: about 0 for normal noise, and a rare jump's square."""
    result: Floats = np.maximum(fourth / (second + 1e-300) - 3 * second / rows, 0)
    return result


def rare_events(weight_products: Floats, absolute_weights: Floats, squared_size: Floats) -> Floats:
    """2.5 size^2 (sum w^2 / sum |w|)^2: what a few more events would add on typically weighted rows.

    The spread of the scores is blind to those: an action with no deaths in 38 rows would look certain.
    """
    scale = np.sqrt(_UNSEEN_EVENTS * squared_size * weight_products.diagonal()) / (absolute_weights + 1e-300)
    result: Floats = weight_products * np.outer(scale, scale)
    return result


def extrapolation(mass: Floats, noise: Floats) -> Floats:
    """mass^2 noise: where the log has no rows, the bridge may be off by as much as one row's noise."""
    return squared_bias(mass * np.sqrt(noise))


def post_stratification(cells: CellSums, noise: Floats, *, with_empty: bool) -> tuple[Floats, Floats]:
    """b = sum_c imbalance_c mean(residuals_c), and its covariance sum_c imbalance_c^2 noise / rows_c.

    b is how far the values would move if the weights were made to balance each cell as well (Holt and Smith
    1979). If empty cells count, the bridge there is taken to be as unsure as one row would leave it.
    """
    bias = (cells.imbalance * cells.residuals / np.maximum(cells.rows, 1)).sum((0, 1))
    rows = np.where(cells.rows > 0, cells.rows, 1 if with_empty else np.inf)
    deviations = (cells.imbalance * np.sqrt(noise / rows)).reshape(-1, len(noise))
    return bias, deviations.T @ deviations


def thin_overlap(steps: list[tuple[Floats, Floats]]) -> Floats:
    """b b' + V, from post-stratifying on cells that hold ever fewer of an action's rows.

    Where an action is rare, the weights lean on rows from elsewhere, and the scores show none of that risk.
    """
    biases, covariances = zip(*steps, strict=True)
    return squared_bias(np.sum(biases, 0)) + imbalance(list(covariances), stationary=False)


def missed_shapes(steps: list[tuple[Floats, Floats]]) -> Floats:
    """(2 b)(2 b)' - 8 V, from post-stratifying on a grid. A contrast's part is then floored at 0.

    What the features miss is missing from the bridge and the weights alike, so only another learner can see
    the bias. A grid sees about half of what lies along a boundary. Its own noise V is taken off twice over.
    """
    bias, covariance = (np.sum(part, 0) for part in zip(*steps, strict=True))
    result: Floats = 4 * (squared_bias(bias) - 2 * covariance)
    return result


def unresolved_bias(confounding: Floats | float, masses: Floats, counts: Ints) -> Floats:
    """sum_a mass_a C_a / share_a: the bias from a covariance C_a of action a with the response.

    That is the omitted-variable formula. `masses` are shaped (actions, policies).
    """
    result: Floats = (confounding * counts.sum() / np.maximum(counts, 1)) @ masses
    return result


def degrees_of_freedom(second: float, fourth: float, units: int) -> float:
    """2 / (sum x^4 / (sum x^2)^2 - 1 / n), after Satterthwaite (1946).

    A variance that rests on a few heavy episodes is itself uncertain.
    """
    unevenness = fourth / second**2 - 1 / units
    return float(min(max(2 / unevenness, 2), units - 1) if unevenness > 0 else units - 1)
