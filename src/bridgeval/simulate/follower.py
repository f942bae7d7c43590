"""Running a `Policy` inside a world, with the past that it remembers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats
from ..policies.policy import Policy
from ..schema.lags import Lag
from ..schema.schema import Schema


@dataclass(frozen=True)
class Follower:
    policy: Policy
    schema: Schema
    memory: frozenset[Lag]

    @property
    def depth(self) -> int:
        return max((lag.steps for lag in self.memory), default=0)

    def chances(self, history: Sequence[Mapping[str, NDArray[Any]]], index: int) -> Floats:
        """The probabilities of actions 0, 1, ..., given the columns of each step up to the current one."""
        now = history[-1]
        none = np.full(len(now["p0"]), np.nan)
        earlier = {
            lag.name: history[-1 - lag.steps][lag.source] if lag.steps < len(history) else none
            for lag in self.memory
        }
        chances = self.policy.probabilities_for({**now, **earlier}, self.schema, index)
        codes = np.array(self.schema.actions)
        to_world_actions = codes[:, None] == np.arange(codes.max() + 1)  # the trial log may lack some
        return np.asarray(chances @ to_world_actions)
