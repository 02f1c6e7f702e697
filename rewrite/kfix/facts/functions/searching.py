"""Functions that sort elements, or find them."""

from __future__ import annotations

from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import Array, Items, Scalar, Value
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Search
from kfix.facts.functions.results import Shape, new_array, untyped, untyped_for_now
from kfix.facts.functions.row import Function, Use


def positions(machine: Machine, call: Call[Value]) -> Value | None:
    """A vector for each axis, of where the elements are not zero."""
    source = call.sole_argument
    if not (isinstance(source, Array) and source.rank):
        return untyped_for_now(machine, call)
    count = (machine.some_extent(),)
    return Items(tuple(machine.allocate(dtypes.INT64, count) for _ in source.shape))


def _of_vector(machine: Machine, call: Call[Value], dtype: str | None = None) -> Value | None:
    source = call.sole_argument
    if not (isinstance(source, Array) and source.rank == 1):
        return untyped_for_now(machine, call)
    return machine.allocate(dtypes.exactly(dtype) if dtype else source.dtype, source.shape)


def _places(machine: Machine, call: Call[Value]) -> Value:
    match call.get("v"):
        case Scalar():
            return machine.state.scalar(dtypes.INT64)
        case Array(rank=1, shape=shape):
            return machine.allocate(dtypes.INT64, shape)
    return untyped(machine, call)


def _some(machine: Machine, array: Array) -> Shape:
    return (machine.some_extent(),)


_search = partial(Function, signature="a, **", example="v", effects=RAISES | COSTLY)
_borrowing = partial(_search, use=Use.BORROWS)

ROWS = (
    _borrowing("numpy.nonzero method.nonzero", result=positions, form=Search.POSITIONS),
    _borrowing(
        "numpy.flatnonzero", result=new_array(_some, lambda _: "int64"), form=Search.FLAT_POSITIONS
    ),
    _borrowing("numpy.sort", result=_of_vector),
    _borrowing("numpy.argsort method.argsort", result=partial(_of_vector, dtype="int64")),
    _borrowing("numpy.unique", result=new_array(_some)),
    _borrowing("numpy.searchsorted", signature="a, v, **", result=_places, example="v, x"),
)
