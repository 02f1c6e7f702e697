"""A bound on the absolute value of an integer: 2**48 for a length, 2**8 for a uint8."""

from __future__ import annotations

from math import prod

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import LARGEST_SIZE, Affine, Symbol
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Scalar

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
    return min(symbol.magnitude, dtypes.magnitude(state.type_of(symbol).options))


def of_scalar(state: State, value: Scalar) -> int:
    by_type = dtypes.magnitude(value.dtype.options)
    return min(by_type, magnitude(state, value.number)) if value.number else by_type
