"""What the reward column records: a reward for each step, or one outcome for each episode."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.arrays import Floats
from ..core.errors import DataError, SettingsError
from ..core.shards import Shards, gather
from ..tables.table import Table
from ..tables.values import as_numbers
from .episode_index import EpisodeIndex

_CHOICES = (
    "Set reward_is to 'final' if it is the episode's one outcome, to be counted once, or to 'per step' if "
    "each row's reward is earned anew."
)
# Fewer repeats than this can be chance.
_LEAST_REPEATS = 10


def check_reward_is(reward_is: str | None) -> None:
    if reward_is not in (None, "per step", "final"):
        raise SettingsError(f"reward_is cannot be {reward_is!r}. {_CHOICES}")


def _in_order(table: Table, index: EpisodeIndex, reward: str, rows: int | None = None) -> Floats:
    return as_numbers(table[reward], table.locate)[index.order[:rows]]


class _Repeats(NamedTuple):
    """Of a part in which no episode's reward changes."""

    rows: int
    """How many repeat an earlier row's reward."""
    values: set[float]
    """The least and the greatest of the rewards that are repeated."""


def refuse_repeated_outcome(tables: Shards[Table], index: Shards[EpisodeIndex], reward: str) -> None:
    """A reward that differs between episodes and never within one is most likely their outcome, copied."""
    found = gather(_find_repeats, tables, index, reward)
    parts = [part for part in found if part is not None]
    varies = len({value for part in parts for value in part.values}) > 1
    if len(parts) == len(found) and varies and sum(part.rows for part in parts) >= _LEAST_REPEATS:
        raise DataError(
            f"Column {reward!r} is the same on all rows of each episode, and the value would add up those "
            f"rows. {_CHOICES}"
        )


def _find_repeats(table: Table, index: EpisodeIndex, reward: str) -> _Repeats | None:
    for episodes in (100, len(index.starts)):  # the first few settle it for most logs
        starts = index.starts[:episodes]
        rewards = _in_order(table, index, reward, starts[-1] + index.lengths[len(starts) - 1])
        least, greatest = np.fmin.reduceat(rewards, starts), np.fmax.reduceat(rewards, starts)
        if (least < greatest).any():
            return None
    repeats = np.maximum(np.add.reduceat(~np.isnan(rewards), starts, dtype=np.intp) - 1, 0)
    repeated = least[repeats > 0]
    return _Repeats(int(repeats.sum()), {repeated.min(), repeated.max()} if len(repeated) else set())


def pay_at_end(table: Table, index: EpisodeIndex, reward: str) -> Table:
    """The table with each episode's outcome on its last row, and zero on the others.

    A censored episode has not reached its end, so its outcome is left to be estimated.
    """
    rewards, last = _in_order(table, index, reward), index.starts + index.lengths - 1
    outcomes = rewards[last]
    empty = np.isnan(rewards) | (rewards == 0)
    conflicts = ~empty & (rewards != np.repeat(outcomes, index.lengths))
    if conflicts.any():
        at = int(conflicts.argmax())
        outcome = outcomes[np.searchsorted(last, at)]
        raise DataError(
            f"Column {reward!r} is {rewards[at]:g} at {table.locate(index.order[at])}, but "
            f"{'empty' if np.isnan(outcome) else f'{outcome:g}'} on that episode's last row. A final outcome "
            "stands on the last row, and the other rows are empty or repeat it. Correct the column, or set "
            "reward_is to 'per step'."
        )
    paid = np.zeros(table.height)
    paid[index.order[last]] = np.where(index.censored, 0.0, outcomes)
    return table.with_columns({reward: pl.Series(reward, paid)})
