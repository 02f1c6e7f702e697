"""The values of a module's constants, as a kernel sees them."""

from __future__ import annotations

from math import prod

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.memory import ARGUMENTS, CONSTANTS, Memory
from kfix.facts.domain.state import State
from kfix.facts.domain.values import UNKNOWN_ORDER, Array, Items, Nothing, Value, literal
from kfix.facts.infer.numpy_rules import Computed, Kind

# Elements. Numba copies a contiguous array of up to 10**6 bytes, and reads any other where it is.
_MOST_COPIED = 10**6 // 16


def value_of_constant(value: object, state: State, label: str | None = None) -> Value:
    if isinstance(value, tuple):
        return Items(tuple(value_of_constant(item, state) for item in value))
    if isinstance(value, (int, float, complex)):
        return literal(value, label) or state.unknown()
    return Nothing() if value is None else state.unknown()


def value_of_computed(computed: Computed | None, state: State) -> Value:
    """A view is left unknown, since it changes with the array that it is of."""
    if computed is None or computed.kind is Kind.SEQUENCE:
        return state.unknown()
    dtype = dtypes.exactly(computed.dtype)
    if not computed.shape:
        return state.scalar(dtype, from_numpy=computed.kind is Kind.NUMPY)
    if computed.is_shared:
        return state.unknown()
    shape = tuple(
        state.symbols.fresh(ZERO).value if n is None else fixed(n) for n in computed.shape
    )
    order = UNKNOWN_ORDER if computed.may_be_column_major else frozenset()
    is_small = None not in computed.shape and prod(n or 0 for n in computed.shape) <= _MOST_COPIED
    roots = {CONSTANTS} if is_small and not order else {CONSTANTS, ARGUMENTS}
    return Array(dtype, shape, Memory(frozenset(roots)), None, order)
