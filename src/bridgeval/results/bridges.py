"""The fitted bridge functions of one step, to call on new rows."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..core.parallel import row_blocks
from ..estimator.design import Basis
from ..policies.policy import Policy
from ..schema.schema import Schema
from ..tables.labels import as_label, find_label, listing

ProxyUse: TypeAlias = Literal["proxy", "state", "both as state"]
"""How a bridge takes the reward proxy: as such, not at all, or as more state."""


@dataclass(frozen=True, eq=False)
class Expression:
    """A function of the state and the reward proxy for each action."""

    basis: Basis
    coefficients: Floats
    """Shaped (actions, features)."""

    def __call__(self, state: Floats, proxy: Floats) -> Floats:
        parts = [self.coefficients[:, None] @ self.basis(state[b], proxy[b]) for b in row_blocks(len(state))]
        result: Floats = np.concatenate(parts, 2)[:, 0].T
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Bridge:
    """q_t and v_t: the reward still to come, discounted to this step, as functions of (W, S).

    Only their averages over the hidden state are effects. A single row's value is not a prediction.
    """

    step: int
    """Counted from 0."""
    expression: Expression
    """NaN for an action that the log lacks at this step."""
    limits: tuple[float, float]
    """The range that q is held to, so that it cannot run wild far from the log."""
    correction: Expression | None
    """What v needs besides q, when the policy reads the reward proxy."""
    proxy_use: ProxyUse
    schema: Schema
    policy: Policy | None

    def q(self, frame: Any, action: object = None) -> Floats:
        """q at each row: for one action, or with a column for each of `schema.actions`."""
        values = self.expression(*self._inputs(frame)).clip(*self.limits)
        if action is None:
            return values
        code = find_label(as_label(action), self.schema.actions)
        if code is None:
            raise PolicyError(f"The log has no action {action!r}. Use one of {listing(self.schema.actions)}.")
        return values[:, code]

    def v(self, frame: Any, policy: Policy | None = None) -> Floats:
        """q averaged over the policy's actions. Pass `policy` if it could not be saved with the result."""
        policy = policy or self.policy
        if policy is None:
            raise PolicyError("A function or model is not saved with a result. Pass it as v(frame, policy).")
        chances = policy.probabilities_for(frame, self.schema, self.step)
        result: Floats = np.where(chances > 0, chances * self.q(frame), 0).sum(1)
        if self.correction is not None:
            result += self.correction(*self._inputs(frame)).sum(1)
        return result

    def _inputs(self, frame: Any) -> tuple[Floats, Floats]:
        state = self.schema.encode(frame, "state")
        proxy = state[:, :0] if self.proxy_use == "state" else self.schema.encode(frame, "reward_proxy")
        return (
            (np.hstack([state, proxy]), proxy[:, :0]) if self.proxy_use == "both as state" else (state, proxy)
        )

    def __repr__(self) -> str:
        features = self.expression.coefficients.shape[1]
        return f"<Bridge: step {self.step + 1}, {features} features for each action>"
