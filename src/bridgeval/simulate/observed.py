"""Worlds with no state and no proxies of their own: the log holds a noisy observation of the hidden state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from ..core.arrays import Floats, Ints
from .world import Observation, Outcome, Rows, World, binary, choose, flip


class Observed(World):
    """`target` is given the observation, which is the reward proxy. Logs start with one lead-in step."""

    lead_in = 1

    @property
    def roles(self) -> dict[str, Any]:
        roles = super().roles
        return {"observation": roles.pop("reward_proxy"), **roles}

    def _chances(self, state: Rows, seen: Observation) -> Floats:
        return self.target(seen.reward_proxy)


@dataclass(frozen=True)
class Machine(Observed):
    """A machine is sound, worn or cracked. A gauge shows 0, 1 or 2 for these, and action 1 is a service.

    With `blur` at 1, a faulty machine is as likely worn as cracked whatever came before. The transitions then
    have rank 2, and the past cannot tell the two faults apart.
    """

    blur: float = 0.0

    @property
    def roles(self) -> dict[str, Any]:
        return super().roles | {"categorical": ["w0"]}

    @property
    def transitions(self) -> Floats:
        """Indexed by action, condition and next condition."""
        left = [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.1, 0.85]]
        serviced = [[0.9, 0.05, 0.05], [0.3, 0.65, 0.05], [0.2, 0.1, 0.7]]
        moves = np.array([left, serviced])
        moves[..., 1:] += self.blur * (moves[..., 1:].mean(2, keepdims=True) - moves[..., 1:])
        return moves

    def start(self, rng: Generator, episodes: int) -> tuple[Rows, Rows]:
        return np.empty((episodes, 0)), rng.choice(3, episodes)

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        gauge = choose(rng, (0.1 + 0.7 * np.eye(3))[hidden])
        return Observation(gauge, state, flip(rng, np.take([0.25, 0.35, 0.8], hidden)))

    def target(self, state: Rows) -> Floats:
        return binary(np.take([0.1, 0.9, 0.7], state))

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        output = np.array([[2.0, 1.0, -1.0], [1.0, 2.0, 0.0]])[action, hidden]
        return Outcome(rng.normal(output, 0.5), state, choose(rng, self.transitions[action, hidden]))


class Fever(Observed):
    """An infection persists, and a thermometer reads it with noise. Treatment pays when it is severe."""

    def start(self, rng: Generator, episodes: int) -> tuple[Rows, Rows]:
        return np.empty((episodes, 0)), rng.standard_normal(episodes)

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        return Observation(rng.normal(hidden, 0.5), state, flip(rng, expit(hidden)))

    def target(self, state: Rows) -> Floats:
        return binary(expit(2 * state))

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        return Outcome(
            reward=rng.normal(action * (0.8 * hidden + 0.2) - 1.5 * hidden, 0.5),
            state=state,
            hidden=rng.normal(0.8 * hidden + 0.2 - 0.4 * action, 0.6),
        )
