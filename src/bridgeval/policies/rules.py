"""Evaluate a parsed rule on all rows of a step at once.

Numbers and truth values are floats, with NaN for unknown, so that no power or product can grow without
bound and a missing value matters only where the answer depends on it.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import PolicyError
from ..tables.labels import Label, find_label, find_names, listing
from .choices import from_label, from_labels, from_probabilities
from .rows import Rows
from .syntax import ARITHMETIC, COMPARISONS, FUNCTIONS


@dataclass(frozen=True)
class _Labels:
    """A categorical column, or quoted text as a column with one level."""

    levels: tuple[Label | None, ...]
    codes: Ints


def apply_rule(tree: ast.expr, rows: Rows) -> Floats:
    with np.errstate(all="ignore"):
        return _choice(tree, rows)


def _choice(node: ast.expr, rows: Rows) -> Floats:
    match node:
        case ast.IfExp(test, body, otherwise):
            holds = _known(test, rows, _truth) != 0
            matrix = np.empty((len(rows), len(rows.schema.actions)))
            # A branch that no row takes is still evaluated, so that a mistake in it is reported.
            for branch, taken in ((body, np.flatnonzero(holds)), (otherwise, np.flatnonzero(~holds))):
                matrix[taken] = _choice(branch, rows.take(taken))
            return matrix
        case ast.Dict(keys, values):
            labels = [ast.literal_eval(key) for key in keys if key]
            chances = (_known(value, rows, _number) for value in values)
            return from_probabilities(zip(labels, chances, strict=True), rows)
        case ast.Constant(label):
            return from_label(label, rows)
        case ast.Name(name):
            readable = rows.schema.state + rows.schema.reward_proxy
            if find_label(name, rows.schema.actions) is not None and not find_names(name, readable):
                raise PolicyError(f'The rule has the action {name} without quotes. Write "{name}".')
            return from_labels(rows.series(name), rows)
    return from_labels(_known(node, rows, _number), rows)


def _known(node: ast.expr, rows: Rows, read: Callable[[ast.expr, Rows], Any]) -> Floats:
    values = np.broadcast_to(read(node, rows), len(rows))
    unknown = np.isnan(values)
    if unknown.any():
        raise PolicyError(
            f"The rule's {ast.unparse(node)!r} has no value at {rows.locate(int(unknown.argmax()))}: a "
            "number is missing, or the arithmetic is undefined. Decide that case first, as in: "
            '"low" if missing(bp) else ...'
        )
    return values


def _value(node: ast.expr, rows: Rows) -> _Labels | Any:
    match node:
        case ast.Constant(str(text)):
            return _Labels((text,), np.zeros(1, dtype=np.intp))
        case ast.Constant(int(number) | float(number)):
            return np.float64(number)
        case ast.Name(name):
            column, block = rows.encoded(name)
            if column.levels is None:
                return column.numbers(block)
            return _Labels(column.levels, column.codes(block))
        case ast.UnaryOp(ast.Not(), operand):
            return 1 - _truth(operand, rows)
        case ast.UnaryOp(op, operand):
            return ARITHMETIC[type(op)](_number(operand, rows))
        case ast.BinOp(left, op, right):
            return ARITHMETIC[type(op)](_number(left, rows), _number(right, rows))
        case ast.BoolOp(op, values):
            return reduce(_both if isinstance(op, ast.And) else _either, (_truth(v, rows) for v in values))
        case ast.IfExp(test, body, otherwise):
            holds = _truth(test, rows)
            return np.select(
                [holds == 1, holds == 0], [_number(body, rows), _number(otherwise, rows)], np.nan
            )
        case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.Tuple(xs) | ast.List(xs) | ast.Set(xs)]):
            value = _value(left, rows)
            found = reduce(
                _either, (_compare((left, value), ast.Eq(), (x, _value(x, rows)), rows) for x in xs), 0.0
            )
            return found if isinstance(op, ast.In) else 1 - found
        case ast.Compare(left, ops, others):
            sides = pairwise((side, _value(side, rows)) for side in (left, *others))
            return reduce(_both, (_compare(a, op, b, rows) for op, (a, b) in zip(ops, sides, strict=True)))
        case ast.Call(ast.Name("missing"), [ast.Name(name)]):
            return rows.series(name).is_null().to_numpy().astype(np.float64)
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name](*(_number(argument, rows) for argument in arguments))
    raise AssertionError(f"parse_rule let {ast.dump(node)} through")


def _number(node: ast.expr, rows: Rows) -> Any:
    return _as_number(node, _value(node, rows))


def _as_number(node: ast.expr, value: _Labels | Any) -> Any:
    if not isinstance(value, _Labels):
        return value
    try:
        return np.array(value.levels, dtype=np.float64)[value.codes]
    except ValueError:
        raise PolicyError(
            f"The rule uses {ast.unparse(node)} as a number or a condition, but it is text "
            f"({listing(value.levels, 5)}). Compare text with a categorical column, using ==, != or 'in'."
        ) from None


def _truth(node: ast.expr, rows: Rows) -> Any:
    truth = np.abs(np.sign(_number(node, rows)))
    return np.where(rows.before_start(node.id), 0.0, truth) if _is_earlier(node) else truth


def _is_earlier(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and node.id.endswith("]")


def _both(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def _either(a: Any, b: Any) -> Any:
    return np.where((a == 1) | (b == 1), 1.0, a + b)


def _compare(left: tuple[ast.expr, Any], op: ast.cmpop, right: tuple[ast.expr, Any], rows: Rows) -> Any:
    """What came before the first step is neither equal to, above nor below anything."""
    holds = _compare_values(left, op, right)
    for side, _ in (left, right):
        for node in filter(_is_earlier, ast.walk(side)):
            # Within a larger expression, the rule may have dealt with the gap itself.
            void = rows.before_start(node.id) & (node is side or np.isnan(holds))
            holds = np.where(void, float(isinstance(op, ast.NotEq)), holds)
    return holds


def _compare_values(left: tuple[ast.expr, Any], op: ast.cmpop, right: tuple[ast.expr, Any]) -> Any:
    if isinstance(op, ast.Eq | ast.NotEq):
        for (node, column), (other_node, other) in ((left, right), (right, left)):
            if isinstance(node, ast.Name) and isinstance(column, _Labels):
                if isinstance(other_node, ast.Constant):
                    same = column.codes == _level(node.id, column, other_node.value)
                elif isinstance(other, _Labels):
                    twins = [find_label(level, column.levels) for level in other.levels]
                    same = column.codes == np.array([-1 if i is None else i for i in twins])[other.codes]
                else:
                    same = _as_number(node, column) == other
                return (same == isinstance(op, ast.Eq)).astype(np.float64)
    a, b = _as_number(*left), _as_number(*right)
    return np.where(np.isnan(a) | np.isnan(b), np.nan, COMPARISONS[type(op)](a, b))


def _level(name: str, column: _Labels, label: object) -> int:
    code = find_label(label, column.levels)
    if code is None:
        raise PolicyError(
            f"The rule compares {name!r} with {label!r}, which the log never has. "
            f"Use one of {listing(column.levels)}."
        )
    return code
