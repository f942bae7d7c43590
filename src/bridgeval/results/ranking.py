"""Policies in order, with intervals that all hold together."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy.special import erf

from ..core.arrays import Floats
from ..core.text import cell
from ..tables.labels import listing
from .estimate import ESTIMATE_COLUMNS, Estimate, check_level
from .exports import Exports, notebook_html, plain_rows, write_csv
from .wording import describe, estimate_cells, is_quoted

_DRAWS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Exports):
    """With probability `level`, the intervals of all values and all differences cover at once."""

    estimates: dict[str, Estimate]
    """The highest first, and last those that the log cannot tell."""
    differences: dict[tuple[str, str], Estimate]
    """For each pair, the earlier in `estimates` less the later."""
    level: float
    level_of_each: float
    """The level at which each interval is taken, so that all hold at `level`."""
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        estimates: Mapping[str, Estimate],
        difference: Callable[[str, str], Estimate],
        covariance: Floats,
        level: float,
        notes: tuple[str, ...],
    ) -> "Ranking":
        """`covariance` is in the order of `estimates`."""
        level = check_level(level)
        names, order = list(estimates), in_order(estimates)
        known = [names.index(name) for name in order if estimates[name].identified]
        return cls(
            {name: estimates[name] for name in order},
            {pair: difference(*pair) for pair in combinations(order, 2)},
            level,
            level_of_each(covariance[np.ix_(known, known)], level),
            notes,
        )

    @property
    def best(self) -> tuple[str, ...]:
        """The policies that no other is shown to beat. The truly best is among them, at `level`."""
        beaten = {
            pair[1] for pair, gap in self.differences.items() if gap.interval(self.level_of_each)[0] > 0
        }
        return tuple(name for name in self.estimates if name not in beaten)

    def to_frame(self) -> pl.DataFrame:
        """A row for each policy, with its simultaneous interval."""
        best, each = self.best, self.level_of_each
        rows = [
            (rank if is_quoted(found) else None, name, *estimate_cells(found, each), name in best)
            for rank, (name, found) in enumerate(self.estimates.items(), start=1)
        ]
        columns = {"rank": int, "policy": str, **ESTIMATE_COLUMNS, "could_be_best": bool}
        return pl.DataFrame(rows, columns, orient="row")

    def differences_frame(self) -> pl.DataFrame:
        """A row for each pair: `policy` less `versus`, with its simultaneous interval."""
        rows = [(*pair, *gap.to_row(self.level_of_each)) for pair, gap in self.differences.items()]
        return pl.DataFrame(rows, {"policy": str, "versus": str, **ESTIMATE_COLUMNS}, orient="row")

    def differences_to_csv(self, path: str | os.PathLike[str]) -> None:
        write_csv(self.differences_frame(), path)

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The two frames for reading: each estimate is one phrase, rounded to suit its interval."""
        values, gaps = (
            pl.Series([describe(found, self.level_of_each) for found in group.values()], dtype=pl.String)
            for group in (self.estimates, self.differences)
        )
        return (
            self.to_frame().select("rank", "policy", values.alias("value"), "could_be_best"),
            self.differences_frame().select("policy", "versus", gaps.alias("difference")),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "level_of_each": self.level_of_each,
            "best": list(self.best),
            "ranking": plain_rows(self.to_frame()),
            "differences": plain_rows(self.differences_frame()),
            "notes": list(self.notes),
        }

    def headline(self) -> str:
        """Which policy is best, as far as the log can tell."""
        unknown = [name for name, found in self.estimates.items() if not found.identified]
        if any(is_quoted(self.estimates[name]) for name in unknown):
            return "The published method gives no intervals, so this order could be chance."
        leaders = [name for name in self.best if name not in unknown]
        cannot = f"This log cannot tell the value of {listing(unknown)}"
        if len(self.estimates) - len(unknown) < 2:
            return f"{cannot}, so there is no ranking." if unknown else "There is only one policy to rank."
        first, *rivals = leaders
        lead = (
            f"{first!r} has the highest estimate, but cannot be told from {listing(rivals)}."
            if rivals
            else f"{first!r} beats every other policy{' with a known value' * bool(unknown)}."
        )
        return lead + (f" {cannot}, which could be better still." if unknown else "")

    def summary(self) -> str:
        """The ranking in plain sentences, with each policy's distance from the first."""
        each, (first, *others) = self.level_of_each, self.estimates
        lines = [self.headline(), "", f"Values, with {100 * self.level:g}% intervals that all hold together:"]
        lines += [f"  {cell(name)}: {describe(found, each)}" for name, found in self.estimates.items()]
        if gaps := [name for name in others if self.differences[first, name].identified]:
            lines += ["", f"How far {first!r} is ahead of:"]
            lines += [f"  {cell(name)}: {describe(self.differences[first, name], each)}" for name in gaps]
        return "\n".join([*lines, *(["", *self.notes] if self.notes else [])])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        together = f"The {100 * self.level:g}% intervals all hold together."
        return notebook_html([self.headline(), together, *self.notes], self.tables()[0])


def in_order(estimates: Mapping[str, Estimate]) -> list[str]:
    """The names, with the highest estimate first and last those that the log cannot tell."""
    return sorted(
        estimates, key=lambda name: -estimates[name].value if is_quoted(estimates[name]) else np.inf
    )


def level_of_each(covariance: Floats, level: float) -> float:
    """From the `level` quantile of the largest |t| over all values and differences, by normal draws.

    Unlike Bonferroni's bound, this charges nothing for a policy that is nearly a copy of another.
    """
    if len(covariance) < 2:
        return level
    sizes, axes = np.linalg.eigh(covariance)
    # A last row of zeros makes each value one more difference.
    root = np.vstack([axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T, np.zeros(len(sizes))])
    errors = root @ np.random.default_rng(0).standard_normal((len(sizes), _DRAWS))
    largest, rounding = np.zeros(_DRAWS), 1e-6 * np.abs(root).max() + 1e-300
    for index in range(len(sizes)):
        stderrs = np.linalg.norm(root[index + 1 :] - root[index], axis=1, keepdims=True) + rounding
        largest = np.maximum(largest, (np.abs(errors[index + 1 :] - errors[index]) / stderrs).max(0))
    bonferroni = 1 - (1 - level) / (len(sizes) * (len(sizes) + 1) / 2)
    return float(np.clip(erf(np.quantile(largest, level) / np.sqrt(2)), level, bonferroni))
