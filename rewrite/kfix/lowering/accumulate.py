"""Reducing a term over some of its elements, in Numba's order and with its accumulator."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import reduce

from kfix.facts.domain import dtypes
from kfix.lowering.loops import Loops
from kfix.lowering.terms import Position, Term, Writer
from kfix.syntax import build
from kfix.syntax.tree import same_code

Element = Callable[[list[Position]], ast.expr]


def summand_dtype(term: Term) -> str:
    """Compiled, `a + 1` on uint8 is int64. As plain Python it stays narrow, and so may its sum."""
    assert term.dtype.only
    narrow = (dtypes.WHOLE - {"int64", "bool"}) if term.dtype.only == "int64" else frozenset()
    return "int32" if any(part.dtype.options & narrow for part in term.walk()) else term.dtype.only


def start_of_sum(writer: Writer, element: str, value: int = 0) -> ast.expr:
    """Plain Python would keep a narrower integer's type, were the start a bare 0."""
    total = dtypes.sum_result(element)
    if total == "float64" or element in ("int64", "bool"):
        return ast.Constant(float(value) if total == "float64" else value)
    return writer.cast(total, ast.Constant(value))


def written_out_sum(
    writer: Writer, element: str, codes: Sequence[ast.expr], exact: bool = True
) -> ast.expr:
    """The start matters for a float only in that it turns -0.0 into 0.0."""
    is_wide = dtypes.sum_result(element) == element
    needs_start = not is_wide or (
        exact and element in dtypes.INEXACT and not _is_never_minus_zero(codes[0], element)
    )
    terms = [start_of_sum(writer, element), *codes] if needs_start else codes
    return reduce(lambda a, b: ast.BinOp(a, ast.Add(), b), terms)


def _is_never_minus_zero(code: ast.expr, dtype: str) -> bool:
    match code:
        case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=2)):
            return dtype in dtypes.FLOATS
        case ast.BinOp(op=ast.Mult(), left=left, right=right):
            return dtype in dtypes.FLOATS and same_code(left, right)
    return False


def accumulated(
    loops: Loops, name: str, start: ast.expr, op: ast.operator, element: Element
) -> list[ast.stmt]:
    return [
        build.assign(name, start),
        *loops.around(lambda at: [ast.AugAssign(build.stored(name), op, element(at))]),
    ]
