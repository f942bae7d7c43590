"""Which rows each step of the recursion is fitted on, and how they lead to the next step's rows."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import TypeAlias

import numpy as np

from ..core.arrays import Ints
from ..core.shards import Shards, apply, gather, split, total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..episodes.sampling import Keys, draw_keys
from ..features.sample import LEAST_PILOT, Sample
from ..schema.step import Step

Index: TypeAlias = Ints | slice


@dataclass(frozen=True)
class Transitions(Sample):
    """One part's rows at a step."""

    episodes: Index
    """Each row's place among the part's episodes."""
    going_on: Index
    """The rows whose episodes have a next row."""
    successors: Index
    """Where those are among the next step's rows."""
    next_rows: int


@dataclass(frozen=True)
class RiskSet:
    """The rows of a step, across all parts."""

    transitions: Shards[Transitions]
    counts: Ints
    """The rows that a fit can use, for each action."""
    censored: int


@dataclass(frozen=True)
class Timeline:
    """The steps to evaluate. A stationary process has the same rows at each: those of every logged step."""

    log: Log
    risk_sets: tuple[RiskSet, ...]
    """One for each step, or in a stationary process one for all steps but the last and one for the last."""
    horizon: float
    stationary: bool

    @classmethod
    def of(cls, log: Log, horizon: float, stationary: bool) -> "Timeline":
        if stationary:
            parts = split(_pooled, 2, log.parts, draw_keys(log, 0), log.horizon)
        else:
            keys = draw_keys(log, 0) if len(log) > LEAST_PILOT else None  # a smaller log is never sampled
            parts = split(_by_step, log.horizon, log.parts, keys, log.horizon)
        counts, censored = total(_count, len(log.schema.actions), *parts)
        return cls(log, tuple(map(RiskSet, parts, counts, censored.tolist())), horizon, stationary)

    def risk_set(self, later: int) -> RiskSet:
        """The rows of the step that has this many after it."""
        if self.stationary:
            return self.risk_sets[0 if later or self.horizon == inf else 1]
        return self.risk_sets[-1 - later]

    def logged_rewards(self) -> tuple[float, float]:
        """The least and the most."""
        ends = np.array(gather(_reward_ends, self.log.parts))
        return float(ends.min()), float(ends.max())

    def returns_within(self, rewards: tuple[float, float], discount: float) -> tuple[float, float]:
        """The least and the most that an episode can earn, if each step's reward lies within these ends."""
        low, high = rewards
        steps = self.horizon if discount == 1 else (1 - discount**self.horizon) / (1 - discount)
        if total(_endings, self.log.parts, self.log.horizon):  # episodes can end, after as little as one step
            return min(low, low * steps), max(high, high * steps)
        return low * steps, high * steps

    @property
    def clusters(self) -> Shards[Ints | None]:
        return apply(_clusters, self.log.parts)


def _reward_ends(part: Episodes) -> tuple[float, float]:
    return min(step.reward.min() for step in part.steps), max(step.reward.max() for step in part.steps)


def _endings(part: Episodes, horizon: int) -> int:
    finishers = len(part.steps[-1]) if part.horizon == horizon else 0
    return len(part) - finishers - sum(int(step.censored.sum()) for step in part.steps)


def _clusters(part: Episodes) -> Ints | None:
    return None if part.clusters is None else np.unique(part.clusters, return_inverse=True)[1]


def _by_step(part: Episodes, keys: Keys | None, horizon: int) -> list[Transitions]:
    steps = [*part.steps, *[part.steps[0].take(slice(0))] * (horizon + 1 - part.horizon)]
    units, drawn = _clusters(part), np.zeros(len(part)) if keys is None else keys.episode
    found = []
    for rows, following in pairwise(steps):
        own, going_on = slice(len(rows)), slice(len(following))
        sample = rows, len(rows), None if units is None else units[own], drawn[own]
        found.append(Transitions(*sample, own, going_on, going_on, len(following)))
    return found


def _pooled(part: Episodes, keys: Keys, horizon: int) -> tuple[Transitions, Transitions]:
    rows = Step.joined(part.steps)
    sizes = np.array([len(step) for step in part.steps])
    step = np.repeat(np.arange(len(sizes)), sizes)
    episodes = np.arange(len(rows)) - (sizes.cumsum() - sizes)[step]
    going_on = np.flatnonzero(episodes < np.append(sizes[1:], 0)[step])
    clusters = _clusters(part)
    units = episodes if clusters is None else clusters[episodes]
    drawn = keys.of_rows(episodes, step)
    # What follows the log's last step is unknown, so its rows help only where nothing follows.
    known = int(sizes[: horizon - 1].sum())
    links = episodes, going_on, going_on + sizes[step[going_on]], len(rows)
    inner = Transitions(rows, known, units, drawn, *links)
    last = replace(rows, censored=np.zeros(len(rows), bool))
    return inner, Transitions(last, len(rows), units, drawn, episodes, slice(0), slice(0), 0)


def _count(actions: int, *risk_sets: Transitions) -> tuple[Ints, Ints]:
    counts = [
        np.bincount(risk_set.rows.action[: risk_set.known], minlength=actions) for risk_set in risk_sets
    ]
    return np.array(counts), np.array([np.count_nonzero(risk_set.rows.censored) for risk_set in risk_sets])
