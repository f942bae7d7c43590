"""Evaluate a parsed rule on all rows of a step at once.

Numbers and truth values are floats, with NaN for unknown, so that no power or product can grow without
bound and a missing value matters only where the answer depends on it.
"""

import ast
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..tables.labels import find_label, find_names
from .choices import from_label, from_labels, from_probabilities
from .operands import Labels, as_number, compare_values
from .rows import Rows
from .slips import is_condition
from .syntax import ARITHMETIC, FUNCTIONS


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


def _value(node: ast.expr, rows: Rows) -> Labels | Any:
    match node:
        case ast.Constant(str(text)):
            return Labels((text,), np.zeros(1, dtype=np.intp))
        case ast.Constant(int(number) | float(number)):
            return np.float64(number)
        case ast.Name(name):
            column, block = rows.encoded(name)
            if column.levels is None:
                return column.numbers(block)
            return Labels(column.levels, column.codes(block), column.categories if column.ordered else None)
        case ast.UnaryOp(ast.Not(), operand):
            return 1 - _truth(operand, rows)
        case ast.UnaryOp(op, operand):
            return ARITHMETIC[type(op)](_number(operand, rows))
        case ast.BinOp(left, op, right):
            return ARITHMETIC[type(op)](_number(left, rows), _number(right, rows))
        case ast.BoolOp():
            return _combined(node, rows, flags_only=True)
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
    return as_number(node, _value(node, rows))


def _truth(node: ast.expr, rows: Rows) -> Any:
    if isinstance(node, ast.BoolOp):
        return _combined(node, rows, flags_only=any(isinstance(own, ast.Compare) for own in ast.walk(node)))
    truth = np.abs(np.sign(_number(node, rows)))
    return np.where(rows.before_start(node.id), 0.0, truth) if _is_earlier(node) else truth


def _combined(node: ast.BoolOp, rows: Rows, flags_only: bool) -> Any:
    """`and` or `or`. In `bp or hr > 100`, or `(bp or hr) > 100`, a measurement is no condition."""
    for part in node.values:
        if flags_only and not is_condition(part):
            numbers = np.broadcast_to(_number(part, rows), len(rows))
            if (odd := ~np.isin(numbers, (0, 1)) & ~np.isnan(numbers)).any():
                row, text = int(odd.argmax()), ast.unparse(part)
                raise PolicyError(
                    f"In the rule's {ast.unparse(node)[:200]!r}, {text} stands alone as a condition, but is "
                    f"{numbers[row]:g} at {rows.locate(row)}. Give it a comparison of its own, such as "
                    f"{text} != 0."
                )
    join = _both if isinstance(node.op, ast.And) else _either
    return reduce(join, (_truth(part, rows) for part in node.values))


def _is_earlier(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and node.id.endswith("]")


def _both(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def _either(a: Any, b: Any) -> Any:
    return np.where((a == 1) | (b == 1), 1.0, a + b)


def _compare(left: tuple[ast.expr, Any], op: ast.cmpop, right: tuple[ast.expr, Any], rows: Rows) -> Any:
    """What came before the first step is neither equal to, above nor below anything."""
    holds = compare_values(left, op, right)
    for side, _ in (left, right):
        for node in filter(_is_earlier, ast.walk(side)):
            # Within a larger expression, the rule may have dealt with the gap itself.
            void = rows.before_start(node.id) & (node is side or np.isnan(holds))
            holds = np.where(void, float(isinstance(op, ast.NotEq)), holds)
    return holds
