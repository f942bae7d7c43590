"""Everything that an evaluation found out about one policy."""

import os
from dataclasses import dataclass
from typing import Any

from ..arrays import Floats
from ..settings import Settings
from .bridges import Bridge
from .estimate import Estimate, finite


@dataclass(frozen=True, eq=False, repr=False)
class Result(Estimate):
    """A policy's value, with what it was built from."""

    policy: str
    """The policy's description."""
    settings: Settings
    contributions: Floats
    """Each step's discounted mean reward under the policy. They add up to `value`."""
    bridges: tuple[Bridge, ...]
    scores: Floats
    """One for each episode, in the order of `Episodes.ids`. Their spread is the sampling error."""
    logged_value: float | None
    """The mean return of the log itself. None if episodes were cut off."""
    notes: tuple[str, ...]
    """What was done to the log about missing values."""

    @property
    def method(self) -> str:
        return self.settings.method

    def summary(self, level: float = 0.95) -> str:
        """The finding in a few plain sentences."""
        from .summary import summarise  # imports this module

        return summarise(self, level)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        return super().to_dict(level) | {
            "policy": self.policy,
            "method": self.method,
            "discount": self.settings.discount,
            "episodes": len(self.scores),
            "horizon": len(self.bridges),
            "contributions": [finite(part) for part in self.contributions],
            "logged_value": self.logged_value,
            "notes": list(self.notes),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result and its bridges to a file that `bridgeval.load` reads."""
        from .storage import save  # imports this module

        save(self, path)
