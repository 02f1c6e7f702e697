"""Functions that move, pick or repeat elements."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from kfix.facts.domain.affine import ONE, ZERO, Affine, constant_of
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY
from kfix.facts.domain.values import Array, Items, Scalar, Value, has_axes, integer_of
from kfix.facts.functions.arithmetic import product
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Reindex
from kfix.facts.functions.results import (
    apart,
    axis_given,
    count_of,
    in_place,
    length_given,
    of_same_shape,
    pure,
    size_of,
    untyped,
    when_known,
)
from kfix.facts.functions.row import Function, Layout, Result, Use
from kfix.facts.functions.views import strided


@when_known
def _differences(machine: Machine, call: Call[Value]) -> Value | None:
    source, order = call.get("a"), call.get("n")
    times = constant_of(integer_of(order)) if order else 1
    if not (isinstance(source, Array) and source.rank) or call.keywords.keys() - {"a", "n"}:
        return None
    if times is None or times < 1:  # in plain Python, `np.diff(a, 0)` is `a` itself
        return None
    shorter = machine.state.larger(ZERO, source.shape[-1] - times)
    like = [source] if order else []
    return machine.allocate(source.dtype, (*source.shape[:-1], shorter), like=like)


@when_known
def _roll(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array() as array, shift] if array.rank and integer_of(shift) and not call.keywords:
            return of_same_shape(machine, array)
    return None


def _offset(machine: Machine, call: Call[Value]) -> Affine:
    """How far the diagonal is from the main one."""
    k = constant_of(integer_of(call.get("k"))) if call.get("k") else 0
    return machine.some_extent() if k is None else ZERO + abs(k)


@when_known
def _diagonal(machine: Machine, call: Call[Value]) -> Value | None:
    match call["v"]:
        case Array(rank=1):
            return _on_diagonal(machine, call)
        case Array(rank=2) as matrix:
            is_main = _offset(machine, call) == ZERO
            length = machine.state.smaller(*matrix.shape) if is_main else machine.some_extent()
            machine.allocate(matrix.dtype, (length,))
            return strided(machine, matrix, (length,))  # as it is in plain Python
    return None


@when_known
def _on_diagonal(machine: Machine, call: Call[Value]) -> Value | None:
    if not (isinstance(source := call["v"], Array) and source.rank):
        return None
    side = size_of(machine, source) + _offset(machine, call)
    return machine.allocate(source.dtype, (side, side))


@when_known
def _triangle(machine: Machine, call: Call[Value]) -> Value | None:
    match call["m"]:
        case Array(rank=1) as vector:
            return machine.allocate(vector.dtype, vector.shape * 2)
        case Array() as array if array.rank:
            return of_same_shape(machine, array)
    return None


@when_known
def _repeated(machine: Machine, call: Call[Value]) -> Value | None:
    if not isinstance(source := call["a"], (Array, Scalar)):
        return None
    count = ONE if isinstance(source, Scalar) else count_of(machine, source)
    if count is None or not integer_of(call["repeats"]):
        return machine.allocate(source.dtype, (machine.some_extent(),))
    times = length_given(machine, call["repeats"])
    return machine.allocate(source.dtype, (product(machine, count, times),))


@when_known
def _taken(machine: Machine, call: Call[Value]) -> Value | None:
    source, indices, given = call["a"], call["indices"], call.get("axis")
    if not (isinstance(source, Array) and source.rank):
        return None
    if isinstance(indices, Array) and indices.rank and (indices.rank == 1 or not given):
        shape = indices.shape
    elif isinstance(indices, Items) and (count := count_of(machine, indices)):
        shape = (count,)
    elif integer_of(indices):
        shape = ()
    else:
        return None
    if given:
        if (axis := axis_given(given, source.rank)) is None:
            return None
        shape = (*source.shape[:axis], *shape, *source.shape[axis + 1 :])
    if not shape:
        return machine.state.scalar(source.dtype, from_numpy=True)
    return machine.allocate(source.dtype, shape)


@when_known
def _taken_along(machine: Machine, call: Call[Value]) -> Value | None:
    match call["arr"], call["indices"]:
        case Array() as source, Array() as indices if indices.rank:
            shape = tuple(machine.some_extent() for _ in indices.shape)  # the two are broadcast
            return machine.allocate(source.dtype, shape)
    return None


@when_known
def _without(machine: Machine, call: Call[Value]) -> Value | None:
    if not (isinstance(source := call["arr"], Array) and source.rank):
        return None
    one_fewer = machine.state.larger(ZERO, size_of(machine, source) - 1)
    length = one_fewer if integer_of(call["obj"]) else machine.some_extent()
    return machine.allocate(source.dtype, (length,))


def _vector_like(parameter: str) -> Result:
    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        if isinstance(source := call[parameter], Array) and has_axes(source):
            return machine.allocate(source.dtype, (machine.some_extent(),))
        return None

    return result


_own_loop = partial(Function, use=Use.ELEMENTS, is_worth_fusing=True)

ROWS = (
    replace(
        _own_loop("numpy.diff", "a, n=, **", _differences, "m", form=Reindex.DIFFERENCE),
        use=Use.ELEMENTS_IF_ALONE,
    ),
    _own_loop("numpy.roll", "a, shift=, **", _roll, "v, n", form=Reindex.ROLL),
    Function("numpy.diag", "v, k=", _diagonal, "m", effects=COSTLY),  # NumPy's may be a view
    apart("numpy.diagflat", "v, k=", _on_diagonal, "v"),
    apart("numpy.tril numpy.triu", "m, k=", _triangle, "m"),
    apart("numpy.fill_diagonal", "a, val, wrap=", in_place, "m, x"),
    apart("numpy.repeat method.repeat", "a, repeats", _repeated, "v, n"),
    # One record is a reference into its array.
    pure("numpy.take method.take", "a, indices, axis=", _taken, "v, np.arange(2)"),
    apart("numpy.take_along_axis", "arr, indices, axis", _taken_along, "v, np.arange(2), 0"),
    apart("numpy.delete", "arr, obj", _without, "v, 1"),
    apart("numpy.insert", "arr, obj, values", _vector_like("arr"), "v, 1, x"),
    apart("numpy.extract", "condition, arr", _vector_like("arr"), "v > x, v"),
    apart("numpy.ediff1d", "ary, to_end=, to_begin=", _vector_like("ary"), "v"),
    pure("numpy.resize", "a, new_shape", untyped, "v, 2", layout=Layout.ASKS),
)
