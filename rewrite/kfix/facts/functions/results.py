"""Results, and parts of results, that rows of several families share."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, Affine
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import Array, Scalar, Unknown, Value
from kfix.facts.functions.arithmetic import product
from kfix.facts.functions.binding import Call
from kfix.facts.functions.row import Result

Shape = tuple[Affine, ...]


def untyped(machine: Machine, call: Call[Value]) -> Value:
    """It writes nothing, but may raise, and may give a view of anything."""
    machine.note(RAISES | COSTLY)
    return machine.state.unknown()


def untyped_for_now(machine: Machine, call: Call[Value]) -> Value | None:
    """Like `untyped`, and it names the argument of which more would have to be known."""
    if not call.arguments:
        return None
    machine.note(RAISES | COSTLY)
    vague = next((value for value in call.arguments if isinstance(value, Unknown)), None)
    return machine.state.unknown(vague or call.arguments[0])


def boolean(machine: Machine, call: Call[Value]) -> Value:
    return Scalar(dtypes.BOOL)


def new_array(
    shape: Callable[[Machine, Array], Shape], dtype: Callable[[str], str] | None = None
) -> Result:
    """In C order, made from one array of known rank, whose dtype it has unless told another."""

    def result(machine: Machine, call: Call[Value]) -> Value | None:
        source = call.sole_argument
        if not (isinstance(source, Array) and source.rank):
            return untyped_for_now(machine, call)
        element = dtypes.lifted(dtype, None, source.dtype) if dtype else source.dtype
        return machine.allocate(element, shape(machine, source))

    return result


def of_same_shape(machine: Machine, array: Array) -> Array:
    return machine.allocate(array.dtype, array.shape, array.tail, like=[array])


def size_of(machine: Machine, array: Array) -> Affine:
    """For an array of known rank."""
    return reduce(lambda a, b: product(machine, a, b), array.shape, ONE)


def common_dtype(types: list[DType]) -> DType:
    """The type that Numba gives to all the items of a list, or to the result of `min`."""
    result = reduce(lambda a, b: dtypes.lifted(dtypes.unified, None, a, b), types)
    order_matters = len(set(types)) > 2 and not result.within(("float64", "complex128", "int64"))
    if not order_matters:
        return result
    return DType(dtypes.REAL) if result.within(dtypes.REAL) else dtypes.ANY
