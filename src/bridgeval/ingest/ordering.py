"""Grouping a table's rows into episodes, and putting them in the order of their steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.arrays import Floats, Ints
from ..core.errors import DataError
from ..core.shards import Shards, apply, fetch, split
from ..tables.table import Table
from ..tables.values import factorize
from .episode_index import EpisodeIndex
from .keys import require_complete
from .split_episodes import refuse_split_episodes
from .steps import StepReader, choose_reader, find_number_pattern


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


def order_rows(
    tables: Shards[Table], episode: str | None, step: str | None, step_size: int, *, check_ids: bool = False
) -> Ordering:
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
    reader = choose_reader(tables, step)
    index, numberings = split(_order_steps, 2, tables, episode, reader, step_size)
    found = fetch(numberings)
    if all(part.whole for part in found) and (gaps := [part.gap for part in found if part.gap]):
        # Whole numbers that do not count steps may be dates, unless their distance was given.
        pattern = find_number_pattern(tables, reader) if step_size == 1 else None
        if pattern is None:
            raise DataError(gaps[0])
        del index
        reader = replace(reader, number_pattern=pattern)
        index, numberings = split(_order_steps, 2, tables, episode, reader, step_size)
        found = fetch(numberings)
    waits = [wait for part in found for wait in part.spacing]
    step_values = _shared_numbers(found, reader)
    if check_ids and step_values is None:  # otherwise all episodes start at one step
        refuse_split_episodes(tables, index, episode, reader)
    return Ordering(index, step_values, _note_uneven(step, waits))


def _shared_numbers(found: Sequence[_Numbering], reader: StepReader) -> Floats | None:
    shared = [part.shared for part in found if part.shared is not None]
    longest = max(shared, key=len, default=np.empty(0))
    if len(shared) < len(found) or not all(np.array_equal(own, longest[: len(own)]) for own in shared):
        return None
    if not reader.names:
        return longest
    numbers = pl.Series(reader.names).cast(pl.Float64, strict=False)
    return None if numbers.has_nulls() else numbers.to_numpy()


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
    table: Table, episode: str, reader: StepReader, step_size: int
) -> tuple[EpisodeIndex, _Numbering]:
    ids, keys, starts, lengths = _group(table, episode)
    times, time_codes = reader.read(table)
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
        raise DataError(
            f"Step column {reader.column!r} has a value that is not finite. Give every row a step."
        )
    whole = bool((numbers == np.rint(numbers)).all())
    gap = _find_gap(table, index, numbers[time_codes], reader, step_size) if whole else None
    start_together = not time_codes[starts].any()
    shared = start_together and (time_codes[starts + lengths - 1] == lengths - 1).all()
    return index, _Numbering(whole, gap, numbers.astype(np.float64) if shared else None)


def _spacing(index: EpisodeIndex, times: pl.Series, codes: Ints) -> tuple[timedelta, ...]:
    elapsed = (times - times.head(1)).dt.total_microseconds().to_numpy()
    waits = np.delete(np.diff(elapsed[codes]), index.starts[1:] - 1)
    return tuple(timedelta(microseconds=int(end(waits))) for end in (np.min, np.max) if len(waits))


def _find_gap(
    table: Table, index: EpisodeIndex, steps: Floats, reader: StepReader, step_size: int
) -> str | None:
    gaps = np.diff(steps) != (1 if reader.names else step_size)
    gaps[index.starts[1:] - 1] = False
    if not gaps.any():
        return None
    at = int(gaps.argmax())
    if reader.names:
        found, hint = f"{reader.names[steps[at + 1]]!r}, not {reader.names[steps[at] + 1]!r}", ""
    else:
        found = f"{steps[at + 1]}, not {steps[at] + step_size}"
        hint = " If steps are regularly further apart, as in days 0, 7, 14, set step_size."
    return (
        f"There is a gap in the steps: after {table.locate(index.order[at])} comes {found}. Add the absent "
        "row (its values may be missing), or remove the rows after the gap and treat the episode as "
        f"censored.{hint}"
    )
