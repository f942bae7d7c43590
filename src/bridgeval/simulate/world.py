"""Running a process forward, as a log or under the target policy. All episodes move at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import SettingsError
from ..episodes.episodes import Episodes
from ..policies.policy import Policy
from ..schema.limits import require_count
from .follower import Follower

# One row per episode; integers in discrete worlds, floats in the others.
Rows = NDArray[Any]

# Episodes simulated at a time for a true value, which keeps the arrays in cache.
_BATCH = 20_000
_TRIAL = 1_000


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


class _Step(NamedTuple):
    running: Bools
    action: Ints
    reward: Rows
    state: Rows
    seen: Observation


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

    lead_in = 0
    """How many steps a log has before those that the value covers."""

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
        return self._plain_roles()

    def _plain_roles(self) -> dict[str, Any]:
        roles: dict[str, Any] = {name: name for name in ("episode", "step", "action", "reward")}
        for role, prefix in (("state", "s"), ("reward_proxy", "w"), ("action_proxy", "z")):
            if names := self._columns(prefix):
                roles[role] = names
        return roles | {"short_episodes": "ended"}

    @property
    def policy_columns(self) -> dict[int, str]:
        """For each action, the column of its probability under the target policy."""
        return dict(enumerate(self._columns("p")))

    @property
    def policy(self) -> Policy:
        """The target policy."""
        return Policy.from_columns(self.policy_columns)

    def table(self, episodes: int, horizon: int, seed: int = 0) -> pl.DataFrame:
        """A confounded log, with one row per episode and step, the world's lead-in included."""
        episodes, horizon, seed = _check_sizes(episodes, horizon, seed)
        frames, length = [], self.lead_in + horizon
        for index, step in enumerate(
            self._run(np.random.default_rng(seed), episodes, length, lead_in=length)
        ):
            columns = {"episode": np.arange(episodes), "step": index, "action": step.action}
            columns |= {"reward": step.reward, **self._named(step.state, step.seen)}
            frames.append(pl.DataFrame(columns, schema_overrides={"step": pl.Int64}).filter(step.running))
        return pl.concat(frames, how="vertical_relaxed").sort("episode", "step")

    def episodes(self, episodes: int, horizon: int, seed: int = 0) -> Episodes:
        """The log of `table`, ready for `evaluate`."""
        return Episodes.from_frame(self.table(episodes, horizon, seed), **self.roles)

    def value(
        self,
        horizon: int,
        discount: float = 1.0,
        always: int | None = None,
        *,
        policy: Policy | None = None,
        lead_in: int | None = None,
        episodes: int = 500_000,
        seed: int = 0,
    ) -> TrueValue:
        """The mean return of `episodes` episodes run under the target policy.

        Args:
            always: Take this action instead.
            policy: Follow this policy instead. It may read the reward proxy and earlier values.
            lead_in: How many steps come first, with logged actions and uncounted rewards.
        """
        episodes, horizon, seed = _check_sizes(episodes, horizon, seed)
        lead_in = self.lead_in if lead_in is None else require_count(lead_in, "lead_in", least=0)
        if always is not None and policy is not None:
            raise SettingsError("always and policy each replace the target policy. Give one of them.")
        if always is not None and always not in range(actions := len(self.policy_columns)):
            raise SettingsError(f"always={always!r} is no action of this world. Use 0 to {actions - 1}.")
        decide = always if policy is None else self._follower(policy, horizon, lead_in)
        # A stream of its own keeps the truth independent of the log with the same seed.
        rng = np.random.default_rng(seed).spawn(1)[0]
        batches = []
        for start in range(0, episodes, _BATCH):
            run = self._run(rng, min(_BATCH, episodes - start), lead_in + horizon, lead_in, decide)
            counted = islice(run, lead_in, None)
            first = next(counted)
            later = (discount**t * step.reward * step.running for t, step in enumerate(counted, 1))
            batches.append(sum(later, first.reward)[first.running])
        returns = np.concatenate(batches)
        value = TrueValue(returns.mean())
        value.stderr = float(returns.std() / np.sqrt(len(returns)))
        return value

    def _run(
        self, rng: Generator, episodes: int, length: int, lead_in: int, decide: Follower | int | None = None
    ) -> Iterator[_Step]:
        state, hidden = self.start(rng, episodes)
        running = np.ones(episodes, bool)
        history: list[dict[str, Rows]] = []
        for step in range(length):
            seen = self.observe(rng, state, hidden)
            if isinstance(decide, Follower):
                remembered = history[-decide.depth :] if decide.depth else []
                history = [*remembered, self._named(state, seen)]
            if step < lead_in:
                action = seen.logged_action
            elif isinstance(decide, Follower):
                action = choose(rng, decide.chances(history, step - lead_in))
            elif decide is None:
                action = choose(rng, self._chances(state, seen))
            else:
                action = np.full(episodes, decide, np.intp)
            outcome = self.advance(rng, step, state, hidden if seen.hidden is None else seen.hidden, action)
            if history:
                history[-1] |= {"action": action, "reward": outcome.reward}
            yield _Step(running, action, outcome.reward, state, seen)
            state, hidden, running = outcome.state, outcome.hidden, running & np.logical_not(outcome.ended)

    def _follower(self, policy: Policy, horizon: int, lead_in: int) -> Follower:
        # A trial log shows what the policy reads. It leaves the past free of roles, so that all is readable.
        roles = self._plain_roles()
        roles.update(categorical=self.roles.get("categorical"), lead_in=lead_in)
        trial = Episodes.from_frame(self.table(_TRIAL, max(lead_in + horizon - self.lead_in, 1)), **roles)
        return Follower(policy, trial.schema, frozenset(policy.trace(trial)[1].memory))

    def _chances(self, state: Rows, seen: Observation) -> Floats:
        return self.target(state)

    def _named(self, state: Rows, seen: Observation) -> dict[str, Rows]:
        blocks = {"s": state, "w": seen.reward_proxy, "z": seen.action_proxy, "p": self._chances(state, seen)}
        return {
            f"{prefix}{i}": values
            for prefix, block in blocks.items()
            for i, values in enumerate(block.reshape(len(state), -1).T)
        }

    def _columns(self, prefix: str) -> list[str]:
        return [name for name in self.table(1, 1).columns if name.removeprefix(prefix).isdigit()]


def _check_sizes(episodes: int, horizon: int, seed: int) -> tuple[int, int, int]:
    return (
        require_count(episodes, "episodes"),
        require_count(horizon, "horizon"),
        require_count(seed, "seed", least=0),
    )
