"""From per-episode scores to the estimate of any policy's value, or of the difference between two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import by_unit
from ..core.shards import Shards, total
from ..inference import variance
from ..inference.assessment import Valuation
from ..inference.obstacles import OVERFLOW, Obstacle, beyond_returns
from .estimate import UNLIMITED, Estimate


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The joint error of several policies' values."""

    values: Floats
    units: int
    """The number of independent episodes or clusters."""
    powers: Floats
    """Sums of x y, x^3 y and x^2 y^2, where x and y are a unit's shares of two policies' errors."""
    allowances: dict[str, Floats]
    """The covariance of each part of the error other than sampling, by name."""
    obstacles: tuple[tuple[Obstacle, ...], ...]

    @classmethod
    def of(cls, valuations: Sequence[Valuation], clusters: Shards[Ints | None]) -> "Uncertainty":
        """From one log. The sampling errors pair up by episode, while the allowances do not cancel."""
        scores = [found.scores for found in valuations]
        episodes, sums = total(lambda *parts: (parts[0].shape[1], np.concatenate(parts).sum(1)), *scores)
        units, powers = total(_powers, clusters, sums / episodes, episodes, *scores)
        values = np.concatenate([found.contributions.sum(1) for found in valuations])
        allowances, start = {"shrinkage": variance.squared_bias(sums / episodes - values)}, 0
        for found in valuations:
            own = slice(start, start := start + len(found.contributions))
            for name, covariance in found.allowances.items():
                allowances.setdefault(name, np.zeros_like(powers[0]))[own, own] += covariance
        obstacles = tuple(own for found in valuations for own in found.obstacles)
        return cls(values, units, powers, allowances, obstacles)

    def checked_against(self, low: float, high: float) -> "Uncertainty":
        """With an obstacle for each value that has run wild, given the least and the most possible return."""
        estimates = (self.estimate(policy, UNLIMITED) for policy in range(len(self.values)))
        obstacles = (
            found.obstacles or tuple(beyond_returns(found.value, found.stderr, low, high))
            for found in estimates
        )
        return replace(self, obstacles=tuple(obstacles))

    @property
    def covariance(self) -> Floats:
        result: Floats = self.powers[0] * self.units / (self.units - 1) + sum(self.allowances.values())
        return result

    def estimate(self, policy: int, limits: tuple[float, float], less: int | None = None) -> Estimate:
        """One policy's value, or that less another's."""
        chosen = [policy] if less is None else [policy, less]
        signs, pairs = np.array([1.0, -1.0])[: len(chosen)], np.ix_(chosen, chosen)
        obstacles = tuple(dict.fromkeys(found for index in chosen for found in self.obstacles[index]))
        with np.errstate(all="ignore"):
            value = float(np.clip(signs @ self.values[chosen], *limits))
            second, odd, even = (power[pairs] for power in self.powers)
            sampling = np.maximum(signs @ second @ signs, 0)
            parts = {"sampling": float(sampling * self.units / (self.units - 1))}
            parts |= {
                name: float(max(signs @ part[pairs] @ signs, 0)) for name, part in self.allowances.items()
            }
            fourth = (
                even[0, 0] if less is None else np.trace(even) + 6 * even[0, 1] - 4 * (odd[0, 1] + odd[1, 0])
            )
            freedom = variance.degrees_of_freedom(sampling, fourth, self.units)
        stderr = sum(parts.values()) ** 0.5
        if not obstacles and not np.isfinite(value + stderr):
            obstacles = (OVERFLOW,)
        if obstacles:
            return Estimate(value, inf, freedom, obstacles, limits)
        return Estimate(value, stderr, freedom, (), limits, variance_parts=parts)

    def coincide(self, one: int, other: int) -> bool:
        """Whether two policies did the same on every row, so that they cannot differ, known or not."""
        entries = self.powers[0][np.ix_([one, other], [one, other])]
        close = np.allclose(entries, entries[0, 0], 1e-12, 0)
        return close and bool(np.isclose(self.values[one], self.values[other], 1e-12, 0))


def _powers(clusters: Ints | None, means: Floats, episodes: int, *scores: Floats) -> tuple[int, Floats]:
    x = by_unit(np.concatenate(scores) - means[:, None], clusters) / episodes
    x2 = x * x
    return x.shape[1], np.array([x @ x.T, (x2 * x) @ x.T, x2 @ x2.T])
