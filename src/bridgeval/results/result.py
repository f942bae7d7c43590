"""Everything that an evaluation found out about one policy."""

import os
from dataclasses import dataclass
from math import inf
from typing import Any

import polars as pl

from ..core.arrays import Floats
from ..estimator.settings import Settings
from . import storage
from .bridges import Bridge
from .estimate import ESTIMATE_COLUMNS, Estimate, finite
from .exports import Exports
from .summary import Study, summarise


@dataclass(frozen=True, eq=False, repr=False)
class Result(Estimate, Exports):
    """A policy's value, with what it was built from."""

    policy: str
    """The policy's description."""
    settings: Settings
    episodes: int
    horizon: float
    """The number of steps, or `math.inf`."""
    contributions: Floats
    """Each step's discounted mean reward under the policy. They add up to `value`."""
    bridges: tuple[Bridge, ...]
    """One for each step, or just the fixed point if the horizon is infinite."""
    scores: Floats | None
    """One for each of `Episodes.ids`; their spread is the sampling error. None for a log held in parts."""
    logged_value: float | None
    """The mean return of the log itself. None if episodes were cut off, or stop short of the horizon."""
    notes: tuple[str, ...]
    """What was done to the log, such as about missing values."""

    @property
    def method(self) -> str:
        return self.settings.method

    def summary(self, level: float = 0.95) -> str:
        """The finding in a few plain sentences."""
        study = Study(self.policy, self.settings, self.episodes, self.horizon, self.logged_value, self.notes)
        return summarise(self, study, level)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        return super().to_dict(level) | {
            "policy": self.policy,
            "method": self.method,
            "discount": self.settings.discount,
            "episodes": self.episodes,
            "horizon": None if self.horizon == inf else self.horizon,
            "stationary": self.settings.stationary,
            "contributions": [finite(part) for part in self.contributions],
            "logged_value": self.logged_value,
            "notes": list(self.notes),
        }

    def to_frame(self, level: float = 0.95) -> pl.DataFrame:
        """One row, with the value and its interval."""
        row = self.policy, self.method, *self.to_row(level)
        frame = pl.DataFrame([row], {"policy": str, "method": str, **ESTIMATE_COLUMNS}, orient="row")
        # The published method never has an interval, and its estimate is what was asked for.
        return frame if self.settings.estimator.has_interval else frame.with_columns(value=self.value)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result and its bridges to a file that `bridgeval.load` reads."""
        storage.write(self, self.bridges[0].schema, self.bridges[0].policy, path)


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result that `Result.save` wrote. Nothing in the file is run as code."""
    return storage.read(path, Result)
