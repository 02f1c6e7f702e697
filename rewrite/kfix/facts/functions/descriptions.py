"""Functions that describe an array or a dtype, and read no element."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, ShapeOf, TypeOf, Value, size
from kfix.facts.functions.binding import Call
from kfix.facts.functions.creation import dtype_named
from kfix.facts.functions.results import pure, size_of, untyped, untyped_for_now
from kfix.facts.functions.row import Cost, Function, Sweep, Use


def _of_other(machine: Machine, call: Call[Value]) -> Value | None:
    """Numba makes an array of a list first."""
    machine.read(*call.arguments)
    return untyped_for_now(machine, call)


def _shape(machine: Machine, call: Call[Value]) -> Value | None:
    return ShapeOf(array) if isinstance(array := call["a"], Array) else _of_other(machine, call)


def _size(machine: Machine, call: Call[Value]) -> Value | None:
    if not isinstance(array := call["a"], Array):
        return _of_other(machine, call)
    return size(machine.some_extent() if array.tail else size_of(machine, array))


def _dtype(machine: Machine, call: Call[Value]) -> Value:
    dtype = dtype_named(call["dtype"], dtypes.ANY)
    return TypeOf(dtype) if dtype else untyped(machine, call)


def _named_numbers(machine: Machine, fields: Iterable[str], dtype: DType) -> Value:
    whole = machine.state.unknown()
    state = machine.state.learning(whole.identity, ArgumentType(is_tuple=True))
    for field in fields:
        state = state.learning(state.part(whole.identity, field), ArgumentType.of(0, dtype.options))
    machine.state = state
    return whole


def _float_limits(machine: Machine, call: Call[Value]) -> Value:
    dtype = dtype_named(call["dtype"], dtypes.ANY)
    if not (dtype and dtype.within(dtypes.FLOATS)):
        return untyped(machine, call)
    return _named_numbers(machine, ("eps", "epsneg", "max", "min", "resolution", "tiny"), dtype)


def _integer_limits(machine: Machine, call: Call[Value]) -> Value:
    dtype = dtype_named(call["dtype"], dtypes.ANY)
    if not (dtype and dtype.within(dtypes.INTEGERS - {"uint64"})):
        return untyped(machine, call)
    return _named_numbers(machine, ("max", "min"), dtypes.INT64)


_free = partial(Function, reads="", cost=Cost.CHEAP)
_of_array = partial(_free, signature="a, /", example="m", use=Use.BORROWS)
_of_dtype = partial(_free, signature="dtype, /", example="np.float32")

ROWS = (
    _of_array("numpy.shape", result=_shape),
    _of_array("numpy.size", result=_size),
    _of_dtype("numpy.dtype", result=_dtype, sweep=Sweep.DROPS),
    _of_dtype("numpy.finfo", result=_float_limits),
    _of_dtype("numpy.iinfo", result=_integer_limits, example="np.int32"),
    pure("numpy.broadcast_shapes", "/, *", untyped, "m.shape, v.shape"),
)
