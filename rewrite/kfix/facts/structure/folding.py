"""Arithmetic on literals, which Python does by its own rules before Numba sees it."""

from __future__ import annotations

import ast
import dis
from functools import cache

from kfix.facts.domain import dtypes
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Scalar, Value, literal


def as_folded(state: State, node: ast.expr, unfolded: Value) -> Value:
    """`10 ** -3` is a float and `1 << 63` a uint64, though variables would give an int64."""
    if not _is_of_literals(node) or (number := _constant(ast.unparse(node))) is None:
        return unfolded
    if not (folded := literal(number)):
        is_unsigned = 0 < number.real < 2**64
        return state.scalar(dtypes.exactly("uint64")) if is_unsigned else state.unknown()
    return unfolded if isinstance(unfolded, Scalar) and unfolded.dtype == folded.dtype else folded


def _is_of_literals(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_of_literals(node.right) and _is_of_literals(node.left)
    if isinstance(node, ast.UnaryOp):
        return _is_of_literals(node.operand)
    return isinstance(node, ast.Constant) and isinstance(node.value, (int, float, complex))


@cache
def _constant(text: str) -> complex | None:
    """None where the compiler leaves it to run time, because it would raise or grow too large."""
    steps = list(dis.get_instructions(compile(text, "<literals>", "eval")))
    loaded = [step.argval for step in steps if step.opname not in ("RESUME", "RETURN_VALUE")]
    return loaded[0] if len(loaded) == 1 else None
