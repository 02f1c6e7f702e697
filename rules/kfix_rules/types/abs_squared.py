from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.rule import Advice, Change, Rule
from kfix.transforms.sites import operations, replaced

_ABS = ("builtins.abs", "numpy.abs", "numpy.absolute")
_RISK = "the last digits, and NaN in place of inf if the other part is NaN"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    for power in operations(facts, statement, (ast.Pow,), ()) if facts.may_call(statement) else ():
        match power.node:
            case ast.BinOp(
                left=ast.Call(func=function, args=[ast.Name() | ast.Subscript() as z], keywords=[]),
                right=ast.Constant(value=2) as two,
            ) if facts.library(function) in _ABS:
                value, effects = facts.value(z), facts.effects(z)
            case _:
                continue
        is_many = isinstance(value, Array) and bool(value.rank) and value.is_row_major
        is_many &= not facts.may_be_parallel
        if not (is_many or (isinstance(value, Scalar) and facts.is_hot(statement))):
            continue
        if getattr(value, "dtype", dtypes.ANY).only not in dtypes.COMPLEX:
            continue
        if effects.is_observable or effects.costly or effects.allocations:
            continue
        if "rounding" not in context.settings.allow:
            raise Advice(
                f"{power.shown} takes a root and squares it; `--allow rounding` avoids that"
            )
        real, imag = (ast.Attribute(z, part, ast.Load()) for part in ("real", "imag"))
        new = ast.BinOp(ast.BinOp(real, ast.Pow(), two), ast.Add(), ast.BinOp(imag, ast.Pow(), two))
        edits = {statement: [replaced(statement, {power.node: new})]}
        yield Change(f"compute {power.shown} without a root", edits, risk=_RISK)


RULE = Rule(
    name="abs-squared",
    target=Target.CPU,
    propose=propose,
    summary="Under `--allow rounding`, square a complex number's parts in place of its `abs`.",
    why="`abs(z)` calls `hypot`, which is slow and keeps a loop from being vectorised.",
    safety="""
        The number or array must have one known complex dtype, and be a name or a subscript, since
        it is written twice. An array must not be in Fortran order, which the result would lose.
    """,
    before="""
        @njit("float64(complex128[::1])")
        def power(z):
            total = 0.0
            for i in range(len(z)):
                total += abs(z[i]) ** 2
            return total
    """,
    after="""
        @njit("float64(complex128[::1])")
        def power(z):
            total = 0.0
            for i in range(len(z)):
                total += z[i].real ** 2 + z[i].imag ** 2
            return total
    """,
)
