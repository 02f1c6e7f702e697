"""The values of literal constants, including those that a module binds once."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from kfix.discover.modules import dotted_path
from kfix.discover.scopes import Imported, Scope, Written


class NotConstantError(Exception):
    """The value is computed at run time."""


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_BUILTINS: dict[str | None, Callable[[Any], Any]] = {
    "builtins.int": int,
    "builtins.float": float,
    "builtins.round": round,
    "builtins.abs": abs,
}
LIBRARY_VALUES = {
    **{
        f"{module}.{name}": getattr(math, name)
        for module in ("math", "numpy")
        for name in ("pi", "e", "inf", "nan")
    },
    "math.tau": math.tau,
    "numpy.newaxis": None,
}
_LARGEST_EXPONENT = 400
_MAX_DEPTH = 40


def constant(node: ast.expr, scope: Scope | None, depth: int = 0) -> Any:
    """The value that Python gives `node`. With no `scope`, names are not looked up."""
    if depth > _MAX_DEPTH:
        raise NotConstantError
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Tuple(elts=items):
            return tuple(constant(item, scope, depth + 1) for item in items)
        case ast.UnaryOp(op=op, operand=operand):
            return _apply(op, constant(operand, scope, depth + 1))
        case ast.BinOp(left=left, op=op, right=right):
            return _apply(op, constant(left, scope, depth + 1), constant(right, scope, depth + 1))
        case ast.Call(func=function, args=[argument], keywords=[]) if scope:
            if builtin := _BUILTINS.get(scope.module.library_name(function, scope)):
                return _computed(builtin, constant(argument, scope, depth + 1))
        case ast.Subscript(ast.Call(function, [_], []), ast.Constant(int(position))) if scope:
            if scope.module.library_name(function, scope) == "builtins.range" and position >= 0:
                return int(position)
        case ast.Name() | ast.Attribute() if scope:
            match definition(node, scope):
                case Imported(path=path) if path in LIBRARY_VALUES:
                    return LIBRARY_VALUES[path]
                case Written(node=ast.expr() as written, scope=where):
                    return constant(written, where, depth + 1)
    raise NotConstantError


def definition(node: ast.expr, scope: Scope) -> Imported | Written | None:
    """What a name stands for, if the module leaves no doubt about it.

    Values written in other modules do not count: their users may set them before importing this.
    """
    path = dotted_path(node)
    match scope.module.meanings(node, scope):
        case (Imported() as only,):
            return only
        case (Written() as only,) if path and only.scope.module is scope.module:
            if scope.module.sole_binding(path.partition(".")[0], scope):
                return only
    return None


def _apply(op: ast.AST, *operands: Any) -> Any:
    if type(op) not in _OPERATORS or not _are_numbers(operands):
        raise NotConstantError
    if isinstance(op, (ast.Pow, ast.LShift)) and abs(operands[1]) > _LARGEST_EXPONENT:
        raise NotConstantError
    return _computed(_OPERATORS[type(op)], *operands)


def _are_numbers(values: tuple[Any, ...]) -> bool:
    return all(type(value) in (int, float, complex) for value in values)


def _computed(function: Callable[..., Any], *operands: Any) -> Any:
    if not _are_numbers(operands):
        raise NotConstantError
    try:
        value = function(*operands)
    except (ArithmeticError, TypeError, ValueError):
        raise NotConstantError from None
    if isinstance(value, int) and value.bit_length() > _LARGEST_EXPONENT:
        raise NotConstantError
    return value
