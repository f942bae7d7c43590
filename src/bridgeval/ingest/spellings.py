"""Labels that are probably not what they seem: one label spelled two ways, or a mark for a missing value."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import DataError
from ..tables.labels import Label, listing, lookalikes
from ..tables.marks import is_mark
from .codes import find_extremes, refuse_code

_IF_REAL = "name the column in as_is"


def check_labels(name: str, kind: str, labels: Sequence[Label | None]) -> None:
    """`kind` is action, cluster or level. Each of these faults would split a group, or make up one."""
    if alike := lookalikes(labels):
        raise DataError(
            f"Column {name!r} has {listing(alike)}, which look like one {kind}. Spell it one way; or, if "
            f"they do differ, {_IF_REAL}."
        )
    marks = [label for label in labels if is_mark(label)]
    if kind == "level":  # where missing is a level anyway, one way of writing it does no harm
        suspect = len(marks) + (None in labels) > 1
    else:  # among named treatments, NA is one too
        named = kind == "action" and any(_is_word(label) for label in labels if label not in marks)
        suspect = bool(marks) and not (named and marks == ["NA"])
    if marks and suspect:
        raise DataError(
            f"Column {name!r} has {listing(marks)}, which usually marks a missing value. If so, empty those "
            f"cells, or read the file with it among the missing_marks. If it is a real {kind}, {_IF_REAL}."
        )
    if kind != "level" and not any(map(_is_word, labels)):
        refuse_code(name, [find_extremes(np.array(labels, dtype=np.float64))], counted=False)


def _is_word(label: Label | None) -> bool:
    try:
        float(label or 0)
    except ValueError:
        return True
    return False
