"""The rows of one step, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Step:
    """The rows of one step. The matrices are (rows, encoded columns), unscaled; all arrays are read-only."""

    state: Floats
    reward_proxy: Floats
    action_proxy: Floats
    action: Ints
    """Positions in `schema.actions`."""
    reward: Floats
    censored: Bools
    """Whether the episode was still going after this row although the log stops. False at the last step."""

    def __post_init__(self) -> None:
        for item in fields(self):
            getattr(self, item.name).setflags(write=False)

    @classmethod
    def joined(cls, steps: Sequence["Step"]) -> "Step":
        """All their rows, in order. A lone step is not copied."""
        if len(steps) == 1:
            return steps[0]
        return cls(*(np.concatenate([getattr(step, item.name) for step in steps]) for item in fields(cls)))

    def __len__(self) -> int:
        return len(self.reward)

    def take(self, rows: Ints | slice) -> "Step":
        return Step(*(getattr(self, item.name)[rows] for item in fields(self)))
