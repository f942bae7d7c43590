"""The words that programs write for a missing value."""

from string import ascii_lowercase

USUAL_MARKS = (
    *("NA", "N/A", "n/a", "<NA>", "NULL", "null", "Null", "\\N", "NaN", "nan", "NaT"),
    *("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"),  # Excel
    *(".", *(f".{letter}" for letter in ascii_lowercase)),  # Stata and SAS
)
"""Not `None`, `-` or `?`, which are often labels."""

_FOLDED = frozenset(mark.casefold() for mark in USUAL_MARKS) - {"na", "nat", "nan"}


def is_mark(label: object) -> bool:
    """In any case, except that `Na`, `Nat` and `Nan` are names."""
    return isinstance(label, str) and (label.strip() in USUAL_MARKS or label.strip().casefold() in _FOLDED)
