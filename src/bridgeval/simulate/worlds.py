"""The built-in worlds. docs/simulators.md says what each is for."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit, softmax

from ..core.arrays import Floats, Ints
from .observed import Fever, Machine
from .world import Observation, Outcome, Rows, World, binary, choose, flip


class _Plane(World):
    """Starts from two standard normal state columns and one hidden one."""

    def start(self, rng: Generator, episodes: int) -> tuple[Rows, Rows]:
        return rng.standard_normal((episodes, 2)), rng.standard_normal(episodes)


class Paper(_Plane):
    """The simulation of Miao, Qi and Zhang (NeurIPS 2022), with a 0.2-greedy target policy."""

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        # The paper specifies the law of (Z, W, U) given the action, so the action is drawn first
        # and the hidden state afresh at every step.
        action = flip(rng, np.full(len(state), 0.5))
        centre, sign = (state[:, 0] + state[:, 1]) / 2, 2 * action - 1
        # Unit variances; each proxy has correlation 0.5 with the hidden state, so 0.25 with the other.
        shared = rng.standard_normal(len(state))
        return Observation(
            reward_proxy=rng.normal(centre - sign / 4 + shared / 2, np.sqrt(0.75)),
            action_proxy=rng.normal(centre + sign / 2 + shared / 2, np.sqrt(0.75)),
            logged_action=action,
            hidden=centre - sign / 2 + shared,
        )

    def target(self, state: Rows) -> Floats:
        return binary(0.2 + 0.6 * (1 + state[:, 0] > state[:, 1]))

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        sign = 2 * action - 1
        mean_reward = expit(sign * (hidden + state @ [1, -2]) / 2)
        return Outcome(
            reward=rng.uniform(mean_reward - 0.05, mean_reward + 0.05),
            state=rng.normal(state + (sign * hidden)[:, None]),
            hidden=hidden,
        )


@dataclass(frozen=True)
class Linear(_Plane):
    """Linear rewards, and a hidden state that persists and responds to actions.

    `proxy_strength` is the hidden state's coefficient in both proxies, whose noise has deviation 0.7.
    """

    proxy_strength: float = 1.0

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        signal = self.proxy_strength * hidden
        action_proxy = rng.normal(signal + 0.3 * state[:, 0], 0.7)
        return Observation(
            reward_proxy=rng.normal(signal - 0.3 * state[:, 1], 0.7),
            action_proxy=action_proxy,
            logged_action=flip(rng, expit(hidden + 0.3 * (action_proxy - state[:, 0]))),
        )

    def target(self, state: Rows) -> Floats:
        return binary(expit(1 + 2 * state[:, 0]))

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        effect = 0.5 * (1 + state[:, 0]) + 0.3 * hidden
        push = 0.4 * action - 0.2
        return Outcome(
            reward=rng.normal(action * effect + 0.3 * state[:, 1] - 1.5 * hidden, 0.5),
            state=rng.normal(state / 2 + np.column_stack([0.3 * hidden, push]), 0.7),
            hidden=rng.normal(0.6 * hidden - push, 0.7),
        )


@dataclass(frozen=True)
class Drifting(Linear):
    """The linear world, except that action 1 pays `rate` less with every step."""

    rate: float = 0.1

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        outcome = super().advance(rng, step, state, hidden, action)
        return outcome._replace(reward=outcome.reward - self.rate * step * action)


class Curved(_Plane):
    """Rewards and logged actions that are far from linear in the state and the hidden state."""

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        urge = hidden * (hidden + 1.5) + state[:, 1] / 2 - 1
        return Observation(
            reward_proxy=rng.normal(hidden + 0.3 * state[:, 1], 0.5),
            action_proxy=rng.normal(hidden + 0.4 * np.sin(state[:, 0]), 0.5),
            logged_action=flip(rng, 0.1 + 0.8 * expit(urge)),
        )

    def target(self, state: Rows) -> Floats:
        return binary(0.2 + 0.7 * (state[:, 0] > -0.5))

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        first, second = state.T
        sign, level = 2 * action - 1, np.tanh(hidden)
        from_state = sign * np.sin(1.5 * first) + 0.4 * first * second
        from_hidden = 1.5 * np.cos(hidden) - level * (1 + action / 2)
        drift = np.column_stack([0.6 * first + 0.4 * level, np.sin(second) / 2 + sign / 4])
        return Outcome(
            reward=rng.normal(from_state + from_hidden, 0.3),
            state=rng.normal(drift, 0.7),
            hidden=rng.normal(hidden / 2 - sign / 4, 0.8),
        )


class Ward(World):
    """Three doses, eight vital signs, two hidden conditions, and stays that end early."""

    def start(self, rng: Generator, episodes: int) -> tuple[Rows, Rows]:
        return rng.standard_normal((episodes, 8)), rng.standard_normal((episodes, 2))

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        first, second = hidden.T
        labs = np.column_stack([first, second, 0.6 * (first + second)])
        notes = np.column_stack([first - 0.2 * second, 0.3 * first + second])
        concern = 0.7 * first + 0.4 * (second + state[:, 0])
        return Observation(
            reward_proxy=rng.normal(labs + 0.2 * state[:, 4:7], 0.7),
            action_proxy=rng.normal(notes + 0.3 * state[:, 2:4], 0.7),
            logged_action=choose(rng, softmax(np.outer(concern, [-1, 0, 1]), axis=1)),
        )

    def target(self, state: Rows) -> Floats:
        preferred = (state[:, :1] >= [-1, 0]).sum(axis=1, keepdims=True)
        return np.where(preferred == np.arange(3), 0.8, 0.1)

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        dose = action - 1
        severity = hidden @ [0.8, 0.5] + state[:, 0] / 2
        died = flip(rng, expit(0.8 * severity - 0.3 * dose - 2.8))
        comfort = 1 - np.tanh(severity / 2) + 0.3 * dose * np.tanh(state[:, 0]) - 0.2 * state[:, 1] ** 2
        drift = 0.7 * state
        drift[:, 0] += 0.2 * (hidden[:, 0] - dose)
        return Outcome(
            reward=rng.normal(comfort - 2 * died, 0.3),
            state=rng.normal(drift, 0.7),
            hidden=rng.normal(0.7 * hidden - 0.2 * dose[:, None], 0.6),
            ended=died == 1,
        )


class Tabular(World):
    """Three states; the hidden state, the proxies and the rewards are 0 or 1."""

    def start(self, rng: Generator, episodes: int) -> tuple[Rows, Rows]:
        return rng.choice(3, (episodes, 1)), rng.choice(2, episodes)

    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        action_proxy = flip(rng, np.where(hidden, 0.8, 0.2))
        return Observation(
            reward_proxy=flip(rng, np.where(hidden, 0.85, 0.15)),
            action_proxy=action_proxy,
            logged_action=flip(rng, np.where(hidden, 0.65, 0.2) + 0.1 * action_proxy),
        )

    def target(self, state: Rows) -> Floats:
        return binary(np.take([0.9, 0.8, 0.3], state[:, 0]))

    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        effect = np.take([0.2, 0.05, -0.1], state[:, 0])
        moves_on = flip(rng, np.where(hidden, 0.6, 0.2) + 0.2 * action)
        return Outcome(
            reward=flip(rng, np.where(hidden, 0.15, 0.7) + action * effect),
            state=(state + moves_on[:, None]) % 3,
            hidden=flip(rng, np.where(hidden, 0.8, 0.3) - 0.2 * action),
        )


WORLDS: dict[str, World] = {
    "paper": Paper(),
    "linear": Linear(),
    "weak": Linear(proxy_strength=0.15),
    "curved": Curved(),
    "ward": Ward(),
    "tabular": Tabular(),
    "machine": Machine(),
    "blurred": Machine(blur=1.0),
    "fever": Fever(),
    "drifting": Drifting(),
}
