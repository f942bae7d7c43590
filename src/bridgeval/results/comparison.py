"""Several policies evaluated on one log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..data.labels import listing
from ..errors import PolicyError
from .estimate import Estimate
from .result import Result
from .uncertainty import Uncertainty


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, Result]):
    """Each policy's result by name, and paired differences between them."""

    results: dict[str, Result]
    uncertainty: Uncertainty

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def difference(self, first: str, second: str) -> Estimate:
        """The value of `first` less that of `second`. Pairing by episode cancels their shared noise."""
        names = list(self.results)
        for name in (first, second):
            if name not in names:
                raise PolicyError(f"No policy is named {name!r}. Use one of {listing(names)}.")
        one, other = self[first], self[second]
        limits = one.limits[0] - other.limits[1], one.limits[1] - other.limits[0]
        if np.array_equal(one.scores, other.scores) and one.method != "paper":
            return Estimate(0.0, 0.0, one.degrees_of_freedom, (), limits)
        found = self.uncertainty.estimate({names.index(first): 1.0, names.index(second): -1.0}, limits)
        return replace(found, value=one.value - other.value)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {result!r}" for name, result in self.items())
