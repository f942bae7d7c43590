"""What a step column's values mean: numbers, moments in time, or names in an order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from ..core.arrays import Ints
from ..core.shards import Shards, gather
from ..schema.limits import MAX_STEPS
from ..tables.dates import NUMBER_PATTERNS, choose_pattern, date_spellings, dates_from_numbers, parse_dates
from ..tables.labels import Label
from ..tables.series import as_typed
from ..tables.table import Table
from ..tables.text import Spelling, choose_type, convert, spelled_type, survey
from ..tables.values import as_labels, factorize

_NUMBERED_NAME = re.compile(r"([^\d-]*)(-?\d+)(\D*)")


@dataclass(frozen=True)
class StepReader:
    """How one log's steps are read. With no field set, as they stand."""

    column: str
    names: Sequence[Label | None] = ()
    """The steps in their order, each of which is read as its place here."""
    spelled: pl.DataType | None = None
    """The type of the numbers that text spells."""
    date_pattern: str | None = None
    """How text spells dates."""
    number_pattern: str | None = None
    """How numbers stand for dates."""

    def read(self, table: Table) -> tuple[pl.Series, Ints]:
        """The distinct steps in order, and each row's position among them."""
        levels, codes = factorize(table[self.column])
        values = self._parse(levels, table)
        if values is levels:
            return levels, codes
        levels, ranks = factorize(values)
        return levels, ranks[codes]

    def _parse(self, levels: pl.Series, table: Table) -> pl.Series:
        if self.names:
            places = {name: place for place, name in enumerate(self.names)}
            return pl.Series([places[label] for label in as_labels(levels)])
        if self.date_pattern:
            return parse_dates(levels, self.date_pattern, partial(_locate_level, table, levels))
        if self.spelled:
            levels = convert(levels, self.spelled)
        if levels.dtype.is_decimal():
            levels = as_typed(levels)
        return dates_from_numbers(levels, self.number_pattern) if self.number_pattern else levels


def choose_reader(tables: Shards[Table], step: str) -> StepReader:
    order, dtype = gather(_describe, tables, step)[0]
    if order and (names := _distinct(tables, step)):
        used = [label for label in order if label in names]
        if len(used) == len(names):
            return StepReader(step, names=_as_meant(used))
    if dtype != pl.String:
        return StepReader(step)
    spellings = gather(_survey, tables, step)
    if spelled_type(spellings) == pl.String and (numbered := _by_number(_distinct(tables, step))):
        return StepReader(step, names=numbered)
    if (dtype := choose_type(step, spellings)) != pl.String:
        return StepReader(step, spelled=dtype)
    return StepReader(
        step, date_pattern=choose_pattern(step, pl.concat(gather(_date_spellings, tables, step)))
    )


def find_number_pattern(tables: Shards[Table], reader: StepReader) -> str | None:
    """The way, if any, in which all steps are dates written as whole numbers."""
    found = gather(_number_patterns, tables, reader)
    return next((pattern for pattern in NUMBER_PATTERNS if all(pattern in own for own in found)), None)


def _number_patterns(table: Table, reader: StepReader) -> list[str]:
    numbers, _ = reader.read(table)
    # Most patterns fail on the first few, which spares parsing the rest.
    samples = (numbers.head(100), numbers)
    return [p for p in NUMBER_PATTERNS if not any(dates_from_numbers(own, p).has_nulls() for own in samples)]


def _describe(table: Table, step: str) -> tuple[tuple[Label, ...] | None, pl.DataType]:
    categories = table.categories(step)
    return categories.labels if categories and categories.ordered else None, table[step].dtype


def _distinct(tables: Shards[Table], step: str) -> set[Label | None]:
    """Nothing, if there are too many to be the names of steps."""
    levels = pl.concat(gather(_some_levels, tables, step)).unique()
    return set(as_labels(levels)) if len(levels) <= MAX_STEPS else set()


def _some_levels(table: Table, step: str) -> pl.Series:
    return table[step].unique().head(MAX_STEPS + 1)


def _by_number(names: set[Label | None]) -> list[Label | None]:
    """Names that differ in one number alone, such as `week 4` and `week 12`, in its order."""
    matches = [match for name in names if (match := _NUMBERED_NAME.fullmatch(str(name)))]
    alike = len({(match[1], match[3]) for match in matches}) == 1
    if not alike or len({int(match[2]) for match in matches}) < len(names):
        return []
    return [match[0] for match in sorted(matches, key=lambda match: int(match[2]))]


def _as_meant(order: Sequence[Label]) -> Sequence[Label | None]:
    """An order such as 1, 10, 2 is the alphabet's, a default that nobody chose."""
    texts = [str(name) for name in order]
    by_number = _by_number(set(texts))
    is_default = by_number and list(order) == sorted(texts) and texts != by_number[::-1]
    return by_number if is_default else order


def _survey(table: Table, step: str) -> Spelling:
    levels = table[step].unique(maintain_order=True)
    return survey(levels, partial(_locate_level, table, levels))


def _date_spellings(table: Table, step: str) -> pl.Series:
    return date_spellings(table[step].unique())


def _locate_level(table: Table, levels: pl.Series, level: int) -> str:
    return table.locate(int((table[levels.name] == levels[level]).arg_max() or 0))
