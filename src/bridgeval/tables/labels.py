"""Labels of actions and categories, and how typed text finds the label or column that it means."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches
from math import inf
from typing import TypeAlias
from unicodedata import normalize

import numpy as np

Label: TypeAlias = str | int | float | bool
Names: TypeAlias = str | Iterable[str] | None

_LONGEST_SHOWN = 200


def as_label(value: object) -> Label:
    """Text, numbers and booleans stand for themselves; anything else is known by its text."""
    if isinstance(value, np.float32 | np.float16):
        return float(str(value))  # as it was typed
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value)  # the value of a string enum, not its name
    if isinstance(value, bytes):  # as SAS files and some Parquet writers hold text
        return value.decode(errors="backslashreplace")
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, list | tuple | np.ndarray):
        return str(tuple(as_label(part) for part in value))
    return str(value)


def find_label(value: object, labels: Sequence[Label | None]) -> int | None:
    """The position of the label equal to `value`, or else of the only one that reads the same."""
    label = None if value is None else as_label(value)
    if label in labels:
        return labels.index(label)
    alike = [i for i, other in enumerate(labels) if _reading(other) == _reading(label)]
    return alike[0] if len(alike) == 1 else None


def _reading(label: Label | None) -> Label | None:
    if not isinstance(label, str):
        return label
    text = fold(label)
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
    return int(Decimal(text)) if 2**53 <= abs(number) < inf else number  # long ids would merge as floats


def fold(text: str) -> str:
    """Text without its letter case and stray spaces."""
    return " ".join(text.split()).casefold()


def lookalikes(labels: Iterable[Label | None]) -> list[str]:
    """The first texts that read the same, such as `low` and `LOW.`, or `1` and `1.0`, if any do."""
    groups: dict[Label | None, list[str]] = {}
    for label in labels:
        if isinstance(label, str):
            groups.setdefault(_reading(normalize("NFKC", label).strip().removesuffix(".")), []).append(label)
    return next((group for group in groups.values() if len(group) > 1), [])


def find_names(name: str, names: Sequence[str]) -> list[str]:
    """The names equal to `name`, or else those that differ from it only in case and spaces."""
    return [n for n in names if n == name] or [n for n in names if fold(n) == fold(name)]


def as_names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(str(name) for name in names)


def listing(items: Iterable[object], most: int = 12) -> str:
    shown = [
        text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..." for text in map(repr, items)
    ]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def suggestion(name: str, names: Sequence[str]) -> str:
    close = get_close_matches(name, names, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
