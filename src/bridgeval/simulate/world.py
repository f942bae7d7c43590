"""Running a process forward, as a log or under the target policy. All episodes move at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

import bridgeval as bv

from ..arrays import Bools, Floats, Ints
from ..errors import SettingsError

# One row per episode; integers in discrete worlds, floats in the others.
Rows = NDArray[Any]

# Episodes simulated at a time for a true value, which keeps the arrays in cache.
_BATCH = 20_000


class Observation(NamedTuple):
    """What precedes the reward. `hidden` replaces the hidden state, for worlds that draw it here."""

    reward_proxy: Rows
    action_proxy: Rows
    logged_action: Ints
    hidden: Rows | None = None


class Outcome(NamedTuple):
    """What an action leads to: its reward, and the next step's state and hidden state."""

    reward: Rows
    state: Rows
    hidden: Rows
    ended: Bools | bool = False


class TrueValue(float):
    """A policy's value, with the Monte Carlo standard error of the simulation that found it."""

    stderr: float


def flip(rng: Generator, probability: Floats) -> Ints:
    """Draw 1 with the given probability, else 0."""
    return (rng.random(probability.shape) < probability).astype(np.intp)


def choose(rng: Generator, probabilities: Floats) -> Ints:
    """Draw one column index for each row of probabilities."""
    threshold = rng.random(len(probabilities))
    choice = np.zeros(len(probabilities), np.intp)
    for column in probabilities.T[:-1]:
        threshold -= column
        choice += threshold >= 0
    return choice


def binary(probability: Floats) -> Floats:
    """The probabilities of actions 0 and 1, given that of action 1."""
    return np.column_stack([1 - probability, probability])


class World(ABC):
    """A confounded process. A subclass writes `start`, `observe`, `target` and `advance`.

    Actions are 0, 1, ... Logs have the columns `episode`, `step` (both from 0), `action` and `reward`,
    then the state `s0, s1, ...`, the reward proxy `w0, ...`, the action proxy `z0, ...` and the target
    policy's probabilities `p0, p1, ...`.
    """

    @abstractmethod
    def start(self, rng: Generator, episodes: int) -> tuple[Rows, Rows]:
        """The first state, shaped (episodes, columns), and the first hidden state."""

    @abstractmethod
    def observe(self, rng: Generator, state: Rows, hidden: Rows) -> Observation:
        """The proxies, and the action of the decision-maker who sees the hidden state."""

    @abstractmethod
    def target(self, state: Rows) -> Floats:
        """The target policy's probabilities, shaped (episodes, actions)."""

    @abstractmethod
    def advance(self, rng: Generator, step: int, state: Rows, hidden: Rows, action: Ints) -> Outcome:
        """The consequences of taking `action`."""

    @property
    def roles(self) -> dict[str, Any]:
        """The keywords that tell `Episodes.from_frame` what this world's columns are."""
        roles: dict[str, Any] = {name: name for name in ("episode", "step", "action", "reward")}
        for role, prefix in (("state", "s"), ("reward_proxy", "w"), ("action_proxy", "z")):
            roles[role] = self._columns(prefix)
        return roles | {"short_episodes": "ended"}

    @property
    def policy_columns(self) -> dict[int, str]:
        """For each action, the column of its probability under the target policy."""
        return dict(enumerate(self._columns("p")))

    @property
    def policy(self) -> bv.Policy:
        """The target policy."""
        return bv.Policy.from_columns(self.policy_columns)

    def table(self, episodes: int, horizon: int, seed: int = 0) -> pl.DataFrame:
        """A confounded log, with one row per episode and step."""
        _check_sizes(episodes, horizon, seed)
        steps = []
        for step, (running, action, reward, state, seen) in enumerate(
            self._run(np.random.default_rng(seed), episodes, horizon, policy="logging")
        ):
            columns = {"episode": np.arange(episodes), "step": step, "action": action, "reward": reward}
            blocks = {"s": state, "w": seen.reward_proxy, "z": seen.action_proxy, "p": self.target(state)}
            for prefix, block in blocks.items():
                columns |= {f"{prefix}{i}": values for i, values in enumerate(block.reshape(episodes, -1).T)}
            steps.append(pl.DataFrame(columns, schema_overrides={"step": pl.Int64}).filter(running))
        return pl.concat(steps, how="vertical_relaxed").sort("episode", "step")

    def episodes(self, episodes: int, horizon: int, seed: int = 0) -> bv.Episodes:
        """The log of `table`, ready for `evaluate`."""
        return bv.Episodes.from_frame(self.table(episodes, horizon, seed), **self.roles)

    def value(
        self,
        horizon: int,
        discount: float = 1.0,
        always: int | None = None,
        *,
        episodes: int = 500_000,
        seed: int = 0,
    ) -> TrueValue:
        """The mean return of `episodes` episodes run under the target policy, or `always` one action."""
        _check_sizes(episodes, horizon, seed)
        if always is not None and always not in range(actions := len(self.policy_columns)):
            raise SettingsError(f"always={always!r} is no action of this world. Use 0 to {actions - 1}.")
        # A stream of its own keeps the truth independent of the log with the same seed.
        rng = np.random.default_rng(seed).spawn(1)[0]
        returns = np.zeros(episodes)
        for batch in np.split(returns, range(_BATCH, episodes, _BATCH)):
            run = self._run(rng, len(batch), horizon, policy="target" if always is None else always)
            for step, (running, _, reward, _, _) in enumerate(run):
                batch += discount**step * reward * running
        value = TrueValue(returns.mean())
        value.stderr = float(returns.std() / np.sqrt(episodes))
        return value

    def _run(
        self, rng: Generator, episodes: int, horizon: int, policy: str | int
    ) -> Iterator[tuple[Bools, Ints, Rows, Rows, Observation]]:
        """For each step: which episodes still run, the action, the reward, the state and the proxies."""
        state, hidden = self.start(rng, episodes)
        running = np.ones(episodes, bool)
        for step in range(horizon):
            seen = self.observe(rng, state, hidden)
            if policy == "logging":
                action = seen.logged_action
            elif policy == "target":
                action = choose(rng, self.target(state))
            else:
                action = np.full(episodes, policy, np.intp)
            outcome = self.advance(rng, step, state, hidden if seen.hidden is None else seen.hidden, action)
            yield running, action, outcome.reward, state, seen
            state, hidden, running = outcome.state, outcome.hidden, running & np.logical_not(outcome.ended)

    def _columns(self, prefix: str) -> list[str]:
        return [name for name in self.table(1, 1).columns if name.removeprefix(prefix).isdigit()]


def _check_sizes(episodes: int, horizon: int, seed: int) -> None:
    for name, number, least in (("episodes", episodes, 1), ("horizon", horizon, 1), ("seed", seed, 0)):
        if number < least:
            raise SettingsError(f"{name} must be at least {least}, not {number}.")
