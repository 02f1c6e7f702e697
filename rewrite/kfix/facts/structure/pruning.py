"""Tests of types, and where preconditions end."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.facts.functions.table import function_at
from kfix.syntax.tree import bound_names, children, is_docstring, names_in, walk


def asks_about_type(node: ast.AST) -> bool:
    match node:
        case ast.Compare(ops=ops):
            return any(isinstance(op, (ast.Is, ast.IsNot)) for op in ops)
        case ast.Attribute(attr="ndim" | "dtype" | "flags"):
            return True
        case ast.Call(func=ast.Name(id=name)):
            return function_at(f"builtins.{name}").is_type_test
        case ast.Call(func=ast.Attribute(attr=name)):
            return function_at(f"numpy.{name}").is_type_test
    return False


class TypeAnswers:
    """Tests of types, followed through variables such as `nd` after `nd = x.ndim`."""

    def __init__(self, statements: Sequence[ast.stmt], local_names: frozenset[str]) -> None:
        self._locals, self._names = local_names, set[str]()
        assigned = [s for s in statements if isinstance(s, ast.Assign)]
        while new := bound_names(*(s for s in assigned if self._is_answer(s.value))) - self._names:
            self._names |= new

    def may_decide(self, test: ast.expr) -> bool:
        return any(map(asks_about_type, walk(test))) or self._is_answer(test)

    def _is_answer(self, node: ast.AST) -> bool:
        match node:
            case ast.BoolOp() | ast.Tuple() | ast.IfExp() | ast.UnaryOp():
                return any(map(self._is_answer, children(node)))
            case ast.Subscript(value=ast.Name() as items):
                return self._is_answer(items)
            case ast.Compare(left=left, comparators=rights) if not asks_about_type(node):
                sides = [side for side in (left, *rights) if names_in(side) & self._locals]
                return bool(sides) and all(map(self._is_answer, sides))
        return asks_about_type(node) or getattr(node, "id", None) in self._names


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
