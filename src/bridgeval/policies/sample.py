"""A bounded sample of a log's rows, beside a policy's probabilities. Row order has no part in choosing it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.shards import Shards, gather, total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..schema.schema import ROLES

_ROWS = 4096
_FEWEST_EPISODES = 32


class Sample(NamedTuple):
    """Rows are along the last axis."""

    chances: Floats
    state: Floats
    reward_proxy: Floats
    action_proxy: Floats
    action: Ints
    reward: Floats
    step: Ints
    episode: Ints
    """A key that an episode's rows share."""
    previous: Ints
    """The place of the episode's previous row, or the row's own if the sample has none."""


def draw_sample(log: Log, probabilities: Shards[list[Floats]]) -> Sample:
    rows = total(_count_rows, log.parts)
    share = min(max(_ROWS / rows, _FEWEST_EPISODES / len(log)), 1)
    first, *others = gather(
        _draw, log.parts, probabilities, share, _spread_steps(log.horizon, _ROWS / (share * rows))
    )
    if not others:
        return first
    parts, starts = [first, *others], np.cumsum([0, *(len(part.step) for part in [first, *others])])
    moved = [part._replace(previous=part.previous + at) for part, at in zip(parts, starts, strict=False)]
    return Sample(*(np.concatenate(arrays, axis=-1) for arrays in zip(*moved, strict=True)))


def _count_rows(episodes: Episodes) -> int:
    return sum(map(len, episodes.steps))


def _spread_steps(horizon: int, share: float) -> Sequence[int]:
    """All steps, or for very long episodes, a share of them in consecutive pairs."""
    if share > 0.9:
        return range(horizon)
    firsts = np.linspace(0, horizon - 2, round(share * horizon / 2)).astype(int)
    return sorted({*firsts.tolist(), *(firsts + 1).tolist()})


def _draw(episodes: Episodes, chances: list[Floats], share: float, indexes: Sequence[int]) -> Sample:
    chosen, keys = _choose(episodes, chances[0], share)
    indexes = [index for index in indexes if index < episodes.horizon]
    steps = [episodes.steps[index] for index in indexes]
    counts = np.array([len(step) for step in steps])
    if chosen is not None:
        counts = np.searchsorted(chosen, counts)

    def join(arrays: list[Any]) -> Any:
        if chosen is not None:
            arrays = [array[chosen[:count]] for array, count in zip(arrays, counts, strict=True)]
        return np.concatenate([array.T for array in arrays], axis=-1)

    columns = {name: join([getattr(step, name) for step in steps]) for name in (*ROLES, "action", "reward")}
    back = np.append(0, counts[:-1] * (np.diff(indexes) == 1))
    return Sample(
        chances=join([chances[index] for index in indexes]),
        step=np.repeat(indexes, counts),
        episode=np.concatenate([keys[:count] for count in counts]),
        previous=np.arange(counts.sum()) - np.repeat(back, counts),
        **columns,
    )


def _choose(episodes: Episodes, chances: Floats, share: float) -> tuple[Ints | None, Ints]:
    """The places of the sampled episodes, or None for all, and their keys."""
    if episodes.schema.episode is not None:
        keys = (episodes.ids.hash().to_numpy() >> np.uint64(12)).astype(np.intp)
        chosen = None if share >= 1 else np.flatnonzero(keys < share * 2**52)
        return chosen, keys if chosen is None else keys[chosen]
    # The ids are row numbers, so rank the rows by how unusual they are, which no unit changes.
    step, oddness = episodes.steps[0], np.zeros(len(episodes))
    for matrix in (step.state, step.reward_proxy, step.action_proxy, chances):
        for column in matrix.T:
            oddness += (column - column.mean()) ** 2 / (column.var() or 1)
    count = max(round(share * len(episodes)), 1)
    spaced = np.argsort(oddness)[np.linspace(0, len(episodes) - 1, count).round().astype(np.intp)]
    keys = np.argsort(spaced)
    return spaced[keys], keys
