"""Turn what a policy answers, labels or probabilities, into one validated matrix."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..schema.schema import Schema
from ..tables.labels import as_label, find_label, listing
from ..tables.series import as_series
from ..tables.table import Table
from ..tables.values import factorize
from .rows import Rows

# The largest error in one probability that was saved with three decimals.
_ROUNDING = 5.01e-4


def action_code(label: object, schema: Schema) -> int:
    if label is None:
        raise PolicyError("The policy gives no action (None). Make it return one.")
    code = find_label(label, schema.actions)
    if code is None:
        raise PolicyError(
            f"The policy takes the action {as_label(label)!r}, which column {schema.action!r} never has, so "
            f"its effect cannot be learned. Choose among {listing(schema.actions)}."
        )
    return code


def from_answer(answer: Any, rows: Rows, actions: Sequence[object] | None = None) -> Floats:
    """Probabilities from one label, a label per row, columns by label, or a matrix over `actions`."""
    if isinstance(answer, Mapping):
        return from_probabilities(answer.items(), rows)
    if hasattr(answer, "columns"):
        table = Table.of(answer)
        return from_probabilities(((name, table[name]) for name in table.names), rows)
    if isinstance(answer, str | tuple) or not hasattr(answer, "__len__"):
        return from_label(answer, rows)
    if hasattr(answer, "shape") or (len(answer) and isinstance(answer[0], list | np.ndarray)):
        shape = np.shape(answer)
        if len(shape) == 0:
            return from_label(answer.item(), rows)
        if len(shape) > 1:
            actions = rows.schema.actions if actions is None else actions
            if shape != (len(rows), len(actions)):
                raise PolicyError(
                    f"The policy returned shape {shape}. Return one label per row, or probabilities of shape "
                    f"{(len(rows), len(actions))} with columns for {listing(actions)}."
                )
            return from_probabilities(zip(actions, np.asarray(answer).T, strict=True), rows)
    return from_labels(answer, rows)


def from_label(label: object, rows: Rows) -> Floats:
    matrix = np.zeros((len(rows), len(rows.schema.actions)))
    matrix[:, action_code(label, rows.schema)] = 1.0
    return matrix


def from_labels(labels: Any, rows: Rows) -> Floats:
    if len(labels) != len(rows):
        raise PolicyError(
            f"The policy returned {len(labels):,} actions for {len(rows):,} rows, not one each."
        )
    distinct, positions = factorize(as_series(labels))
    if distinct.has_nulls():
        raise PolicyError(f"The policy gives no action at {rows.locate(int(positions.argmax()))}. Give one.")
    codes = [action_code(label, rows.schema) for label in distinct]
    return np.eye(len(rows.schema.actions))[codes].take(positions, axis=0)


def from_probabilities(columns: Iterable[tuple[object, Any]], rows: Rows, source: str = "") -> Floats:
    """Check probabilities given by action label, and remove their rounding error. Other actions get 0."""
    schema = rows.schema
    matrix = np.zeros((len(rows), len(schema.actions)), order="F")
    given: set[int] = set()
    for label, values in columns:
        column = _checked_column(label, values, rows, source)
        if find_label(label, schema.actions) is None and not column.any():
            continue  # an action that is never taken need not be in the log
        code = action_code(label, schema)
        if code in given:
            raise PolicyError(f"The policy gives the action {schema.actions[code]!r} twice. Give it once.")
        given.add(code)
        matrix[:, code] = column
    totals = matrix.sum(axis=1)
    wrong = np.abs(totals - 1) > _ROUNDING * len(given)
    if wrong.any():
        row = int(wrong.argmax())
        raise PolicyError(
            f"The policy's probabilities{source} sum to {totals[row]:.6g}, not 1, at {rows.locate(row)}. "
            f"Give one for each action that it takes ({listing(schema.actions)}), to 3 decimals or more."
        )
    matrix /= totals[:, None]
    return matrix


def _checked_column(label: object, values: Any, rows: Rows, source: str) -> Floats:
    subject = f"The probability of the action {label!r}{source}"
    try:
        column = np.broadcast_to(np.asarray(values, dtype=np.float64), len(rows))
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{subject} must be one number, or one for each of {len(rows):,} rows.") from error
    valid = (column >= -1e-9) & (column <= 1 + _ROUNDING)
    if not valid.all():
        row = int(valid.argmin())
        found = "missing" if np.isnan(column[row]) else f"{column[row]:.6g}"
        raise PolicyError(f"{subject} is {found} at {rows.locate(row)}. It must be between 0 and 1.")
    return np.maximum(column, 0.0)
