"""An allowance for large, rare outcomes that the rows which carry the weights happen to lack.

The spread of the scores is blind to those: an action with no deaths in 38 rows would look certain.
"""

import numpy as np

from ..core.arrays import Floats
from ..core.linalg import squares
from ..core.shards import Shards, total
from ..features.sample import Sample

# With this many added to the count, a normal interval for a Poisson mean covers about as the exact one does.
_UNSEEN_EVENTS = 2.5


def event_sizes(residuals: Shards[Floats], noise: Floats, rows: int) -> Floats:
    """E r^4 / E r^2 - 3 E r^2: about 0 for normal noise, and a jump's square where jumps are rare."""
    second, fourth = total(_powers, residuals, noise[:, None] + 1e-300)
    result: Floats = noise * np.maximum(fourth / (second + 1e-300) - 3 * second / rows, 0)
    return result


def unseen_events(weights: Shards[Floats], sizes: Floats) -> Floats:
    """The covariance, as sums over episodes, that a few more events would add on typically weighted rows."""
    products, mass = total(lambda part: (part @ part.T, np.abs(part).sum(1)), weights)
    scale = np.sqrt(_UNSEEN_EVENTS * sizes * products.diagonal()) / (mass + 1e-300)
    result: Floats = products * np.outer(scale, scale)
    return result


def unseen_size(sample: Shards[Sample], reward_range: tuple[float, float] | None) -> float:
    """The same size for a log whose rewards never vary. A constant 0 or 1 counts as a yes-or-no outcome."""
    if reward_range is not None and np.isfinite(span := reward_range[1] - reward_range[0]):
        return span**2
    return float(not total(lambda part: np.count_nonzero(part.rows.reward * (1 - part.rows.reward)), sample))


def _powers(residuals: Floats, noise: Floats) -> tuple[Floats, Floats]:
    relative = residuals * residuals / noise
    return relative.sum(1), squares(relative)
