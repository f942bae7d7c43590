"""The rows on which a step's features are chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import Span, centred
from ..core.shards import Shards
from ..schema.step import Step
from .basis import action_flags
from .drawing import Spread, draw_rows, roles
from .sample import LEAST_PILOT, Sample
from .scaling import Scaling, wild_columns


@dataclass(frozen=True)
class Pilot:
    """A sample of one step, with the scalings of the state, the reward proxy and the action proxy."""

    rows: Step
    units: Ints | None
    responses: Floats
    """What a bridge must fit under the reference policies, centred and scaled."""
    action_shares: Floats
    scalings: tuple[Scaling, ...]
    columns: tuple[Floats, ...]
    """Each scaling applied to these rows."""

    @classmethod
    def draw(
        cls, sample: Shards[Sample], responses: Shards[Floats], spread: Spread, *, tame: bool, seed: int
    ) -> "Pilot":
        # What m rows miss biases the answer by about 1 / m, which must stay small beside 1 / sqrt(n).
        size = max(LEAST_PILOT, int(60 * np.sqrt(spread.counts.sum())))
        rows, units, drawn = draw_rows(sample, responses, spread, size, seed)
        scalings, shares = spread.scalings, spread.counts / spread.counts.sum()
        columns = tuple(scale(role) for scale, role in zip(scalings, roles(rows), strict=True))
        if tame and (wild := wild_columns(np.concatenate(columns))).any():
            by_role = np.split(wild, np.cumsum([len(part) for part in columns[:-1]]))
            scalings = tuple(map(Scaling.taming, scalings, columns, by_role))
            columns = tuple(scale(role) for scale, role in zip(scalings, roles(rows), strict=True))
        return cls(rows, units, centred(spread.standardise(drawn)), shares, scalings, columns)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def scaled(self) -> tuple[Floats, ...]:
        return tuple(part[: len(scale)] for part, scale in zip(self.columns, self.scalings, strict=True))

    @cached_property
    def flags(self) -> Floats:
        return action_flags(self.rows, len(self.action_shares))

    @cached_property
    def contrasts(self) -> Floats:
        """Centred action flags. With two actions the second only mirrors the first."""
        return centred(self.flags[:1] if len(self.flags) == 2 else self.flags)

    @cached_property
    def mean_response(self) -> Floats:
        return np.asarray(self.responses.mean(0, keepdims=True))

    @cached_property
    def constant(self) -> Span:
        return Span(np.full((1, len(self)), len(self) ** -0.5))

    @cached_property
    def actions(self) -> Span:
        return Span(self.flags / np.sqrt(np.maximum(self.flags.sum(1, keepdims=True), 1)))

    @cached_property
    def actions_and_state(self) -> Span:
        return self.actions.including(self.scaled[0])

    @cached_property
    def everything_linear(self) -> Span:
        return self.actions_and_state.including(np.concatenate(self.scaled[1:]))

    @cached_property
    def unexplained(self) -> Floats:
        """The responses less their linear fit, then the same times each contrast: what differs by action."""
        common = self.everything_linear.residual(self.responses)
        by_action = (self.contrasts[:, None] * common).reshape(-1, len(self))
        return np.concatenate([common, self.everything_linear.residual(by_action)])
