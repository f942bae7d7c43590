"""Putting estimates from one log side by side, so that their shared noise cancels in differences."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from ..data.episodes import Episodes
from ..estimation.identification import by_cluster
from ..linalg import centred
from .uncertainty import Uncertainty


def logged_return(episodes: Episodes, discount: float) -> Uncertainty | None:
    """The logging policy's value, which is the mean return. None if episodes were cut off."""
    if any(step.censored.any() for step in episodes.steps):
        return None
    returns = np.zeros((1, len(episodes)))
    for index, step in enumerate(episodes.steps):
        returns[0, : len(step)] += discount**index * step.reward
    influences = by_cluster(centred(returns), episodes.clusters) / len(episodes)
    return Uncertainty(returns.mean(1), influences, np.zeros(1), np.zeros((1, 1)), ((),))


def side_by_side(parts: Sequence[Uncertainty]) -> Uncertainty:
    """Sampling errors pair up by episode. Allowances of separate fits are taken not to cancel."""
    return Uncertainty(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.influences for part in parts]),
        np.concatenate([part.shortfalls for part in parts]),
        block_diag(*(part.allowance for part in parts)),
        tuple(found for part in parts for found in part.obstacles),
    )
