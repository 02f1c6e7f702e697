"""Functions that sort elements, or find them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import UNKNOWN_ORDER, Array, Items, Scalar, Value, size
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Search
from kfix.facts.functions.results import (
    Shape,
    apart,
    in_place,
    length_given,
    new_array,
    promoted,
    pure,
    size_of,
    untyped,
    untyped_for_now,
    when_known,
)
from kfix.facts.functions.row import Function, Result, Use
from kfix.facts.functions.views import strided


def positions(machine: Machine, call: Call[Value]) -> Value | None:
    """A vector for each axis, of where the elements are not zero."""
    source = call.sole_argument
    if not (isinstance(source, Array) and source.rank):
        return untyped_for_now(machine, call)
    count = (machine.some_extent(),)
    return Items(tuple(machine.allocate(dtypes.INT64, count) for _ in source.shape))


@when_known
def _rows_of_positions(machine: Machine, call: Call[Value]) -> Value | None:
    if not (isinstance(source := call["a"], Array) and source.rank):
        return None
    rows = machine.allocate(dtypes.INT64, (machine.some_extent(), fixed(source.rank)))
    return replace(rows, column_major=UNKNOWN_ORDER)


def _ordered(dtype: str | None = None, *, as_copy: bool = False) -> Result:
    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        source = call.get("a")
        if not (isinstance(source, Array) and source.rank) or "axis" in call.keywords:
            return None
        keeps_order = source.rank > 1 or not as_copy
        element = dtypes.exactly(dtype) if dtype else source.dtype
        return machine.allocate(element, source.shape, like=[source] * keeps_order)

    return result


def _places(parameter: str, machine: Machine, call: Call[Value]) -> Value:
    match call.get(parameter):
        case Scalar():
            return machine.state.scalar(dtypes.INT64)
        case Array() as keys if keys.rank:
            return machine.allocate(dtypes.INT64, keys.shape)
    return untyped(machine, call)


@when_known
def _counts(machine: Machine, call: Call[Value]) -> Value | None:
    weights = call.get("weights")
    if weights and not isinstance(weights, Array):
        return None  # it may be None
    return machine.allocate(dtypes.FLOAT64 if weights else dtypes.INT64, (machine.some_extent(),))


@when_known
def _histogram(machine: Machine, call: Call[Value]) -> Value | None:
    match call.get("bins") or size(fixed(10)):
        case Scalar() as bins:
            count = length_given(machine, bins)
            counts = machine.allocate(dtypes.INT64, (count,))
            return Items((counts, machine.allocate(dtypes.FLOAT64, (count + 1,))))
        case Array(rank=1) as edges:
            # No allocation is counted, or the whole result would pass for new; `edges` is not.
            count = machine.state.larger(ZERO, edges.shape[0] - 1)
            return Items((replace(strided(machine, edges, (count,)), dtype=dtypes.INT64), edges))
    return None


def _of_sets(takes_from_both: bool) -> Result:
    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        match call["ar1"], call["ar2"]:
            case Array(dtype=first), Array(dtype=second):
                dtype = promoted(first, second) if takes_from_both else first
                return machine.allocate(dtype, (machine.some_extent(),))
        return None

    return result


def _membership(is_flat: bool) -> Result:
    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        keys = call[call.function.parameters.names[0]]
        if not (isinstance(keys, Array) and keys.rank):
            return None
        return machine.allocate(dtypes.BOOL, (size_of(machine, keys),) if is_flat else keys.shape)

    return result


def _some(machine: Machine, array: Array) -> Shape:
    return (machine.some_extent(),)


_search = partial(Function, signature="a, **", example="v", effects=RAISES | COSTLY)
_borrowing = partial(_search, use=Use.BORROWS)

ROWS = (
    _borrowing("numpy.nonzero method.nonzero", result=positions, form=Search.POSITIONS),
    _borrowing(
        "numpy.flatnonzero", result=new_array(_some, lambda _: "int64"), form=Search.FLAT_POSITIONS
    ),
    apart("numpy.argwhere", "a", _rows_of_positions, "m"),
    _borrowing("numpy.sort", result=_ordered(as_copy=True), reads="a"),
    _borrowing(
        "numpy.argsort method.argsort",
        signature="a, kind=, **",
        result=_ordered("int64", as_copy=True),
        reads="a",
    ),
    apart("method.sort", "a, kind=", in_place, "m", reads="a"),
    apart("numpy.partition", "a, kth", _ordered(), "v, 1"),
    apart("numpy.argpartition", "a, kth", _ordered("int64"), "v, 1"),
    _borrowing("numpy.unique", result=new_array(_some)),
    _borrowing(
        "numpy.searchsorted",
        signature="a, v, side=",
        result=partial(_places, "v"),
        example="v, x",
        reads="a v",
    ),
    apart("numpy.digitize", "x, bins, right=", partial(_places, "x"), "x, v[:2]"),
    apart("numpy.bincount", "a, weights=, minlength=", _counts, "np.arange(n)"),
    pure("numpy.histogram", "a, bins=, range=", _histogram, "v, n"),
    apart(
        "numpy.union1d numpy.intersect1d numpy.setxor1d",
        "ar1, ar2, assume_unique=",
        _of_sets(True),
        "v, v",
    ),
    apart("numpy.setdiff1d", "ar1, ar2, assume_unique=", _of_sets(False), "v, out"),
    apart(
        "numpy.isin", "element, test_elements, assume_unique=, invert=", _membership(False), "v, v"
    ),
    apart("numpy.in1d", "ar1, ar2, assume_unique=, invert=", _membership(True), "v, v"),
)
