"""The horizon, and whether the episodes that fall short of it ended or were cut off."""

import re
from dataclasses import replace
from itertools import pairwise
from numbers import Integral

import numpy as np

from ..arrays import Bools, Ints
from ..errors import DataError, SettingsError
from .labels import find_label, find_names
from .limits import MAX_STEPS
from .runs import Runs
from .table import Table
from .values import factorize

_CHOICES = (
    "Set short_episodes to 'ended' if nothing more could happen (death, discharge, a goal reached), so that "
    "later rewards are zero; to 'censored' if they went on unrecorded; or to 'ended if COLUMN' or "
    "'censored if COLUMN', where the column is true in the last row of those episodes."
)
_WORDS = {"ended": False, "censored": True}
_FLAGS = {1: True, 0: False, "yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}


def require_count(value: object, name: str) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise SettingsError(f"{name} must be a whole number, at least 1, not {value!r}.")


def check_horizon(horizon: int, longest: int) -> None:
    require_count(horizon, "horizon")
    if horizon > longest:
        raise SettingsError(f"horizon is {horizon}, but the longest episode has {longest} steps. Lower it.")
    if horizon > MAX_STEPS:
        raise DataError(
            f"The longest episode has {longest:,} steps, over the limit of {MAX_STEPS:,}. Check the episode "
            "column, or set horizon to evaluate the first steps only."
        )


def settle_endings(table: Table, runs: Runs, short_episodes: str | None, horizon: int | None) -> Runs:
    """Cut episodes at the horizon, and mark the shorter ones that are censored."""
    longest = int(runs.lengths.max())
    horizon = longest if horizon is None else horizon
    check_horizon(horizon, longest)
    short = runs.lengths < horizon
    if short_episodes is None:
        if short.any():
            shortest = int(runs.lengths.argmin())
            raise DataError(
                f"Episodes differ in length: {short.sum():,} of {len(short):,} have fewer than {horizon} "
                f"steps, such as {runs.ids.name} = {runs.ids[shortest]} with {runs.lengths[shortest]}. "
                f"{_CHOICES} Or set horizon to {runs.lengths[shortest]} to use the steps that all have."
            )
        censored = short
    elif isinstance(short_episodes, str) and short_episodes in _WORDS:
        censored = short & _WORDS[short_episodes]
    else:
        censored = short & _read_column(table, runs, str(short_episodes), short)
    return replace(runs, lengths=np.minimum(runs.lengths, horizon), censored=censored)


def _read_column(table: Table, runs: Runs, choice: str, short: Bools) -> Bools:
    """Whether each episode is censored, going by a column."""
    condition = re.fullmatch(r"(ended|censored) if (.+)", choice)
    if not condition and not find_names(choice, table.names):
        raise SettingsError(f"short_episodes cannot be {choice!r}. {_CHOICES}")
    name = table.resolve(condition[2] if condition else choice, "short_episodes")
    words, meanings = zip(*(_FLAGS if condition else _WORDS).items(), strict=True)
    levels, codes = factorize(table[name])
    found = [find_label(level, words) for level in levels]
    said = np.array([-1 if i is None else meanings[i] for i in found], dtype=np.int8)[codes][runs.order]
    last = runs.starts + runs.lengths - 1
    unclear = short & (said[last] < 0)
    if unclear.any():
        row = int(runs.order[last[unclear.argmax()]])
        expected = "true or false" if condition else "'ended' or 'censored'"
        raise DataError(
            f"Column {name!r} has {table[name][row]!r} at {table.locate(row)}, the last row of a short "
            f"episode, where it must say {expected}. {_CHOICES}"
        )
    if not condition:
        return np.asarray(said[last] == 1)
    _refuse_rows_after_flag(table, runs, name, said == 1, last)
    return np.asarray(said[last] == _WORDS[condition[1]])


def _refuse_rows_after_flag(table: Table, runs: Runs, name: str, raised: Bools, last: Ints) -> None:
    # A flag marks either the last row or, as a fact about the episode, every row.
    counts = np.add.reduceat(raised, runs.starts, dtype=np.intp)
    early = (counts != raised[last]) & (counts != runs.lengths)
    if early.any():
        start = runs.starts[early.argmax()]
        row = runs.order[start + raised[start:].argmax()]
        raise DataError(
            f"Column {name!r} is true at {table.locate(row)}, but the episode has later rows. "
            "Remove them, or give them an episode id of their own."
        )


def censored_rows(censored: Bools, bounds: Ints) -> Bools:
    """Flag the last row of each censored episode, among rows laid out step by step."""
    flags = np.zeros(bounds[-1], dtype=bool)
    for step, (count, going_on) in enumerate(pairwise(np.diff(bounds))):
        flags[bounds[step] + going_on : bounds[step + 1]] = censored[going_on:count]
    return flags
