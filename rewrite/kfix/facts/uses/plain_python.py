"""Where a bare Python number, in place of an array's element, would show in uncompiled code."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.values import Unknown, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import walk


def narrows(bare: DType, other: DType) -> bool:
    """A bare number takes a narrower operand's type; an element would not."""
    if bare.within(("float64", "complex128")):
        return bool(other.options & {"float32", "complex64"})
    return not other.within(("int64", "float64", "complex128"))


def bare_numbers_differ(facts: KernelFacts, dtype: DType) -> bool:
    """Whether anything in the kernel could tell a bare number of `dtype` from NumPy's."""
    divides_quietly = facts.may_be_parallel or facts.program.inherited(
        facts.kernel, "error_model"
    ) != {"python"}
    for node in walk(facts.function):
        match node:
            case ast.UnaryOp(op=ast.Invert()):
                return True  # `~True` is -2
            case (
                ast.BinOp(left=left, op=op, right=right)
                | ast.AugAssign(target=left, op=op, value=right)
            ):
                if isinstance(op, ast.Pow) and integer_of(facts.value(right)) is None:
                    return True  # the root of a negative float is complex
                if isinstance(op, (ast.Mult, ast.Pow, ast.LShift)) and dtype.within(
                    dtypes.INTEGERS
                ):
                    return True  # a bare integer does not wrap
                is_division = isinstance(op, (ast.Div, ast.FloorDiv, ast.Mod))
                if (
                    is_division
                    and divides_quietly
                    and not getattr(facts.value(right), "constant", None)
                ):
                    return True
                for value in map(facts.value, (left, right)):
                    other = (
                        dtypes.ANY if isinstance(value, Unknown) else getattr(value, "dtype", None)
                    )
                    if other and narrows(dtype, other):
                        return True
    return False
