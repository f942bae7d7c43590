"""Grouping a table's rows into episodes, and putting them in the order of their steps."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.arrays import Floats, Ints
from ..core.errors import DataError
from ..core.shards import Shards, apply, fetch, gather, split
from ..tables.dates import choose_pattern, date_spellings, parse_dates
from ..tables.table import Table
from ..tables.text import Spelling, choose_type, convert, survey
from ..tables.values import factorize, find_missing
from .episode_index import EpisodeIndex


class _Numbering(NamedTuple):
    """What the steps of one part say about those of the log."""

    whole: bool = False
    gap: str | None = None
    """A complaint, which stands if all the log's steps are whole numbers."""
    shared: Floats | None = None
    """The numbers of the steps, if all episodes have the same."""
    spacing: tuple[timedelta, ...] = ()
    """For dates and times, the shortest and the longest wait between an episode's steps."""


@dataclass(frozen=True)
class Ordering:
    index: Shards[EpisodeIndex]
    step_values: Floats | None = None
    """The step column's numbers, if all episodes share them."""
    notes: tuple[str, ...] = ()


def order_rows(tables: Shards[Table], episode: str | None, step: str | None, step_size: int) -> Ordering:
    """Group and order the rows."""
    if episode is not None:
        require_complete(tables, episode, "episode")
    if step is None:
        return Ordering(apply(_single_steps, tables, episode))
    if episode is None:
        raise DataError(
            f"A step column ({step!r}) needs an episode column. Name it, or leave out both if "
            "each row is a separate decision."
        )
    require_complete(tables, step, "step")
    index, numberings = split(_order_steps, 2, tables, episode, step, _step_type(tables, step), step_size)
    found = fetch(numberings)
    if all(part.whole for part in found) and (gaps := [part.gap for part in found if part.gap]):
        raise DataError(gaps[0])
    shared = [part.shared for part in found if part.shared is not None]
    longest = max(shared, key=len, default=np.empty(0))
    agreed = len(shared) == len(found) and all(np.array_equal(own, longest[: len(own)]) for own in shared)
    waits = [wait for part in found for wait in part.spacing]
    return Ordering(index, longest if agreed else None, _note_uneven(step, waits))


def _note_uneven(step: str, waits: list[timedelta]) -> tuple[str, ...]:
    # Months and clock changes make regular steps a little uneven; an absent row doubles the wait.
    if not waits or max(waits) < 1.5 * min(waits):
        return ()
    least, most = (str(wait).removesuffix(", 0:00:00") for wait in (min(waits), max(waits)))
    return (
        f"The steps in {step!r} are from {least} to {most} apart. Each row counts as one step, so an absent "
        "row is not noticed.",
    )


def _group(table: Table, episode: str | None) -> tuple[pl.Series, Ints, Ints, Ints]:
    """The ids, each row's position among them, and the start and length of each episode once sorted."""
    if episode is None:
        ids, codes = pl.Series("row", table.row_numbers()), np.arange(table.height)
    else:
        ids, codes = factorize(table[episode])
    lengths = np.bincount(codes)
    return ids, codes, lengths.cumsum() - lengths, lengths


def _single_steps(table: Table, episode: str | None) -> EpisodeIndex:
    ids, codes, starts, lengths = _group(table, episode)
    if len(ids) < table.height:
        raise DataError(
            f"{episode} = {ids[int(lengths.argmax())]} has {lengths.max()} rows. Name the step column "
            "that orders them, or name this column as the cluster if they are separate decisions."
        )
    return EpisodeIndex(ids, np.argsort(codes), starts, lengths, np.zeros(len(ids), dtype=bool))


