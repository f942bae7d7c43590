"""The text of a rule: one Python expression, limited to the constructs listed here and never executed."""

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from ..core.errors import PolicyError
from ..core.process import ignoring_warnings
from ..schema.lags import Lag
from ..schema.limits import MAX_LAG

MAX_CHARACTERS = 10_000
MAX_DEPTH = 100

ARITHMETIC: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power,
    ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
COMPARISONS: dict[type[ast.AST], np.ufunc] = {
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
}  # fmt: skip
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt,
    "floor": np.floor, "ceil": np.ceil, "round": np.rint,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}  # fmt: skip

_ALLOWED = (
    "A rule is made of columns, numbers, quoted labels, arithmetic, comparisons, 'in', 'and', 'or', 'not', "
    f"'... if ... else ...' and the functions {', '.join(FUNCTIONS)} and missing. Write an unusual column "
    'name as col("blood pressure"), and an earlier value as bp[-1].'
)
_INSTEAD: dict[type[ast.AST], str] = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "**", ast.Invert: "not"}
# Quoted text is matched too, so that backticks and line breaks inside it are left alone.
_TOKENS = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`|#[^\r\n]*|[\r\n]""")


def parse_rule(text: str) -> ast.expr:
    """The rule's tree, in which every column is a plain name."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise PolicyError(f"A rule is text of at most {MAX_CHARACTERS:,} characters. Or use from_callable.")
    source = _TOKENS.sub(lambda m: m[1] or (" " if m[2] is None else f" col({m[2]!r}) "), text).strip()
    try:
        with ignoring_warnings():
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise PolicyError(
            f"The rule {text[:200]!r} cannot be read: {getattr(error, 'msg', 'it is malformed')}. Write one "
            f"""expression, such as: "high" if bp < 65 else "low". {_ALLOWED}"""
        ) from None
    if _depth(tree) > MAX_DEPTH:
        raise PolicyError(
            f"The rule nests more than {MAX_DEPTH} levels deep. Simplify it, or use from_callable."
        )
    rule: ast.expr = _ColumnNames().visit(tree)
    _check_choice(rule)
    return rule


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth


class _ColumnNames(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return self._earlier(node, node.slice)[-1]

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(
                ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()) as label,
                [ast.In() | ast.NotIn() as op],
                [ast.Subscript(slice=ast.Slice(ast.expr() as start, None, None)) as recent],
            ):
                tests: list[ast.expr] = [
                    ast.Compare(n, [ast.Eq()], [label]) for n in self._earlier(recent, start)
                ]
                found = ast.BoolOp(ast.Or(), tests)
                return found if isinstance(op, ast.In) else ast.UnaryOp(ast.Not(), found)
        return self.generic_visit(node)

    def _earlier(self, node: ast.Subscript, index: ast.expr) -> list[ast.Name]:
        """A column's earlier values, back to `index`."""
        match self.visit(node.value), index:
            case ast.Name(name), ast.UnaryOp(ast.USub(), ast.Constant(int(back))) if 1 <= back <= MAX_LAG:
                return [ast.Name(Lag(name, steps).name, ast.Load()) for steps in range(1, back + 1)]
        _refuse(
            node, f'Write bp[-1] for the previous step, or "high" in dose[-3:]; at most {MAX_LAG} steps back.'
        )


def _check_choice(node: ast.expr) -> None:
    """Check a part of the rule that stands where an action is expected."""
    match node:
        case ast.IfExp(test, body, otherwise):
            _check_values(test)
            _check_choice(body)
            _check_choice(otherwise)
        case ast.Dict(keys, values):
            for key in keys:
                _check_constants(key or node)
            _check_values(*values)
        case _:
            _check_values(node)


def _check_values(*nodes: ast.expr) -> None:
    for node in nodes:
        match node:
            case ast.Name():
                pass
            case ast.Constant():
                _check_constants(node)
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in _INSTEAD:
                _refuse(node, f"Write {_INSTEAD[type(op)]!r} instead.")
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                _check_values(left, right)
            case ast.UnaryOp(_, operand):
                _check_values(operand)
            case ast.BoolOp(_, values):
                _check_values(*values)
            case ast.IfExp(test, body, otherwise):
                _check_values(test, body, otherwise)
            case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.Tuple(xs) | ast.List(xs) | ast.Set(xs)]):
                _check_values(left)
                _check_constants(*xs)
            case ast.Compare(left, ops, others) if all(type(op) in COMPARISONS for op in ops):
                _check_values(left, *others)
            case ast.Call(ast.Name("missing"), [ast.Name()], []):
                pass
            case ast.Call(ast.Name("min" | "max" as name), arguments, []):
                if len(arguments) < 2:
                    _refuse(node, f"A rule sees one row at a time, so {name} takes two or more values.")
                _check_values(*arguments)
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                _check_values(argument)
            case _:
                _refuse(node)


def _check_constants(*nodes: ast.expr) -> None:
    for node in nodes:
        match node:
            case ast.Constant(str()):
                pass
            case ast.Constant(int(x) | float(x)) | ast.UnaryOp(ast.USub(), ast.Constant(int(x) | float(x))):
                if x > 1e300:
                    raise PolicyError("The rule has a number above 1e300. Use a smaller one.")
            case _:
                _refuse(
                    node, "Expected a number or a quoted label; to test for a gap, write missing(column)."
                )


def _refuse(node: ast.expr, advice: str = _ALLOWED) -> NoReturn:
    raise PolicyError(f"A rule may not contain {ast.unparse(node)[:80]!r}. {advice}")
