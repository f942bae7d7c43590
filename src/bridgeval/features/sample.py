"""One part's share of the rows that a regression is fitted on and evaluated at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..core.arrays import Floats, Ints
from ..core.parallel import each, row_blocks, summed
from ..schema.step import Step

LEAST_PILOT = 3072
"""Features are chosen from all rows up to this many, and from a sample beyond."""

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Sample:
    rows: Step
    known: int
    """The leading rows have a known response and are fitted. The others are only predicted."""
    units: Ints | None
    """Each row's independent unit. None if the rows are independent."""
    keys: Floats
    """A number in [0, 1) for each row, from the sampler."""

    def sum(self, function: Callable[[Step, slice], _Value]) -> _Value:
        """Add up `function` over blocks of the fitted rows, each with its positions."""
        return summed(each(lambda block: function(self.rows.take(block), block), row_blocks(self.known)))
