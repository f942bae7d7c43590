"""The explicit choices for missing numbers and actions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from ..core.arrays import Bools, Ints
from ..core.errors import DataError, SettingsError
from ..core.shards import Shards, fetch, gather, split
from ..schema.lags import Lag
from ..schema.schema import Schema
from ..tables.labels import listing
from ..tables.table import Table
from ..tables.values import as_numbers, find_missing
from .encoding import Values, read_column
from .episode_index import EpisodeIndex, count_lengths

Missing: TypeAlias = str | Mapping[str, str] | None
Gaps: TypeAlias = Mapping[str, Bools | None]
"""For each column, the rows where it is missing, if it is anywhere."""

_CHOICES = """Set missing to one of these, for all columns or column by column:
  'indicator': keep the rows and record that the value was missing (state and proxies only). Assumes that \
being missing meets the conditions of the column's role.
  'censor': cut each episode off before its first incomplete row. Assumes that, given the previous row, \
being incomplete says nothing about what followed, and that first rows are incomplete at random.
  'drop': leave out every episode with an incomplete row. Assumes that values are missing completely at \
random, and needs episodes of one length."""


def choose_by_column(
    table: Table, names: Collection[str], missing: Missing, lags: Mapping[str, Lag]
) -> dict[str, str]:
    """The choice for each column that has one. Earlier values follow their source's."""
    if missing is None:
        return {}
    if isinstance(missing, Mapping):
        known = Table((name, ()) for name in dict.fromkeys([*table.names, *lags]))
        choices = {known.resolve(name, "missing"): choice for name, choice in missing.items()}
    else:
        choices = dict.fromkeys(names, missing)
    for choice in choices.values():
        if choice not in ("indicator", "censor", "drop"):
            raise SettingsError(f"missing cannot be {choice!r}. {_CHOICES}")
    return {name: choices[lag.source] for name, lag in lags.items() if lag.source in choices} | choices


def find_gaps(
    table: Table, converted: Values, absent: Mapping[str, Ints], numeric: Sequence[str], schema: Schema
) -> Gaps:
    """`absent` holds the rows where an earlier value would be from before the episode, which is no gap."""
    gaps: dict[str, Bools | None] = {}
    rewards = pl.Series(as_numbers(table[schema.reward], table.locate))
    for name in (*numeric, schema.action, schema.reward):
        flags = find_missing(rewards if name == schema.reward else read_column(table, converted, name))
        if name in absent:
            flags = flags.copy()
            flags[absent[name]] = False
        gaps[name] = flags if flags.any() else None
    return gaps


def settle_missing(
    tables: Shards[Table],
    index: Shards[EpisodeIndex],
    gaps: Shards[Gaps],
    choices: Mapping[str, str],
    schema: Schema,
) -> tuple[Shards[EpisodeIndex], list[str], list[str]]:
    """Apply the user's choices. Gives the remaining episodes, the columns to flag, and what was done."""
    rows, found = zip(*gather(_count_gaps, tables, index, gaps), strict=True)
    counts = {name: count for name in found[0] if (count := sum(part[name][0] for part in found))}
    if not counts:
        return index, [], []
    required = (schema.action, schema.reward)  # a flag cannot stand in for these
    unsettled = [n for n in counts if n not in choices or (choices[n] == "indicator" and n in required)]
    if unsettled:
        lines = "".join(
            f"  {name!r}: {counts[name]:,} of {sum(rows):,} rows, "
            f"such as {next(part[name][1] for part in found if part[name][0])}\n"
            for name in unsettled
        )
        if schema.reward in unsettled and schema.step and schema.reward_is != "final":
            lines += (
                "If the reward is one outcome for each episode, on its last row, set reward_is to 'final'.\n"
            )
        raise DataError(f"Values are missing (empty or NaN):\n{lines}{_CHOICES}")

    notes, lengths = [], count_lengths(index)
    horizon = max(lengths)
    for choice in ("drop", "censor"):
        if names := [name for name in counts if choices[name] == choice]:
            index, tallies = split(_cut_at_gaps, 2, index, gaps, names, choice)
            episodes, affected, lost, later = np.sum(fetch(tallies), axis=0)
            if choice == "drop" and later and len(lengths) > 1:
                raise DataError(
                    f"Episodes differ in length, and the longer ones have more chances of a missing value in "
                    f"{listing(names)}. Dropping those would bias the answer. Use missing='censor' instead."
                )
            cut = f"{affected - lost:,} were cut off early and " if choice == "censor" else ""
            notes.append(
                f"Of {episodes:,} episodes, {cut}{lost:,} were left out for missing values in "
                f"{listing(names)}."
            )
    if (longest := max(count_lengths(index))) < horizon:
        raise DataError(
            f"No episode is complete up to step {longest + 1}, because of missing values in "
            f"{listing(counts)}. Lower the horizon, leave those columns out, or use missing='indicator'."
        )
    flagged = [name for name in counts if choices[name] == "indicator"]
    notes += [f"{counts[name]:,} missing values of {name!r} are marked by an indicator." for name in flagged]
    return index, flagged, notes


def _count_gaps(table: Table, index: EpisodeIndex, gaps: Gaps) -> tuple[int, dict[str, tuple[int, str]]]:
    """The rows in use, and for each column how many of them have a gap and where the first is."""
    found = dict.fromkeys(gaps, (0, ""))
    if flagged := {name: flags for name, flags in gaps.items() if flags is not None}:
        rows = index.rows()  # values beyond the horizon don't matter
        for name, flags in flagged.items():
            if len(own := rows[flags[rows]]):
                found[name] = len(own), table.locate(own[0])
    return int(index.lengths.sum()), found


def _cut_at_gaps(
    index: EpisodeIndex, gaps: Gaps, names: Sequence[str], choice: str
) -> tuple[EpisodeIndex, list[int]]:
    """Also counts the episodes: all, with a gap, left with no rows, and with their first gap later on."""
    incomplete = np.zeros(len(index.order), dtype=bool)
    for name in names:
        if (flags := gaps[name]) is not None:
            incomplete |= flags
    complete = index.first_step_where(incomplete)
    affected = complete < index.lengths
    lengths = complete if choice == "censor" else np.where(affected, 0, complete)
    lost, later = affected & (lengths == 0), affected & (complete > 0)
    tally = [len(lengths), int(affected.sum()), int(lost.sum()), int(later.sum())]
    return replace(index, lengths=lengths, censored=index.censored | affected), tally
