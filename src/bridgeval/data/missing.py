"""The explicit choices for missing numbers and actions."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from ..errors import DataError, SettingsError
from .labels import listing
from .lags import Lag
from .runs import Runs
from .table import Table
from .values import find_missing

Missing: TypeAlias = str | Mapping[str, str] | None

_CHOICES = """Set missing to one of these, for all columns or column by column:
  'indicator': keep the rows and record that the value was missing (state and proxies only). Assumes that \
being missing meets the conditions of the column's role.
  'censor': cut each episode off before its first incomplete row. Assumes that, given the previous row, \
being incomplete says nothing about what followed, and that first rows are incomplete at random.
  'drop': leave out every episode with an incomplete row. Assumes that values are missing completely at \
random."""


def settle_missing(
    table: Table,
    runs: Runs,
    columns: Mapping[str, pl.Series],
    required: Collection[str],
    missing: Missing,
    lags: Mapping[str, Lag],
) -> tuple[Runs, set[str], list[str]]:
    """Apply the user's choices. Gives the remaining episodes, the columns to flag, and what was done.

    `required` names the columns for which a flag cannot stand in. `lags` follow their source's choice.
    """
    choices = _choices_by_column(table, columns, missing)
    choices = {name: choices[lag.source] for name, lag in lags.items() if lag.source in choices} | choices
    gaps = {name: flags for name, series in columns.items() if (flags := find_missing(series)).any()}
    if not gaps:
        return runs, set(), []
    rows = runs.by_step()[2]  # values beyond the horizon don't matter
    counts = {name: count for name, flags in gaps.items() if (count := np.count_nonzero(flags[rows]))}
    unsettled = [n for n in counts if n not in choices or (choices[n] == "indicator" and n in required)]
    if unsettled:
        lines = "".join(
            f"  {name!r}: {counts[name]:,} of {len(rows):,} rows, "
            f"such as {table.locate(rows[gaps[name][rows].argmax()])}\n"
            for name in unsettled
        )
        raise DataError(f"Values are missing (empty or NaN):\n{lines}{_CHOICES}")

    notes, horizon = [], runs.lengths.max()
    for choice in ("drop", "censor"):
        if names := [name for name in counts if choices[name] == choice]:
            complete = runs.first_step_where(np.logical_or.reduce([gaps[name] for name in names]))
            affected = complete < runs.lengths
            lengths = complete if choice == "censor" else np.where(affected, 0, complete)
            lost = np.count_nonzero(affected & (lengths == 0))
            cut = f"{affected.sum() - lost:,} were cut off early and " if choice == "censor" else ""
            notes.append(
                f"Of {len(lengths):,} episodes, {cut}{lost:,} were left out for missing values in "
                f"{listing(names)}."
            )
            runs = replace(runs, lengths=lengths, censored=runs.censored | affected)
    if runs.lengths.max() < horizon:
        raise DataError(
            f"No episode is complete up to step {runs.lengths.max() + 1}, because of missing values in "
            f"{listing(counts)}. Lower the horizon, leave those columns out, or use missing='indicator'."
        )
    flagged = [name for name in counts if choices[name] == "indicator"]
    notes += [f"{counts[name]:,} missing values of {name!r} are marked by an indicator." for name in flagged]
    return runs, set(flagged), notes


def _choices_by_column(table: Table, names: Collection[str], missing: Missing) -> dict[str, str]:
    if missing is None:
        return {}
    if isinstance(missing, Mapping):
        choices = {table.resolve(name, "missing"): choice for name, choice in missing.items()}
    else:
        choices = dict.fromkeys(names, missing)
    for choice in choices.values():
        if choice not in ("indicator", "censor", "drop"):
            raise SettingsError(f"missing cannot be {choice!r}. {_CHOICES}")
    return choices
