"""Functions that draw random numbers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import Effects
from kfix.facts.domain.values import (
    Scalar,
    Value,
    integer_of,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    Draw,
)
from kfix.facts.functions.row import (
    Function,
    Sweep,
)

_WIDE = ("float64", "int64")


def one_draw(function: Function, parameters: Sequence[Value]) -> bool:
    """Whether the function gives one float64 for these, and a vector of them given a size."""
    are_wide = all(isinstance(p, Scalar) and p.dtype.within(_WIDE) for p in parameters)
    return function.form == Draw(len(parameters)) and are_wide


def _takes_scalars(call: Call[Value]) -> bool:
    return all(isinstance(value, Scalar) for value in call.arguments) and not call.keywords


def _floats(parameters: int, machine: Machine, call: Call[Value]) -> Value:
    if _takes_scalars(call) and len(call.arguments) in (0, parameters):
        narrow = any("float32" in a.dtype.options for a in call.arguments if isinstance(a, Scalar))
        return Scalar(DType(dtypes.FLOATS) if narrow else dtypes.FLOAT64)
    if _takes_scalars(call) and one_draw(call.function, call.arguments[:-1]):
        length = integer_of(call.arguments[-1])
        if length is not None and machine.state.is_nonnegative(length):
            return machine.allocate(dtypes.FLOAT64, (length,))
    return machine.state.unknown()


def _integers(machine: Machine, call: Call[Value]) -> Value:
    is_one = _takes_scalars(call) and len(call.arguments) in (1, 2)
    return machine.state.scalar(DType(dtypes.INTEGERS)) if is_one else machine.state.unknown()


_draw = partial(Function, reads="", effects=Effects(ordered=True, raises=True, costly=True))
_numpy_draw = partial(_draw, sweep=Sweep.DROPS_DRAW)

ROWS = (
    Function("numpy.random.**", sweep=Sweep.DROPS_DRAW),
    Function("numpy.random.seed numpy.random.shuffle"),
    _numpy_draw(
        "numpy.random.random numpy.random.rand numpy.random.randn numpy.random.standard_normal",
        result=partial(_floats, 0),
        example="3",
        form=Draw(0),
    ),
    _numpy_draw(
        "numpy.random.normal numpy.random.uniform",
        result=partial(_floats, 2),
        example="0.0, 1.0",
        form=Draw(2),
    ),
    _numpy_draw("numpy.random.randint", result=_integers, example="1 << 40"),
    _draw("random.random", result=partial(_floats, 0), example=""),
    _draw("random.uniform", result=partial(_floats, 2), example="0.0, 1.0"),
)
