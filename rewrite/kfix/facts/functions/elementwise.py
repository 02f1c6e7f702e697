"""Functions that work element by element, but are no ufuncs."""

from __future__ import annotations

from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import (
    Array,
    Scalar,
    Value,
    has_axes,
)
from kfix.facts.functions.arithmetic import broadcast
from kfix.facts.functions.binding import Call
from kfix.facts.functions.creation import dtype_named
from kfix.facts.functions.forms import (
    Map,
)
from kfix.facts.functions.results import (
    of_same_shape,
    untyped,
    untyped_for_now,
)
from kfix.facts.functions.row import (
    Contraction,
    Function,
    Layout,
    Use,
)
from kfix.facts.functions.searching import positions


def _converted(machine: Machine, call: Call[Value]) -> Value:
    if not isinstance(source := call["a"], Array):
        return machine.state.unknown(source)
    dtype = dtype_named(call.get("dtype"), source.dtype)
    return machine.allocate(dtype or dtypes.ANY, source.shape, source.tail, [source])


def _round(machine: Machine, call: Call[Value]) -> Value | None:
    match call.sole_argument:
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
    return untyped_for_now(machine, call)


def _interpolated(machine: Machine, call: Call[Value]) -> Value:
    heights = call["fp"]
    is_real = isinstance(heights, Array) and heights.dtype.within(dtypes.REAL)
    if is_real and isinstance(point := call["x"], Scalar) and "bool" not in point.dtype.options:
        return machine.state.scalar(dtypes.FLOAT64, from_numpy=True)
    return untyped(machine, call)


def _where(machine: Machine, call: Call[Value]) -> Value | None:
    if call.sole_argument:
        return positions(machine, call)
    known = [value for value in call.arguments if isinstance(value, (Scalar, Array))]
    if len(known) != 3 or call.keywords or not has_axes(known[0]):
        return untyped(machine, call)
    a, b = known[1].dtype, known[2].dtype
    widened = "float64" in (a.only, b.only) and a.within(dtypes.REAL) and b.within(dtypes.REAL)
    dtype = dtypes.FLOAT64 if widened else a if a.is_same(b) else dtypes.ANY
    arrays = [value for value in known if isinstance(value, Array)]
    return machine.allocate(dtype, *broadcast(machine, arrays), like=arrays)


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
    Function("numpy.real numpy.imag", "val, **", untyped, "v"),
    Function("numpy.interp", "x, xp, fp, **", _interpolated, "x, v, v", effects=RAISES | COSTLY),
)