def _order_steps(
    table: Table, episode: str, step: str, step_type: pl.DataType | str | None, step_size: int
) -> tuple[EpisodeIndex, _Numbering]:
    ids, keys, starts, lengths = _group(table, episode)
    times, time_codes = _read_steps(table, step, step_type)
    keys = keys * len(times)
    keys += time_codes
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
    index = EpisodeIndex(ids, order, starts, lengths, np.zeros(len(ids), dtype=bool))
    if times.dtype.is_temporal():
        return index, _Numbering(spacing=_spacing(index, times, time_codes))
    if not times.dtype.is_numeric():
        return index, _Numbering()
    numbers = times.to_numpy()
    if not np.isfinite(numbers).all():
        raise DataError(f"Step column {step!r} has a value that is not finite. Give every row a step.")
    whole = bool((numbers == np.rint(numbers)).all())
    gap = _find_gap(table, index, numbers[time_codes], step_size) if whole else None
    start_together = not time_codes[starts].any()
    shared = start_together and (time_codes[starts + lengths - 1] == lengths - 1).all()
    return index, _Numbering(whole, gap, numbers.astype(np.float64) if shared else None)


def require_complete(tables: Shards[Table], name: str, role: str) -> None:
    """Refuse missing values in a column that identifies rows."""
    counts, heights, firsts = zip(*gather(_find_blanks, tables, name), strict=True)
    if any(counts):
        raise DataError(
            f"The {role} column {name!r} is missing in {sum(counts):,} of {sum(heights):,} rows, first in "
            f"row {min(compress(firsts, counts))} (counting from 0). Fill it in, or remove those rows."
        )


def _find_blanks(table: Table, name: str) -> tuple[int, int, int]:
    rows = np.flatnonzero(find_missing(table[name]))
    return len(rows), table.height, int(table.row_numbers()[rows[0]]) if len(rows) else 0


def _step_type(tables: Shards[Table], step: str) -> pl.DataType | str | None:
    """For steps written as text, the type that they spell or the pattern of their dates."""
    found = [part for part in gather(_survey_steps, tables, step) if part]
    if not found:
        return None
    dtype = choose_type(step, found)
    return (
        choose_pattern(step, pl.concat(gather(_date_spellings, tables, step)))
        if dtype == pl.String
        else dtype
    )


def _survey_steps(table: Table, step: str) -> Spelling | None:
    if table[step].dtype != pl.String:
        return None
    levels = table[step].unique(maintain_order=True)
    return survey(levels, partial(_locate_level, table, levels))


def _date_spellings(table: Table, step: str) -> pl.Series:
    return date_spellings(table[step].unique())


def _locate_level(table: Table, levels: pl.Series, level: int) -> str:
    return table.locate(int((table[levels.name] == levels[level]).arg_max() or 0))


def _read_steps(table: Table, step: str, step_type: pl.DataType | str | None) -> tuple[pl.Series, Ints]:
    """The distinct steps in order, and each row's position among them."""
    levels, codes = factorize(table[step])
    if step_type is None:
        return levels, codes
    # Text is parsed once per distinct value.
    if isinstance(step_type, str):
        values = parse_dates(levels, step_type, partial(_locate_level, table, levels))
    else:
        values = convert(levels, step_type)
    levels, ranks = factorize(values)
    return levels, ranks[codes]


def _spacing(index: EpisodeIndex, times: pl.Series, codes: Ints) -> tuple[timedelta, ...]:
    elapsed = (times - times.head(1)).dt.total_microseconds().to_numpy()
    waits = np.delete(np.diff(elapsed[codes]), index.starts[1:] - 1)
    return tuple(timedelta(microseconds=int(end(waits))) for end in (np.min, np.max) if len(waits))


def _find_gap(table: Table, index: EpisodeIndex, steps: Floats, step_size: int) -> str | None:
    gaps = np.diff(steps) != step_size
    gaps[index.starts[1:] - 1] = False
    if not gaps.any():
        return None
    at = int(gaps.argmax())
    return (
        f"There is a gap in the steps: after {table.locate(index.order[at])} comes {steps[at + 1]}, not "
        f"{steps[at] + step_size}. Add the absent row (its values may be missing), or remove the rows "
        "after the gap and treat the episode as censored. If steps are regularly further apart, as "
        "in days 0, 7, 14, set step_size."
    )
