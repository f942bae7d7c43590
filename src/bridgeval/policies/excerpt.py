"""A bounded number of a log's rows, beside a policy's probabilities."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.shards import Shards, gather, total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..episodes.sampling import Keys, draw_keys
from ..schema.schema import ROLES

_ROWS = 4096
_FEWEST_EPISODES = 32


class Excerpt(NamedTuple):
    """Rows are along the last axis."""

    chances: Floats
    state: Floats
    reward_proxy: Floats
    action_proxy: Floats
    action: Ints
    reward: Floats
    step: Ints
    episode: Floats
    """A key that an episode's rows share."""
    previous: Ints
    """The place of the episode's previous row, or the row's own if the excerpt has none."""

    @property
    def has_past(self) -> Bools:
        return np.not_equal(self.previous, np.arange(len(self.previous)))


def draw_excerpt(log: Log, probabilities: Shards[list[Floats]]) -> Excerpt:
    rows = total(_count_rows, log.parts)
    share = min(max(_ROWS / rows, _FEWEST_EPISODES / len(log)), 1)
    steps = _spread_steps(log.horizon, _ROWS / (share * rows))
    parts = gather(_draw, log.parts, probabilities, draw_keys(log, seed=0), share, steps)
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.step) for part in parts[:-1])])
    moved = [part._replace(previous=part.previous + start) for part, start in zip(parts, starts, strict=True)]
    return Excerpt(*(np.concatenate(arrays, axis=-1) for arrays in zip(*moved, strict=True)))


def _count_rows(episodes: Episodes) -> int:
    return sum(map(len, episodes.steps))


def _spread_steps(horizon: int, share: float) -> Sequence[int]:
    """All steps, or for very long episodes, a share of them in consecutive pairs."""
    if share > 0.9:
        return range(horizon)
    firsts = np.linspace(0, horizon - 2, round(share * horizon / 2)).astype(int)
    return sorted({*firsts.tolist(), *(firsts + 1).tolist()})


def _draw(part: Episodes, chances: list[Floats], keys: Keys, share: float, indexes: Sequence[int]) -> Excerpt:
    chosen = np.flatnonzero(keys.episode < share)
    indexes = [index for index in indexes if index < part.horizon]
    steps = [part.steps[index] for index in indexes]
    counts = np.searchsorted(chosen, [len(step) for step in steps])

    def join(arrays: list[Any]) -> Any:
        if share < 1:
            arrays = [array[chosen[:count]] for array, count in zip(arrays, counts, strict=True)]
        return np.concatenate([array.T for array in arrays], axis=-1)

    columns = {name: join([getattr(step, name) for step in steps]) for name in (*ROLES, "action", "reward")}
    is_consecutive = np.diff(indexes) == 1
    rows_back = np.append(0, counts[:-1] * is_consecutive)
    return Excerpt(
        chances=join([chances[index] for index in indexes]),
        step=np.repeat(indexes, counts),
        episode=join([keys.episode[: len(step)] for step in steps]),
        previous=np.arange(counts.sum()) - np.repeat(rows_back, counts),
        **columns,
    )
