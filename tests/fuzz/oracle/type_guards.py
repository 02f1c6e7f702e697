"""Code that Numba types but cannot reach, because a test of the types never lets it.

Numba leaves a branch on `x.dtype.kind == "f"` to LLVM, so it types both sides for any `x`.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

from oracle.type_claims import dtype_of, plain

TypesOf = Callable[[ast.stmt, str], set[Any]]  # of a variable that a statement reads
_ABOUT_TYPES = {"ndim", "dtype", "type", "kind"}
_EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_LIBRARY = {"np": np, "numpy": np, "isinstance": isinstance, "int": np.int64, "float": float}


def reachable(block: Sequence[ast.stmt], types_of: TypesOf) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        if isinstance(statement, (ast.If, ast.While, ast.Assert)):
            outcomes = _outcomes(statement.test, statement, types_of)
            ways = [getattr(statement, "body" if way else "orelse", []) for way in outcomes]
            for way in ways:
                yield from reachable(way, types_of)
            if isinstance(statement, ast.Assert) and True not in outcomes:
                return
            if isinstance(statement, ast.If) and all(w and isinstance(w[-1], _EXITS) for w in ways):
                return
        elif isinstance(statement, ast.For):
            yield from reachable(statement.body, types_of)
            yield from reachable(statement.orelse, types_of)


def _outcomes(test: ast.expr, statement: ast.stmt, types_of: TypesOf) -> set[bool]:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return {not outcome for outcome in _outcomes(inner, statement, types_of)}
        case ast.BoolOp(op=op, values=parts):
            each = [_outcomes(part, statement, types_of) for part in parts]
            decisive = isinstance(op, ast.Or)
            found = {decisive} if any(decisive in outcomes for outcomes in each) else set()
            return found | (
                {not decisive} if all(outcomes != {decisive} for outcomes in each) else set()
            )
    if not _is_about_types(test):
        return {True, False}
    names = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)} - set(_LIBRARY)
    specimens = {name: _specimen(types_of(statement, name)) for name in names}
    if any(specimen is None for specimen in specimens.values()):
        return {True, False}
    try:
        outcome = bool(eval(ast.unparse(test), {**_LIBRARY, **specimens}))
    except AttributeError:  # an earlier clause has ruled this type out
        return {True, False}
    agrees = outcome != isinstance(getattr(test, "ops", [None])[0], ast.NotEq)
    # Equal ranks, or a layout that is not Fortran's, leave the answer to each call.
    return {True, False} if agrees and _asks_of_values(test) else {outcome}


def _asks_of_values(test: ast.expr) -> bool:
    return any(getattr(node, "attr", "") in ("shape", "flags") for node in ast.walk(test))


def _is_about_types(test: ast.expr) -> bool:
    match test:
        case ast.Compare(
            left=ast.Attribute(attr="shape"), comparators=[ast.Attribute(attr="shape")]
        ):
            return True
        case ast.Attribute(value=ast.Attribute(value=ast.Name()), attr="c_contiguous"):
            return True
        case ast.Call(func=ast.Name(id="isinstance") | ast.Attribute(attr="isscalar"), args=given):
            return isinstance(given[0], ast.Name)
        case ast.Compare(left=ast.Attribute(attr=attribute), comparators=[other]):
            is_plain = not any(isinstance(n, (ast.Call, ast.Subscript)) for n in ast.walk(test))
            return attribute in _ABOUT_TYPES and is_plain and not isinstance(other, ast.Name)
    return False


def _specimen(kinds: set[Any]) -> Any:
    """A value of the type, if there is just one."""
    if len(kinds) != 1 or not dtype_of(kind := plain(next(iter(kinds)))):
        return None
    if isinstance(kind, types.Array):
        order: Any = "F" if kind.layout == "F" else "C"
        return np.empty((2,) * kind.ndim, as_dtype(kind.dtype), order)
    return as_dtype(kind).type(0)
