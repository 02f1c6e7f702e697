"""Whether a sum or a product of integers may wrap. If so, nothing is known of its sign."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from math import prod

from kfix.facts import dtypes
from kfix.facts.affine import LARGEST_SIZE, Affine, Symbol
from kfix.facts.index_arithmetic import IndexArithmetic
from kfix.facts.state import NO_TRAITS, State
from kfix.facts.values import Scalar, Value

_WRAPS = 2**63
_SIZES = {
    *("extent", "size", "broadcast", "slice-length", "slice-bound", "slice-start", "position"),
    *("grid", "gridsize", "block-start"),
}
_REGISTERS = {
    **dict.fromkeys(("threadIdx", "blockDim", "warpsize"), 2**10),
    **dict.fromkeys(("blockIdx", "gridDim"), 2**31),
}


def magnitude(state: State, value: Affine) -> int:
    """A bound on the absolute value."""
    terms = (abs(factor) * _of_symbol(state, symbol) for symbol, factor in value.terms)
    return abs(value.offset) + sum(terms)


def _of_symbol(state: State, symbol: Symbol) -> int:
    if symbol.kind in _SIZES or symbol.kind in _REGISTERS:
        return _REGISTERS.get(symbol.kind, LARGEST_SIZE)
    if symbol.operands:
        parts = [magnitude(state, operand) for operand in symbol.operands]
        return prod(parts) if symbol.kind == "product" else max(parts)
    return min(symbol.magnitude, dtypes.magnitude(state.traits.get(symbol, NO_TRAITS).options))


def of_scalar(state: State, value: Scalar) -> int:
    by_type = dtypes.magnitude(value.dtype.options)
    return min(by_type, magnitude(state, value.number)) if value.number else by_type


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
