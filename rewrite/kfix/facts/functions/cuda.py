"""CUDA's functions."""

from __future__ import annotations

import typing
from collections.abc import Hashable
from functools import partial

from kfix.facts.domain import dtypes, launch
from kfix.facts.domain.affine import constant_of
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import ANY_MEMORY, Effects
from kfix.facts.domain.values import (
    Array,
    Items,
    Value,
    integer_of,
    size,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.creation import dtype_named, shape_given
from kfix.facts.functions.forms import (
    Atomic,
    Fold,
)
from kfix.facts.functions.row import (
    Contraction,
    Function,
    Layout,
)


def _grid(quantity: str, machine: Machine, call: Call[Value]) -> Value | None:
    count = constant_of(integer_of(call["ndim"]))
    if count is None or not 1 <= count <= len(launch.AXES):
        return None
    symbols = machine.state.symbols
    along = tuple(size(launch.quantity(symbols, quantity, axis)) for axis in range(count))
    return along[0] if count == 1 else Items(along)


def _atomic(machine: Machine, call: Call[Value]) -> Value | None:
    if not (array := machine.must_be_array(call["array"], 1)):
        return None
    machine.must_be_scalar(call["value"])
    touched = frozenset({array.memory})
    machine.note(Effects(touched, touched, ordered=True))
    return machine.state.scalar(array.dtype, from_numpy=True)


def _draw(dtype: str, machine: Machine, call: Call[Value]) -> Value | None:
    if not (states := machine.must_be_array(call["states"], 1)):
        return None
    machine.must_be_scalar(call["index"])
    touched = frozenset({states.memory})
    machine.note(Effects(touched, touched, costly=True))
    return machine.state.scalar(dtypes.exactly(dtype), from_numpy=True)


def _local(machine: Machine, call: Call[Value]) -> Value:
    shape, tail = shape_given(machine, call["shape"])
    return machine.allocate(dtype_named(call.get("dtype"), dtypes.ANY) or dtypes.ANY, shape, tail)


def _shared(machine: Machine, call: Call[Value]) -> Value:
    shape, tail = shape_given(machine, call["shape"])
    if not tail and all(map(machine.state.is_positive, shape)):
        # One block for each call in the source, whichever way that is reached.
        memory = machine.state.new_memory(typing.cast(tuple[Hashable, ...], machine.site)[-1])
        return Array(dtype_named(call.get("dtype"), dtypes.ANY) or dtypes.ANY, shape, memory)
    # A length of 0 asks for dynamic shared memory.
    shape = tuple(n if machine.state.is_positive(n) else machine.some_extent() for n in shape)
    return Array(dtypes.ANY, shape, ANY_MEMORY, tail)


# Each advances one xoroshiro state, and gives a number of this dtype.
DRAWS = {
    f"numba.cuda.random.xoroshiro128p_{kind}_{dtype}": dtype
    for kind in ("uniform", "normal")
    for dtype in ("float32", "float64")
}
_cuda = partial(Function, reads="", layout=Layout.BLIND)
_update = partial(_cuda, signature="array, index, value, /", result=_atomic, example="v, 0, x")

ROWS = (
    _cuda("numba.cuda.**"),
    _cuda("numba.cuda.grid", "ndim, /", partial(_grid, "grid"), "2"),
    _cuda("numba.cuda.gridsize", "ndim, /", partial(_grid, "gridsize"), "1"),
    _cuda("numba.cuda.local.array", "shape, dtype=", _local, "3, np.float32"),
    _cuda("numba.cuda.shared.array", "shape, dtype=", _shared, "(2, 3), np.int32"),
    _update("numba.cuda.atomic.add numba.cuda.atomic.sub", form=Atomic(Fold.ADD)),
    _update("numba.cuda.atomic.min", form=Atomic(Fold.MINIMUM), contraction=Contraction.NO_PRODUCT),
    _update("numba.cuda.atomic.max", form=Atomic(Fold.MAXIMUM), contraction=Contraction.NO_PRODUCT),
    *(_cuda(path, "states, index", partial(_draw, t), "states, 0") for path, t in DRAWS.items()),
    _cuda("numba.cuda.selp", contraction=Contraction.PASSES_ON),
    _cuda("numba.cuda.fma", contraction=Contraction.NO_PRODUCT),
)
