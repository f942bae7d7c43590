"""The horizon, and whether the episodes that fall short of it ended or were cut off."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..core.arrays import Bools, Ints
from ..core.errors import DataError, SettingsError
from ..core.shards import Shards, apply, gather, total
from ..schema.limits import MAX_STEPS, require_count
from ..schema.schema import Schema
from ..tables.labels import find_label, find_names
from ..tables.table import Table
from ..tables.values import factorize
from .episode_index import EpisodeIndex

_CHOICES = (
    "Set short_episodes to 'ended' if nothing more could happen (death, discharge, a goal reached), so that "
    "later rewards are zero; to 'censored' if they went on unrecorded; or to 'ended if COLUMN' or "
    "'censored if COLUMN', where the column is true in the last row of those episodes."
)
_WORDS = {"ended": False, "censored": True}
_FLAGS = {1: True, 0: False, "yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}


def check_horizon(horizon: int, longest: int) -> None:
    require_count(horizon, "horizon")
    if horizon > longest:
        raise SettingsError(
            f"horizon is {horizon}, but the longest episode has {longest} steps. Lower it; only an "
            "evaluation with stationary=True can go beyond the log."
        )
    if horizon > MAX_STEPS:
        raise DataError(
            f"An episode reaches {longest:,} steps, over the limit of {MAX_STEPS:,}. Check the episode "
            "column, or set horizon to evaluate the first steps only."
        )


def check_outcome_reached(schema: Schema, horizon: float, longest: int) -> None:
    if schema.reward_is == "final" and horizon < longest:
        raise SettingsError(
            f"The final outcome {schema.reward!r} comes after up to {longest} steps, so a horizon of "
            f"{horizon} would leave it out. Leave out the horizon."
        )


def check_ending(header: Table, short_episodes: str | None, horizon: int | None) -> None:
    if horizon is not None:
        require_count(horizon, "horizon")
    if short_episodes is not None and str(short_episodes) not in _WORDS:
        _find_column(header, str(short_episodes))


def settle_endings(
    tables: Shards[Table],
    index: Shards[EpisodeIndex],
    lengths: Counter[int],
    short_episodes: str | None,
    horizon: int,
) -> Shards[EpisodeIndex]:
    """Cut episodes at the horizon, and mark the shorter ones that are censored."""
    check_horizon(horizon, max(lengths))
    if short_episodes is None and (least := min(lengths)) < horizon:
        short = sum(count for length, count in lengths.items() if length < horizon)
        example = next(filter(None, gather(_name_episode, index, least)))
        raise DataError(
            f"Episodes differ in length: {short:,} of {lengths.total():,} have fewer than {horizon} steps, "
            f"such as {example} with {least}. {_CHOICES} Or set horizon to {least} to use the steps that "
            "all have."
        )
    choice = "ended" if short_episodes is None else str(short_episodes)
    if choice in _WORDS and min(lengths) == horizon == max(lengths):
        return index
    return apply(_cut, tables, index, choice, horizon)


def _name_episode(index: EpisodeIndex, length: int) -> str | None:
    found = np.flatnonzero(index.lengths == length)
    return f"{index.ids.name} = {index.ids[int(found[0])]}" if len(found) else None


def _cut(table: Table, index: EpisodeIndex, choice: str, horizon: int) -> EpisodeIndex:
    short = index.lengths < horizon
    censored = short & (_WORDS[choice] if choice in _WORDS else _read_column(table, index, choice, short))
    return replace(index, lengths=np.minimum(index.lengths, horizon), censored=censored)


def _find_column(table: Table, choice: str) -> tuple[str, re.Match[str] | None]:
    condition = re.fullmatch(r"(ended|censored) if (.+)", choice)
    if not condition and not find_names(choice, table.names):
        raise SettingsError(f"short_episodes cannot be {choice!r}. {_CHOICES}")
    return table.resolve(condition[2] if condition else choice, "short_episodes"), condition


def _read_column(table: Table, index: EpisodeIndex, choice: str, short: Bools) -> Bools:
    """Whether each episode is censored, going by a column."""
    name, condition = _find_column(table, choice)
    words, meanings = zip(*(_FLAGS if condition else _WORDS).items(), strict=True)
    levels, codes = factorize(table[name])
    found = [find_label(level, words) for level in levels]
    said = np.array([-1 if i is None else meanings[i] for i in found], dtype=np.int8)[codes][index.order]
    last = index.starts + index.lengths - 1
    unclear = short & (said[last] < 0)
    if unclear.any():
        row = int(index.order[last[unclear.argmax()]])
        expected = "true or false" if condition else "'ended' or 'censored'"
        raise DataError(
            f"Column {name!r} has {table[name][row]!r} at {table.locate(row)}, the last row of a short "
            f"episode, where it must say {expected}. {_CHOICES}"
        )
    if not condition:
        return np.asarray(said[last] == 1)
    _refuse_rows_after_flag(table, index, name, said == 1, last)
    return np.asarray(said[last] == _WORDS[condition[1]])


def _refuse_rows_after_flag(table: Table, index: EpisodeIndex, name: str, raised: Bools, last: Ints) -> None:
    # A flag marks either the last row or, as a fact about the episode, every row.
    counts = np.add.reduceat(raised, index.starts, dtype=np.intp)
    early = (counts != raised[last]) & (counts != index.lengths)
    if early.any():
        start = index.starts[early.argmax()]
        row = index.order[start + raised[start:].argmax()]
        raise DataError(
            f"Column {name!r} is true at {table.locate(row)}, but the episode has later rows. "
            "Remove them, or give them an episode id of their own."
        )


def note_censoring(index: Shards[EpisodeIndex]) -> list[str]:
    count = total(_count_censored, index)
    note = (
        f"{count:,} episodes are censored. Their future is estimated from those that stayed in the log, "
        "which assumes that, given its last row, being cut off says nothing more about an episode."
    )
    return [note] if count else []


def _count_censored(index: EpisodeIndex) -> int:
    return int(np.count_nonzero(index.censored & (index.lengths > 0)))


def censored_rows(censored: Bools, bounds: Ints) -> Bools:
    """Flag the last row of each censored episode, among rows laid out step by step."""
    flags = np.zeros(bounds[-1], dtype=bool)
    for step, (count, going_on) in enumerate(pairwise([*np.diff(bounds), 0])):
        flags[bounds[step] + going_on : bounds[step + 1]] = censored[going_on:count]
    return flags
