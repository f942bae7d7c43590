"""A number with its uncertainty."""

from dataclasses import dataclass, field
from math import inf, isfinite
from typing import Any

from scipy.special import stdtrit

from ..core.errors import SettingsError
from ..core.scalars import plain
from ..inference.obstacles import Obstacle


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A policy's value, or the difference between two."""

    value: float
    """The estimate. It means nothing when `identified` is false."""
    stderr: float
    """Infinite when the log cannot tell."""
    degrees_of_freedom: float
    obstacles: tuple[Obstacle, ...]
    """Why the log cannot tell, if it cannot."""
    limits: tuple[float, float]
    """What the declared reward range alone allows."""
    variance_parts: dict[str, float] = field(default_factory=dict, kw_only=True)
    """What `stderr` squared is made of, by name. Empty when the log cannot tell."""

    @property
    def identified(self) -> bool:
        return not self.obstacles

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The interval; (-inf, inf), or what the reward range allows, if the log cannot tell."""
        level = check_level(level)
        return self.around(float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)))

    def around(self, stderrs: float) -> tuple[float, float]:
        """The value give or take this many standard errors, within the limits."""
        if not self.identified:
            return self.limits
        low, high = self.limits
        ends = self.value - stderrs * self.stderr, self.value + stderrs * self.stderr
        return min(max(ends[0], low), high), max(min(ends[1], high), low)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """Plain values fit for JSON, with None for what is infinite."""
        return {
            "value": finite(self.value),
            "stderr": finite(self.stderr),
            "interval": [finite(end) for end in self.interval(level)],
            "level": check_level(level),
            "identified": self.identified,
            "variance_parts": dict(self.variance_parts),
            "obstacles": [vars(obstacle) for obstacle in self.obstacles],
        }

    def to_row(self, level: float = 0.95) -> tuple[float | bool | None, ...]:
        """The cells of `ESTIMATE_COLUMNS`. The value is left empty if the log cannot tell it."""
        value = self.value if self.identified else None
        return value, finite(self.stderr), *map(finite, self.interval(level)), self.identified

    def __repr__(self) -> str:
        if not self.identified:
            return f"<{type(self).__name__}: no interval. {self.obstacles[0].cause}>"
        low, high = self.interval()
        return f"<{type(self).__name__}: {self.value:.4g}, 95% interval {low:.4g} to {high:.4g}>"


UNLIMITED = (-inf, inf)
ESTIMATE_COLUMNS: dict[str, type] = dict.fromkeys(("value", "stderr", "low", "high"), float) | {
    "identified": bool
}


def check_level(level: float) -> float:
    level = plain(level)
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise SettingsError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def finite(number: float) -> float | None:
    return float(number) if isfinite(number) else None
