"""NumPy's and Numba's scalar types, called as functions."""

from __future__ import annotations

from functools import partial
from typing import TypeGuard

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.magnitude import of_scalar
from kfix.facts.domain.state import State
from kfix.facts.domain.truncation import limited_whole_part
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import (
    Scalar,
    Unknown,
    Value,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    Cast,
)
from kfix.facts.functions.row import (
    Contraction,
    Cost,
    Function,
    Layout,
)

_INDEX_TYPES = ("int32", "int64", "intp", "uint32", "uint64", "uintp")


def _cast(dtype: str, machine: Machine, call: Call[Value]) -> Value:
    value = call["x"]
    if isinstance(value, Scalar):
        return cast(machine, value, dtype)
    if isinstance(value, Unknown) and machine.on_cuda:
        return machine.state.scalar(dtypes.exactly(dtype), from_numpy=True)
    machine.read(value)  # NumPy's types make arrays out of sequences
    return machine.state.unknown(value)


def cast(machine: Machine, value: Scalar, dtype: str) -> Scalar:
    state = machine.state
    number = value.integer or limited_whole_part(state, value)
    if number is not None and dtype in dtypes.INTEGERS:
        width = dtypes.bits(dtype) - (dtype in dtypes.SIGNED)
        low = ZERO if dtype in dtypes.UNSIGNED else fixed(-(2**width))
        fits_below = dtype == "int64" or state.at_most(low, number)
        is_wide = width >= 63 and (dtype == "uint64" or not _may_fill_64_bits(state, value))
        if fits_below and (is_wide or state.at_most(number, fixed(2**width - 1))):
            return Scalar(dtypes.exactly(dtype), number, number.constant, from_numpy=True)
    result = state.scalar(dtypes.exactly(dtype), from_numpy=True)
    if dtype in dtypes.FLOATS and is_exact_in_any_float(constant := value.constant):
        return Scalar(result.dtype, None, float(constant), from_numpy=True)
    return result


def _may_fill_64_bits(state: State, value: Scalar) -> bool:
    return "uint64" in value.dtype.options and of_scalar(state, value) >= 2**63


def is_exact_in_any_float(constant: object) -> TypeGuard[float]:
    if not isinstance(constant, (int, float)):
        return False
    return abs(constant) < 2**20 and float(constant * 8).is_integer()


def _row(path: str, dtype: str) -> Function:
    name = path.rpartition(".")[2]
    return Function(
        path,
        "x, /",
        partial(_cast, dtype),
        "n",
        reads="",
        form=Cast(dtype),
        layout=Layout.BLIND,
        # Omission: these two cost as little as the others.
        cost=Cost.CALL if path in ("numpy.single", "numpy.double") else Cost.CHEAP,
        contraction=Contraction.PASSES_ON if dtype in dtypes.INEXACT else Contraction.NO_PRODUCT,
        on_constant=float if dtype in dtypes.FLOATS else None,
        is_arithmetic=True,
        is_index_cast=name in _INDEX_TYPES,
        is_in_line=path == f"numpy.{dtype}",
    )


ROWS = tuple(_row(path, dtype) for path, dtype in TYPE_PATHS.items())
