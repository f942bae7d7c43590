"""Which rows of a table make up each episode, and in what order."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..arrays import Bools, Floats, Ints
from ..errors import DataError
from .dates import parse_dates
from .table import Table
from .values import factorize, find_missing, interpret


@dataclass(frozen=True)
class Runs:
    """Episodes in order of id. Episode i is the table's rows `order[starts[i]:][:lengths[i]]`."""

    ids: pl.Series
    order: Ints
    starts: Ints
    lengths: Ints
    censored: Bools
    """Whether each episode was still going after its last row."""

    def first_step_where(self, flags: Bools) -> Ints:
        """Each episode's first step index at a flagged row of the table, or its length if it has none."""
        flagged = np.append(np.flatnonzero(flags[self.order]), len(self.order))
        first: Ints = flagged[np.searchsorted(flagged, self.starts)] - self.starts
        return np.minimum(first, self.lengths)

    def by_step(self) -> tuple[Ints, Ints, Ints]:
        """The episodes by decreasing length, the bounds of each step, and the table's rows step by step."""
        ranking = np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]
        counts = np.bincount(self.lengths)[:0:-1].cumsum()[::-1]
        bounds = np.append(0, counts.cumsum())
        starts = self.starts[ranking]
        rows = np.empty(bounds[-1], dtype=np.intp)
        for step, count in enumerate(counts):
            rows[bounds[step] : bounds[step + 1]] = self.order[starts[:count] + step]
        return ranking, bounds, rows


def find_runs(
    table: Table, episode: str | None, step: str | None, step_size: int
) -> tuple[Runs, Floats | None]:
    """Group and order the rows. Also gives the step column's numbers, if all episodes share them."""
    if episode is None:
        if step is not None:
            raise DataError(
                f"A step column ({step!r}) needs an episode column. Name it, or leave out both if "
                "each row is a separate decision."
            )
        codes = np.arange(table.height)
        ids = pl.Series("row", codes)
    else:
        ids, codes = factorize_complete(table, table[episode], "episode")
    lengths = np.bincount(codes)
    starts = lengths.cumsum() - lengths
    ended = np.zeros(len(ids), dtype=bool)
    if step is None:
        if len(ids) < table.height:
            raise DataError(
                f"{episode} = {ids[int(lengths.argmax())]} has {lengths.max()} rows. Name the step column "
                "that orders them, or name this column as the cluster if they are separate decisions."
            )
        return Runs(ids, np.argsort(codes), starts, lengths, ended), None

    times, time_codes = _read_steps(table, step)
    keys = codes * len(times)
    keys += time_codes
    del codes
    if (keys[1:] > keys[:-1]).all():
        order = np.arange(table.height)
    else:
        order = np.argsort(keys)
        keys, time_codes = keys[order], time_codes[order]
        repeated = keys[1:] == keys[:-1]
        if repeated.any():
            raise DataError(
                f"A step is repeated: more than one row has {table.locate(order[repeated.argmax()])}. "
                "Keep one row per episode and step, or give separate episodes separate ids."
            )
    del keys
    runs = Runs(ids, order, starts, lengths, ended)
    if not times.dtype.is_numeric():
        return runs, None
    numbers = times.to_numpy()
    if not np.isfinite(numbers).all():
        raise DataError(f"Step column {step!r} has a value that is not finite. Give every row a step.")
    if (numbers == np.rint(numbers)).all():
        _refuse_gaps(table, runs, numbers[time_codes], step_size)
    shared = not time_codes[starts].any() and (time_codes[starts + lengths - 1] == lengths - 1).all()
    return runs, numbers.astype(np.float64) if shared else None


def factorize_complete(table: Table, series: pl.Series, role: str) -> tuple[pl.Series, Ints]:
    """Factorize a column that identifies rows, and so may not have missing values."""
    levels, codes = factorize(series)
    if levels.has_nulls():
        rows = np.flatnonzero(find_missing(series))
        raise DataError(
            f"The {role} column {series.name!r} is missing in {len(rows):,} of {table.height:,} rows, first "
            f"in row {rows[0]} (counting from 0). Fill it in, or remove those rows."
        )
    return levels, codes


def _read_steps(table: Table, step: str) -> tuple[pl.Series, Ints]:
    """The distinct steps in order, and each row's position among them."""
    levels, codes = factorize_complete(table, table[step], "step")
    if levels.dtype != pl.String:
        return levels, codes

    def locate(level: int) -> str:
        return table.locate(int(np.argmax(codes == level)))

    # Text is parsed once per distinct value.
    values = interpret(levels, locate)
    if values.dtype == pl.String:
        values = parse_dates(values, locate)
    levels, ranks = factorize(values)
    return levels, ranks[codes]


def _refuse_gaps(table: Table, runs: Runs, steps: Floats, step_size: int) -> None:
    gaps = np.diff(steps) != step_size
    gaps[runs.starts[1:] - 1] = False
    if gaps.any():
        at = int(gaps.argmax())
        raise DataError(
            f"There is a gap in the steps: after {table.locate(runs.order[at])} comes {steps[at + 1]}, not "
            f"{steps[at] + step_size}. Add the absent row (its values may be missing), or remove the rows "
            "after the gap and treat the episode as censored. If steps are regularly further apart, as "
            "in days 0, 7, 14, set step_size."
        )
