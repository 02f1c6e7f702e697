"""Functions that draw random numbers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import Effects
from kfix.facts.domain.values import (
    Array,
    Items,
    Nothing,
    Scalar,
    Value,
    integer_of,
    items_of,
)
from kfix.facts.functions.binding import Argument, Call
from kfix.facts.functions.creation import shape_given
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


def split_size(call: Call[Argument], parameters: int) -> tuple[list[Argument], list[Argument]]:
    """The parameters of the distribution, and what gives the shape: `rand(n, m)`, `size=n`."""
    named = [size for name, size in call.keywords.items() if name == "size"]
    return list(call.arguments[:parameters]), [*call.arguments[parameters:], *named]


def _sized(machine: Machine, sizes: Sequence[Value], dtype: DType) -> Value:
    size = sizes[0] if len(sizes) == 1 else Items(tuple(sizes))
    lengths = items_of(size) or [size]
    if vague := [n for n in lengths if not isinstance(n, Scalar)]:  # a number must be an integer
        return machine.state.unknown(vague[0])
    shape, _ = shape_given(machine, Items(tuple(lengths)))
    return machine.allocate(dtype, shape)


def _floats(parameters: int, machine: Machine, call: Call[Value]) -> Value:
    given, sizes = split_size(call, parameters)
    scalars = [value for value in given if isinstance(value, Scalar)]
    if call.keywords.keys() - {"size"} or len(scalars) not in (0, parameters) or given != scalars:
        return machine.state.unknown()
    if sizes:  # the array is float64 whatever the parameters are
        return _sized(machine, sizes, dtypes.FLOAT64)
    narrow = any("float32" in scalar.dtype.options for scalar in scalars)
    return Scalar(DType(dtypes.FLOATS) if narrow else dtypes.FLOAT64)


def _integers(machine: Machine, call: Call[Value]) -> Value:
    given, sizes = split_size(call, 2)
    if call.keywords.keys() - {"size"} or not all(isinstance(v, Scalar) for v in given):
        return machine.state.unknown()
    dtype = DType(dtypes.INTEGERS)
    return _sized(machine, sizes, dtype) if sizes else machine.state.scalar(dtype)


def _picked(machine: Machine, call: Call[Value]) -> Value:
    source, size = call["a"], call.get("size")
    if isinstance(source, Array) and source.rank == 1:
        dtype = source.dtype
    elif integer_of(source):
        dtype = DType(dtypes.INTEGERS)
    else:
        return machine.state.unknown(source)
    return _sized(machine, [size], dtype) if size else machine.state.scalar(dtype)


def _shuffled(machine: Machine, call: Call[Value]) -> Value:
    machine.write(call["x"])
    return Nothing()


_draw = partial(Function, reads="", effects=Effects(ordered=True, raises=True, costly=True))
_numpy_draw = partial(_draw, sweep=Sweep.DROPS_DRAW)

ROWS = (
    Function("numpy.random.**", sweep=Sweep.DROPS_DRAW),
    _draw("numpy.random.seed", "seed, /", lambda machine, call: Nothing(), "n"),
    _draw("numpy.random.shuffle", "x, /", _shuffled, "out", reads="*"),
    _numpy_draw(
        "numpy.random.choice", "a, size=, replace=", _picked, "np.arange(99999)", reads="a"
    ),
    _numpy_draw("numpy.random.exponential", result=partial(_floats, 1), example="1.0, 3"),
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
