"""Functions that work element by element, but are no ufuncs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import Array, Nothing, Scalar, Value, has_axes, integer_of
from kfix.facts.functions.arithmetic import broadcast
from kfix.facts.functions.binding import Call
from kfix.facts.functions.creation import dtype_named
from kfix.facts.functions.forms import Map
from kfix.facts.functions.results import (
    apart,
    boolean,
    doubled,
    of_same_shape,
    promoted,
    pure,
    real_part,
    untyped,
    untyped_for_now,
    when_known,
)
from kfix.facts.functions.row import Contraction, Cost, Function, Layout, Result, Use
from kfix.facts.functions.searching import positions
from kfix.facts.functions.views import strided


def _converted(machine: Machine, call: Call[Value]) -> Value:
    if not isinstance(source := call["a"], Array):
        return machine.state.unknown(source)
    dtype = dtype_named(call.get("dtype"), source.dtype)
    return machine.allocate(dtype or dtypes.ANY, source.shape, source.tail, [source])


def _round(machine: Machine, call: Call[Value]) -> Value | None:
    decimals = call.get("decimals")
    if call.keywords.keys() - {"a", "decimals"} or (decimals and not integer_of(decimals)):
        return untyped_for_now(machine, call)
    if decimals:
        machine.note(COSTLY)
    match call.get("a"):
        case Array() as array if has_axes(array):
            return of_same_shape(machine, array)
        case Scalar(dtype=dtype) if dtype.only == "float64":  # Numba widens a float32
            return Scalar(dtype, from_numpy=True)
    return untyped_for_now(machine, call)


def _clip(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array() as array, Scalar(), Scalar()] if has_axes(array) and not call.keywords:
            return of_same_shape(machine, array)
        case [Array(rank=1) as array, Array(rank=1) as low, Array(rank=1) as high]:
            fits = [machine.are_equal(array.shape[0], bound.shape[0]) for bound in (low, high)]
            if all(fits) and not call.keywords:
                return of_same_shape(machine, array)
    source, bounds = call.get("a"), (call.get("a_min"), call.get("a_max"))
    are_numbers = all(isinstance(bound, (Scalar, Nothing)) for bound in bounds)
    if isinstance(source, Array) and has_axes(source) and are_numbers:
        machine.note(RAISES)
        return of_same_shape(machine, source)
    return untyped_for_now(machine, call)


def interpolation_margins(arguments: Sequence[Value | None]) -> list[Affine] | None:
    """`np.interp` at one point raises only if one of these is negative; None for other calls.

    Its search never stops between equal samples, even unsorted ones, so it divides by no zero.
    """
    match arguments:
        case [Scalar(), Array(rank=1) as samples, Array(rank=1) as heights]:
            surplus = samples.shape[0] - heights.shape[0]
            return [samples.shape[0] - 1, surplus, surplus * -1]
    return None


def _interpolated(machine: Machine, call: Call[Value]) -> Value:
    margins = None if call.keywords else interpolation_margins(call.arguments)
    if margins is None or not all(map(machine.state.is_nonnegative, margins)):
        machine.note(RAISES)
    match call.get("x"), call.get("fp"):
        case Scalar() as point, Array() as heights if "bool" not in point.dtype.options:
            return machine.state.scalar(doubled(heights.dtype), from_numpy=True)
        case Array() as points, Array() as heights if has_axes(points):
            return machine.allocate(doubled(heights.dtype), points.shape, points.tail)
    return untyped(machine, call)


def _where(machine: Machine, call: Call[Value]) -> Value | None:
    if call.sole_argument:
        return positions(machine, call)
    known = [value for value in call.arguments if isinstance(value, (Scalar, Array))]
    if len(known) != 3 or call.keywords or not any(map(has_axes, known)):
        return untyped(machine, call)
    arrays = [value for value in known if isinstance(value, Array)]
    dtype = promoted(known[1].dtype, known[2].dtype)
    return machine.allocate(dtype, *broadcast(machine, arrays), like=arrays)


def _mapped(dtype_of: Callable[[DType], DType], takes: frozenset[str], numbers: set[str]) -> Result:
    """Of an array whose dtype it `takes`, or of one of the `numbers`; it widens narrower ones."""

    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        match call.get(call.function.parameters.names[0]):
            case Array(dtype=dtype) as array if has_axes(array) and dtype.within(takes):
                return machine.allocate(dtype_of(dtype), array.shape, array.tail, [array])
            case Scalar(dtype=dtype) if dtype.within(numbers):
                return Scalar(dtype_of(dtype))
        return None

    return result


@when_known
def _unwrapped(machine: Machine, call: Call[Value]) -> Value | None:
    array, period = call["p"], call.get("period") or Scalar(dtypes.FLOAT64)
    if isinstance(array, Array) and has_axes(array) and isinstance(period, Scalar):
        return of_same_shape(machine, array) if array.dtype.only == "float64" else None
    return None


@when_known
def _closeness(machine: Machine, call: Call[Value]) -> Value | None:
    sides = call["a"], call["b"]
    arrays = [side for side in sides if isinstance(side, Array) and has_axes(side)]
    if not all(side in arrays or isinstance(side, Scalar) for side in sides):
        return None
    if not arrays:
        return Scalar(dtypes.BOOL)
    return machine.allocate(dtypes.BOOL, *broadcast(machine, arrays), like=arrays)


@when_known
def _part(machine: Machine, call: Call[Value]) -> Value | None:
    match call["val"]:
        case Array() as array if array.rank and array.dtype.within(dtypes.INEXACT):
            return replace(strided(machine, array, array.shape), dtype=real_part(array.dtype))
        case Scalar() as number if number.dtype.within(dtypes.INEXACT):
            return Scalar(real_part(number.dtype), from_numpy=number.from_numpy)
    return None


@when_known
def _conjugate(machine: Machine, call: Call[Value]) -> Value | None:
    """In plain Python, that of a real array is the array itself."""
    if not (isinstance(array := call["a"], Array) and array.rank):
        return None
    if array.dtype.within(dtypes.COMPLEX):
        return of_same_shape(machine, array)
    return strided(machine, array, array.shape) if array.dtype.within(dtypes.INEXACT) else None


@when_known
def _finite(machine: Machine, call: Call[Value]) -> Value | None:
    source, copy = call["x"], call.get("copy")
    if copy and getattr(copy, "constant", None) is not True:
        machine.write(source)
        return None
    if isinstance(source, Array) and source.rank and source.dtype.within(dtypes.INEXACT):
        return of_same_shape(machine, source)  # for integers, Numba gives the array itself
    given = [*call.arguments, *call.keywords.values()]
    if all(isinstance(value, Scalar) and value.dtype.within(dtypes.REAL) for value in given):
        return (
            Scalar(dtypes.FLOAT64)
            if getattr(source, "dtype", dtypes.ANY).only == "float64"
            else None
        )
    return None


_DOUBLE = {"float64", "complex128"}
_TEST = _mapped(lambda _: dtypes.BOOL, dtypes.ALL, {"float32", *_DOUBLE})
_own_loop = partial(Function, use=Use.ELEMENTS, is_worth_fusing=True)
_rounding = partial(
    _own_loop, signature="a, decimals=, **", result=_round, example="v", form=Map.ROUND
)

ROWS = (
    Function(
        "method.astype",
        "a, dtype",
        _converted,
        "m, np.int32",
        reads="a",
        form=Map.CONVERT,
        use=Use.ELEMENTS,
        layout=Layout.BLIND,
    ),
    Function("numpy.astype", "a, dtype", use=Use.ELEMENTS),
    _rounding("numpy.round", contraction=Contraction.NO_PRODUCT),
    _rounding("numpy.around"),  # omission: it is `round`
    _own_loop(
        "numpy.clip method.clip", "a, a_min=, a_max=, **", _clip, "v, 0.0, 1.0", form=Map.CLIP
    ),
    Function(
        "numpy.where",
        "condition, x=, y=, **",
        _where,
        "v > 0, v, x",
        form=Map.SELECT,
        use=Use.ELEMENTS,
        layout=Layout.BLIND,
    ),
    Function("numpy.interp", "x, xp, fp, **", _interpolated, "x, v, v", effects=COSTLY),
    Function("numpy.real numpy.imag", "val", _part, "v", cost=Cost.CHEAP),
    pure("method.conj method.conjugate", "a", _conjugate, "v"),
    apart("numpy.angle", "z, deg=", _mapped(real_part, dtypes.INEXACT, _DOUBLE), "v"),
    apart("numpy.sinc", "x", _mapped(lambda dtype: dtype, dtypes.INEXACT, _DOUBLE), "v"),
    apart("numpy.unwrap", "p, discont=, axis=, period=", _unwrapped, "v"),
    apart("numpy.isreal numpy.iscomplex", "x", _TEST, "v"),
    pure("numpy.isneginf numpy.isposinf", "x", _TEST, "v"),  # a second argument is the output
    apart("numpy.isclose", "a, b, rtol=, atol=, equal_nan=", _closeness, "v, x"),
    apart("numpy.allclose", "a, b, rtol=, atol=, equal_nan=", boolean, "v, x"),
    apart("numpy.array_equal", "a1, a2", boolean, "v, v"),
    pure("numpy.nan_to_num", "x, copy=, nan=, posinf=, neginf=", _finite, "v"),
    pure("numpy.select", "condlist, choicelist, default=", untyped, "[v > x], [v]"),
)
