"""The values in a rule, which are numbers or labels, and how two of them compare."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import PolicyError
from ..tables.labels import Label, find_label, listing
from .syntax import COMPARISONS


@dataclass(frozen=True)
class Labels:
    """A categorical column, or quoted text as a column with one level."""

    levels: tuple[Label | None, ...]
    codes: Ints
    order: tuple[Label, ...] | None = None
    """For an ordered column, its categories from the least to the greatest."""


def as_number(node: ast.expr, value: Labels | Any) -> Any:
    if not isinstance(value, Labels):
        return value
    try:
        return np.array(value.levels, dtype=np.float64)[value.codes]
    except ValueError:
        raise PolicyError(
            f"The rule uses {ast.unparse(node)} as a number or a condition, but it is text "
            f"({listing(value.levels, 5)}). Compare text with a categorical column, using ==, != or 'in'; "
            "< and > need a column whose type is an ordered category."
        ) from None


def compare_values(left: tuple[ast.expr, Any], op: ast.cmpop, right: tuple[ast.expr, Any]) -> Any:
    if isinstance(op, ast.Eq | ast.NotEq):
        for (node, column), (other_node, other) in ((left, right), (right, left)):
            if isinstance(node, ast.Name) and isinstance(column, Labels):
                if isinstance(other_node, ast.Constant):
                    same = column.codes == _level(node.id, column, other_node.value)
                elif isinstance(other, Labels):
                    twins = [find_label(level, column.levels) for level in other.levels]
                    same = column.codes == np.array([-1 if i is None else i for i in twins])[other.codes]
                else:
                    same = as_number(node, column) == other
                return (same == isinstance(op, ast.Eq)).astype(np.float64)
    a, b = _ranks(left, right) or (as_number(*left), as_number(*right))
    return np.where(np.isnan(a) | np.isnan(b), np.nan, COMPARISONS[type(op)](a, b))


def _ranks(*sides: tuple[ast.expr, Any]) -> list[Any] | None:
    """Each side's place in an ordered column's categories. None if they are to be compared as numbers."""
    orders = {value.order for _, value in sides if isinstance(value, Labels) and value.order}
    if len(orders) != 1:
        return None
    (order,) = orders
    try:
        if (np.diff(np.array(order, dtype=np.float64)) > 0).all():
            return None  # the numbers say the same, and allow thresholds between them
    except ValueError:
        pass
    return [_rank(node, value, order) for node, value in sides]


def _rank(node: ast.expr, value: Labels | Any, order: tuple[Label, ...]) -> Floats:
    labels, codes = (value.levels, value.codes) if isinstance(value, Labels) else _distinct(value)
    ranks = [np.nan if label is None else find_label(label, order) for label in labels]
    if None in ranks:
        raise PolicyError(
            f"The rule compares ordered categories with {ast.unparse(node)}, but "
            f"{labels[ranks.index(None)]!r} is not among them: {listing(order)}."
        )
    return np.array(ranks, dtype=np.float64)[codes]


def _distinct(numbers: Any) -> tuple[tuple[Label | None, ...], Ints]:
    distinct, codes = np.unique(numbers, return_inverse=True)
    return tuple(None if np.isnan(number) else number for number in distinct.tolist()), codes


def _level(name: str, column: Labels, label: object) -> int:
    code = find_label(label, column.levels)
    if code is None:
        raise PolicyError(
            f"The rule compares {name!r} with {label!r}, which the log never has. "
            f"Use one of {listing(column.levels)}."
        )
    return code
