"""Short ways to make `ast` nodes."""

from __future__ import annotations

import ast
from collections.abc import Sequence


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def dotted(path: str) -> ast.expr:
    first, *rest = path.split(".")
    node: ast.expr = name(first)
    for attribute in rest:
        node = ast.Attribute(node, attribute, ast.Load())
    return node


def number(value: float) -> ast.expr:
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)


def call(function: ast.expr, *arguments: ast.expr) -> ast.Call:
    return ast.Call(function, list(arguments), [])


def index(items: Sequence[ast.expr]) -> ast.expr:
    return items[0] if len(items) == 1 else ast.Tuple(list(items), ast.Load())


def subscript(base: ast.expr, items: Sequence[ast.expr]) -> ast.Subscript:
    return ast.Subscript(base, index(items), ast.Load())


def extent(array: ast.expr, axis: int) -> ast.expr:
    return subscript(ast.Attribute(array, "shape", ast.Load()), [ast.Constant(axis)])


def stored(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Store())


def assign(target: str | ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([stored(target) if isinstance(target, str) else target], value, lineno=0)


def for_loop(variable: str, iterations: ast.expr, body: Sequence[ast.stmt]) -> ast.For:
    return ast.For(stored(variable), iterations, list(body), [], lineno=0)


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.Is: ast.IsNot,
    ast.In: ast.NotIn,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def opposite(comparison: ast.cmpop) -> ast.cmpop:
    return _OPPOSITES[type(comparison)]()
