"""Results, and parts of results, that rows of several families share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, ZERO, Affine, constant_of, fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import Array, Items, Nothing, Scalar, Unknown, Value, integer_of
from kfix.facts.functions.arithmetic import product
from kfix.facts.functions.binding import Call
from kfix.facts.functions.row import Domain, Function, Result, Use

Shape = tuple[Affine, ...]

# A row that promises little: it may raise, compiled or as plain Python, and may give a view.
pure = partial(Function, effects=RAISES | COSTLY, python_domain=Domain.UNKNOWN)
apart = partial(pure, use=Use.BORROWS)  # its result shares no memory with an argument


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


def when_known(typing: Result) -> Result:
    """`typing` gives None for arguments that it knows too little of, or does not cover."""
    return lambda machine, call: typing(machine, call) or untyped_for_now(machine, call)


def in_place(machine: Machine, call: Call[Value]) -> Value:
    """It writes to its first argument."""
    machine.write(call[call.function.parameters.names[0]])
    return Nothing()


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


def count_of(machine: Machine, value: Value) -> Affine | None:
    """How many numbers a flat tuple or list has, or an array with known axes."""
    if isinstance(value, Items) and all(isinstance(item, Scalar) for item in value.values):
        return fixed(len(value.values))
    return size_of(machine, value) if isinstance(value, Array) and value.rank else None


def length_given(machine: Machine, value: Value) -> Affine:
    """For a function that raises on a negative length, or takes it for zero."""
    number = integer_of(value)
    return machine.state.larger(ZERO, number) if number else machine.some_extent()


def axis_given(value: Value | None, rank: int) -> int | None:
    """Counted from the first, if it is a constant that names one."""
    axis = constant_of(integer_of(value))
    return axis % rank if axis is not None and -rank <= axis < rank else None


def number_from(machine: Machine, source: Array, dtype: DType) -> Scalar:
    """Where Numba widens the array's dtype, NumPy may not."""
    return machine.state.scalar(dtype, from_numpy=dtype.is_same(source.dtype))


def promoted(a: DType, b: DType) -> DType:
    """As by `np.promote_types`."""
    return dtypes.lifted(dtypes.unified, None, a, b)


def doubled(*types: DType) -> DType:
    """float64 or complex128. What may be of any dtype may be a span of time."""
    is_number = all(dtype.options != dtypes.ALL for dtype in types)
    return reduce(promoted, types, dtypes.FLOAT64) if is_number else dtypes.ANY


def real_part(dtype: DType) -> DType:
    return dtypes.lifted(_real_part, None, dtype)


def _real_part(dtype: str) -> str:
    return f"float{dtypes.bits(dtype)}" if dtype in dtypes.COMPLEX else dtype


def common_dtype(types: list[DType]) -> DType:
    """The type that Numba gives to all the items of a list, or to the result of `min`."""
    result = reduce(lambda a, b: dtypes.lifted(dtypes.unified, None, a, b), types)
    order_matters = len(set(types)) > 2 and not result.within(("float64", "complex128", "int64"))
    if not order_matters:
        return result
    return DType(dtypes.REAL) if result.within(dtypes.REAL) else dtypes.ANY
