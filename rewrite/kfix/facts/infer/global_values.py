"""The values of a module's constants. Python computes them, so NumPy's types apply."""

from __future__ import annotations

import ast

from kfix.discover.constants import NotConstantError, constant, definition
from kfix.discover.modules import dotted_path
from kfix.discover.scopes import Scope, Written
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.memory import CONSTANTS, Memory
from kfix.facts.domain.state import State
from kfix.facts.domain.type_names import PYTHON_TYPES, TYPE_PATHS
from kfix.facts.domain.values import Array, Items, Nothing, Scalar, Value, literal
from kfix.facts.functions.creation import nested_items
from kfix.facts.functions.results import common_dtype
from kfix.facts.functions.table import function_at

_SPACED = ("numpy.arange", "numpy.linspace")


def value_of_constant(value: object, state: State, label: str | None = None) -> Value:
    if isinstance(value, tuple):
        return Items(tuple(value_of_constant(item, state) for item in value))
    if isinstance(value, (int, float, complex)):
        return literal(value, label) or state.unknown()
    return Nothing() if value is None else state.unknown()


def value_of_definition(written: Written, state: State) -> Value:
    """For what is no literal: `np.float32(0.5)`, `math.log(2.0)` or `np.array([...])`."""
    node, scope = written.node, written.scope
    if not isinstance(node, ast.expr):
        return state.unknown()
    if _python_dtype(node, scope) == "float64":
        return Scalar(dtypes.FLOAT64)
    match node:
        case ast.Call(func=function, args=[argument, *rest], keywords=keywords):
            path = scope.module.library_name(function, scope) or ""
            if path in TYPE_PATHS and not rest and _python_dtype(argument, scope):
                return state.scalar(dtypes.exactly(TYPE_PATHS[path]), from_numpy=True)
            if path == "numpy.array" and all(keyword.arg == "dtype" for keyword in keywords):
                given = [*rest, *(keyword.value for keyword in keywords)]
                return _array(argument, given, scope, state) or state.unknown()
            kinds = [_python_dtype(each, scope) for each in (argument, *rest)]
            if path in _SPACED and all(kinds) and not keywords and len(rest) <= 2:
                is_whole = path == "numpy.arange" and "float64" not in kinds
                length = state.symbols.fresh(ZERO).value
                dtype = dtypes.INT64 if is_whole else dtypes.FLOAT64
                return Array(dtype, (length,), Memory(frozenset({CONSTANTS})))
    return state.unknown()


def _array(items: ast.expr, dtype: list[ast.expr], scope: Scope, state: State) -> Array | None:
    def read(node: ast.expr) -> Value:
        if isinstance(node, (ast.List, ast.Tuple)):
            return Items(tuple(map(read, node.elts)))
        kind = _python_dtype(node, scope)
        return Scalar(dtypes.exactly(kind)) if kind else state.unknown()

    shape, elements = nested_items(read(items)) or ((), [])
    types = [element.dtype for element in elements if isinstance(element, Scalar)]
    if not shape or len(types) < len(elements) or len(dtype) > 1:
        return None
    path = dtype and scope.module.library_name(dtype[0], scope)
    name = (TYPE_PATHS | PYTHON_TYPES).get(path) if path else None
    if dtype and not name:
        return None
    element_type = dtypes.exactly(name) if name else common_dtype(types)
    return Array(element_type, tuple(map(fixed, shape)), Memory(frozenset({CONSTANTS})))


def _python_dtype(node: ast.expr, scope: Scope, depth: int = 0) -> str | None:
    """`int64` or `float64` if the expression is surely a Python number of that kind."""
    try:
        value = constant(node, scope)
    except NotConstantError:
        pass
    else:
        fits = type(value) is int and abs(value) < 2**63
        return "int64" if fits else "float64" if type(value) is float else None
    match node:
        case _ if depth > 20:
            return None
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), left=left, right=right):
            parts = [left, right]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            parts = [operand]
        case ast.Call(func=function, args=[argument], keywords=[]):
            real = function_at(scope.module.library_name(function, scope)).is_python_float
            return "float64" if real and _python_dtype(argument, scope, depth + 1) else None
        case _:
            found = definition(node, scope) if dotted_path(node) else None
            if isinstance(found, Written) and isinstance(found.node, ast.expr):
                return _python_dtype(found.node, found.scope, depth + 1)
            return None
    kinds = {_python_dtype(part, scope, depth + 1) for part in parts}
    return "float64" if "float64" in kinds and None not in kinds else None
