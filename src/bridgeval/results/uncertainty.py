"""From per-episode scores to the estimate of any weighted sum of policies' values."""

from dataclasses import dataclass
from math import inf

import numpy as np

from ..arrays import Floats
from ..estimation.identification import Obstacle
from .estimate import Estimate

_OVERFLOW = Obstacle(
    "The weights grow without bound over the steps.",
    "Use stronger proxies, more episodes or a shorter horizon.",
)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The joint error of several policies' values."""

    values: Floats
    influences: Floats
    """Each independent unit's share of each policy's error, shaped (policies, episodes or clusters)."""
    shortfalls: Floats
    """How far each value stops short of its fully debiased estimate."""
    allowance: Floats
    """The covariance that stands for weak proxies, unbalanced features and thin overlap."""
    obstacles: tuple[tuple[Obstacle, ...], ...]

    @property
    def covariance(self) -> Floats:
        units = self.influences.shape[1]
        sampling = self.influences @ self.influences.T * units / (units - 1)
        result: Floats = sampling + self.allowance + np.outer(self.shortfalls, self.shortfalls)
        return result

    def estimate(self, weights: dict[int, float], limits: tuple[float, float]) -> Estimate:
        chosen, contrast = list(weights), np.array(list(weights.values()))
        obstacles = tuple(dict.fromkeys(found for policy in chosen for found in self.obstacles[policy]))
        with np.errstate(all="ignore"):
            value = float(contrast @ self.values[chosen])
            squared = (contrast @ self.influences[chosen]) ** 2
            units, sampling = len(squared), squared.sum()
            allowance = max(contrast @ self.allowance[np.ix_(chosen, chosen)] @ contrast, 0)
            variance = sampling * units / (units - 1) + allowance + (contrast @ self.shortfalls[chosen]) ** 2
            # Satterthwaite: a variance that rests on a few heavy episodes is itself uncertain.
            freedom = 2 / max(((squared / sampling) ** 2).sum() - 1 / units, 1e-300) if sampling > 0 else inf
        if not obstacles and not np.isfinite(value + variance):
            obstacles = (_OVERFLOW,)
        freedom = float(min(freedom, units - 1)) if np.isfinite(variance) else 1.0
        return Estimate(value, inf if obstacles else float(np.sqrt(variance)), freedom, obstacles, limits)
