"""Conditions that are valid Python and read well in English, but do not mean what they seem to."""

import ast

from ..core.errors import PolicyError


def check_conditions(rule: ast.expr) -> None:
    for node in ast.walk(rule):
        match node:
            case ast.BoolOp(op, values):
                for value in values:
                    _require_varying(value, node)
                _check_repeated_column(node, ast.NotEq if isinstance(op, ast.Or) else ast.Eq)
            case ast.IfExp(condition) | ast.UnaryOp(ast.Not(), condition):
                _require_varying(condition, condition)


def is_condition(node: ast.expr) -> bool:
    """Whether its form alone makes it true or false, rather than a number."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Call(ast.Name("missing")):
            return True
    return _is_flag(node)


def _is_flag(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bool)


def _require_varying(part: ast.expr, whole: ast.expr) -> None:
    """Refuse the `2` of `k == 1 or 2`. True and False may switch a part off, unless they are compared too."""
    if _is_flag(part):
        comparisons = (node for node in ast.walk(whole) if isinstance(node, ast.Compare))
        is_slip = any(_is_flag(side) for node in comparisons for side in node.comparators)
    else:
        is_slip = not is_condition(part) and not _reads_a_column(part)
    if is_slip:
        raise PolicyError(
            f"In the rule's {ast.unparse(whole)[:200]!r}, {ast.unparse(part)[:80]} stands alone as a "
            "condition, which is then the same in every row. Compare each value, as in k == 1 or k == 2, or "
            "write k in (1, 2)."
        )


def _reads_a_column(node: ast.AST) -> bool:
    inner = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Name) or any(map(_reads_a_column, inner))


def _check_repeated_column(node: ast.BoolOp, comparison: type[ast.cmpop]) -> None:
    """Refuse `k != 1 or k != 2`, and `k == 1 and k == 2`."""
    labels: dict[str, object] = {}
    for value in node.values:
        match value:
            case ast.Compare(ast.Name(name), [op], [constant]) | ast.Compare(
                constant, [op], [ast.Name(name)]
            ):
                if not isinstance(op, comparison) or not _is_label(constant):
                    continue
                if labels.setdefault(name, ast.literal_eval(constant)) != ast.literal_eval(constant):
                    outcome, remedy = ("always", "not in") if comparison is ast.NotEq else ("never", "in")
                    raise PolicyError(
                        f"The rule's {ast.unparse(node)[:200]!r} is {outcome} true, as {name} has one value "
                        f"at a time. List the values, as in k {remedy} (1, 2)."
                    )


def _is_label(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
    return False
