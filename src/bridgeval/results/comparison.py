"""Several policies evaluated on one log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..core.errors import PolicyError, UnknownName
from ..tables.labels import listing
from .estimate import Estimate
from .exports import Exports
from .ranking import Ranking
from .result import Result
from .uncertainty import Uncertainty

_LEFT_OUT = "The logging policy is left out: the log stops short, so its mean return is not its value."


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, Result], Exports):
    """Each policy's result by name, paired differences, and their ranking with the logging policy."""

    results: dict[str, Result]
    uncertainty: Uncertainty
    """For the policies and then, if the log has it, for the logging policy."""
    places: dict[str, int]
    """Where each policy comes in `uncertainty`."""

    def __getitem__(self, name: str) -> Result:
        if name not in self.results:
            raise UnknownName(
                f"No evaluated policy is named {name!r}. Use one of {listing(list(self.results))}; the "
                "logging policy's value is in `estimates`."
            )
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def logged_name(self) -> str:
        """ "logging policy", unless a policy under evaluation has taken that name."""
        name = "logging policy"
        while name in self.results:
            name += " (as logged)"
        return name

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The results, and then the logging policy's value if the log has it."""
        if self._any.logged_value is None:
            return dict(self.results)
        return {**self.results, self.logged_name: self.uncertainty.estimate(len(self), self._any.limits)}

    @property
    def _any(self) -> Result:
        return next(iter(self.values()))

    def difference(self, first: str, second: str) -> Estimate:
        """The value of `first` less that of `second`. Pairing by episode cancels their shared noise."""
        names = list(self.estimates)
        for name in (first, second):
            if name not in names:
                why = f"{_LEFT_OUT} " if name == self.logged_name else f"No policy is named {name!r}. "
                raise PolicyError(f"{why}Use one of {listing(names)}.")
        one, other = self.estimates[first], self.estimates[second]
        limits = one.limits[0] - other.limits[1], one.limits[1] - other.limits[0]
        here, there = (self.places.get(name, len(self)) for name in (first, second))
        if first == second or (
            self._any.settings.estimator.has_interval and self.uncertainty.coincide(here, there)
        ):
            return Estimate(0.0, 0.0, one.degrees_of_freedom, (), limits)
        return self.uncertainty.estimate(here, limits, less=there)

    def ranking(self, level: float = 0.95) -> Ranking:
        """The policies and the logging policy in order, with simultaneous intervals."""
        obstacles = dict.fromkeys(result.obstacles[0] for result in self.values() if not result.identified)
        notes = [
            *(f"Why not: {obstacle.cause}" for obstacle in obstacles),
            *dict.fromkeys(f"What would help: {obstacle.remedy}" for obstacle in obstacles),
            *([_LEFT_OUT] if self._any.logged_value is None else []),
            *self._any.notes,
        ]
        with np.errstate(all="ignore"):  # the scores of a policy that the log cannot tell may overflow
            order = [self.places.get(name, len(self)) for name in self.estimates]
            covariance = self.uncertainty.covariance[np.ix_(order, order)]
        return Ranking.of(self.estimates, self.difference, covariance, level, tuple(notes))

    def summary(self, level: float = 0.95) -> str:
        return self.ranking(level).summary()

    def to_frame(self, level: float = 0.95) -> pl.DataFrame:
        return self.ranking(level).to_frame()

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        policies = {name: result.to_dict(level) for name, result in self.items()}
        return self.ranking(level).to_dict() | {"policies": policies}

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.ranking()._repr_html_()
