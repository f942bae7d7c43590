"""Which type a column of text spells: whole numbers, numbers, booleans, or none of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import polars as pl

from ..core.errors import DataError

Locate: TypeAlias = Callable[[int], str]

_Text = TypeVar("_Text", pl.Series, pl.Expr)
_FLAGS = ["false", "true"]
# Past this many distinct words, a column is no set of categories.
_WORDS_KEPT = 1_000


class Spelling(NamedTuple):
    """What the cells of a text column, or of a part of one, spell."""

    numbers: int
    whole: bool
    others: int
    """The count of cells that are neither empty nor numbers."""
    words: pl.Series
    """Their distinct texts, up to a limit."""
    distinct_numbers: pl.Series
    """Up to a limit too."""
    first_word: str
    """With its place."""


def interpret(series: pl.Series, locate: Locate) -> pl.Series:
    """Text that spells numbers or booleans becomes them; other text and other types stay as they are."""
    if series.dtype != pl.String:
        return series
    return convert(series, choose_type(series.name, [survey(series, locate)]))


def survey(series: pl.Series, locate: Locate = str) -> Spelling:
    text = series.str.strip_chars()
    parsed = text.cast(pl.Float64, strict=False)
    stray = (text.str.len_bytes().fill_null(0) > 0) & parsed.is_null()
    row = int(stray.arg_max() or 0)
    return Spelling(
        numbers=parsed.count(),
        whole=not stray.any() and text.cast(pl.Int64, strict=False).count() == parsed.count(),
        others=int(stray.sum()),
        words=text.filter(stray).unique().head(_WORDS_KEPT),
        distinct_numbers=parsed.unique().head(3 * _WORDS_KEPT + 1),
        first_word=f"{series[row]!r} at {locate(row)}" if stray.any() else "",
    )


def spelled_type(parts: Sequence[Spelling]) -> pl.DataType:
    """The type that every cell of a text column's parts spells, or else text."""
    if not any(part.others for part in parts):
        return pl.Int64() if all(part.whole for part in parts) else pl.Float64()
    flags = (not part.numbers and part.words.str.to_lowercase().is_in(_FLAGS).all() for part in parts)
    return pl.Boolean() if all(flags) else pl.String()


def choose_type(name: str, parts: Sequence[Spelling], advice: str = "") -> pl.DataType:
    """Like `spelled_type`, but refuses a column of numbers with a stray word."""
    if (dtype := spelled_type(parts)) != pl.String:
        return dtype
    numbers, others = sum(part.numbers for part in parts), sum(part.others for part in parts)
    words = pl.concat([part.words for part in parts]).unique()
    mostly_numbers = (
        numbers >= others
        # However often the word occurs:
        or pl.concat([part.distinct_numbers for part in parts]).n_unique() > 3 * len(words)
        or words.str.contains(r"^[-+]?[\d.]+,[\d,.]+$").all()  # decimal or thousands commas
    )
    if mostly_numbers:
        raise DataError(
            f"Column {name!r} holds numbers, but has {next(p.first_word for p in parts if p.others)}. "
            f"Correct it, or leave it empty if it is missing{advice}."
        )
    return pl.String()


def convert(text: _Text, dtype: pl.DataType) -> _Text:
    """Text as the type that it spells."""
    if dtype == pl.String:
        return text
    text = text.str.strip_chars()
    if dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict(_FLAGS, [False, True], default=None)
    return text.cast(dtype, strict=False)
