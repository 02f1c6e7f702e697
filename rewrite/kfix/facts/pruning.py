"""Which branches Numba may remove before it types a kernel, and where preconditions end."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from kfix.facts.values import Scalar, Value
from kfix.syntax.build import ORDERINGS
from kfix.syntax.tree import is_docstring, walk


def may_be_pruned(test: ast.expr, values: Mapping[ast.AST, Value]) -> bool:
    """Whether the test, or a part of it, may be decided from types and constants alone."""
    match test:
        case ast.BoolOp(values=parts):
            return any(may_be_pruned(part, values) for part in parts)
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return may_be_pruned(inner, values)
    if any(map(asks_about_type, walk(test))):
        return True
    if isinstance(test, ast.Compare):
        sides = [test.left, *test.comparators]
        if any(_varies(side, values) for side in sides):
            return False
        ordered = all(isinstance(op, ORDERINGS) for op in test.ops)
        return not ordered or all(
            getattr(values.get(s), "constant", None) is not None for s in sides
        )
    return not _varies(test, values)


def asks_about_type(node: ast.AST) -> bool:
    match node:
        case ast.Compare(ops=ops):
            return any(isinstance(op, (ast.Is, ast.IsNot)) for op in ops)
        case ast.Attribute(attr="ndim" | "dtype" | "flags"):
            return True
        case ast.Call(
            func=ast.Name(id="isinstance" | "len" | "hasattr")
            | ast.Attribute(attr="isscalar" | "isrealobj" | "iscomplexobj")
        ):
            return True
    return False


def _varies(node: ast.expr, values: Mapping[ast.AST, Value]) -> bool:
    value = values.get(node)
    if isinstance(value, Scalar) and value.constant is not None:
        return False
    if isinstance(value, Scalar) and value.from_numpy:
        return True  # an array's element, or a cast, which Numba does not fold
    if isinstance(value, Scalar) and value.integer:
        return any(symbol.bounds for symbol, _ in value.integer.terms)
    return isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant)


def is_precondition(statement: ast.stmt) -> bool:
    """`assert`, `if ...: raise`, or CUDA's `if ...: print(...); return`."""
    match statement:
        case ast.Assert() | ast.If(body=[ast.Raise()], orelse=[]):
            return True
        case ast.If(
            body=[ast.Expr(value=ast.Call(func=ast.Name(id="print"))), ast.Return(value=None)],
            orelse=[],
        ):
            return True
    return False


def preamble_length(body: Sequence[ast.stmt]) -> int:
    """How many statements the docstring and the leading preconditions take."""
    others = (n for n, s in enumerate(body) if not (is_precondition(s) or is_docstring(s)))
    return next(others, len(body))
