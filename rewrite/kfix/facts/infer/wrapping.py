"""Whether a sum or a product of integers may wrap. If so, nothing is known of its sign.

`h * 33` may. `i * n + j` in a subscript does not, since the promise takes indices not to overflow.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from math import prod

from kfix.facts.domain.magnitude import of_scalar
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Scalar, Value
from kfix.facts.structure.index_arithmetic import IndexArithmetic

_WRAPS = 2**63


def may_wrap(
    state: State,
    operation: ast.AST,
    operands: Sequence[Value],
    sizes: IndexArithmetic,
    values: Mapping[ast.AST, Value],
) -> bool:
    """A sum of sizes is a size, as in `if i < n - 1`, where `n` also bounds a loop."""

    def is_small(node: ast.AST) -> bool:
        value = values.get(node)
        if isinstance(value, Scalar) and of_scalar(state, value) < _WRAPS // 4:
            return True
        return sizes.is_size(node) or is_small_sum(node)

    def is_small_sum(node: ast.AST) -> bool:
        match node:
            case ast.BinOp(a, ast.Add() | ast.Sub(), b) | ast.AugAssign(
                a, ast.Add() | ast.Sub(), b
            ):
                return is_small(a) and is_small(b)
        return False

    bounds = [of_scalar(state, operand) for operand in operands if isinstance(operand, Scalar)]
    is_product = isinstance(getattr(operation, "op", None), ast.Mult)
    fits = (prod(bounds) if is_product else sum(bounds)) < _WRAPS
    return not (fits or sizes.holds(operation) or is_small_sum(operation))
