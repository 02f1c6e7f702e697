"""Functions that make a window, a scale, a pattern or a grid of indices."""

from __future__ import annotations

from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import Array, Items, Scalar, Value, items_of, size
from kfix.facts.functions.binding import Call
from kfix.facts.functions.results import apart, length_given, promoted, when_known
from kfix.facts.functions.row import Function


def _window(machine: Machine, call: Call[Value]) -> Value:
    if not isinstance(length := call["M"], Scalar):
        machine.note(RAISES)  # it may be optional, and None
    return machine.allocate(dtypes.FLOAT64, (length_given(machine, length),))


@when_known
def _scale(machine: Machine, call: Call[Value]) -> Value | None:
    ends = call["start"], call["stop"]
    if not all(isinstance(end, Scalar) and end.dtype.within(dtypes.REAL) for end in ends):
        return None
    count = length_given(machine, call.get("num") or size(fixed(50)))
    return machine.allocate(dtypes.FLOAT64, (count,))


def _triangle(machine: Machine, call: Call[Value]) -> Value:
    sides = call["N"], call.get("M") or call["N"]
    return machine.allocate(dtypes.FLOAT64, tuple(length_given(machine, n) for n in sides))


def _index_pairs(machine: Machine, call: Call[Value]) -> Value:
    count = (machine.some_extent(),)
    return Items((machine.allocate(dtypes.INT64, count), machine.allocate(dtypes.INT64, count)))


@when_known
def _grid(machine: Machine, call: Call[Value]) -> Value | None:
    if not (sides := items_of(call["dimensions"])):
        return None
    shape = (fixed(len(sides)), *(length_given(machine, side) for side in sides))
    return machine.allocate(dtypes.INT64, shape)


@when_known
def _powers(machine: Machine, call: Call[Value]) -> Value | None:
    if not (isinstance(points := call["x"], Array) and points.rank == 1):
        return None
    count = length_given(machine, call.get("N") or size(points.shape[0]))
    return machine.allocate(promoted(points.dtype, dtypes.INT64), (points.shape[0], count))


_pairs = partial(apart, result=_index_pairs)

ROWS = (
    Function(
        "numpy.blackman numpy.hamming numpy.hanning",
        "M",
        _window,
        "n",
        reads="",
        effects=COSTLY,
    ),
    apart("numpy.bartlett", "M", _window, "n", reads=""),
    apart("numpy.kaiser", "M, beta", _window, "n, x", reads=""),
    apart("numpy.logspace numpy.geomspace", "start, stop, num=", _scale, "x, 2.0, n"),
    apart("numpy.tri", "N, M=, k=", _triangle, "n", reads=""),
    _pairs("numpy.tril_indices numpy.triu_indices", "n, k=, m=", example="n", reads=""),
    _pairs("numpy.tril_indices_from numpy.triu_indices_from", "arr, k=", example="m"),
    apart("numpy.indices", "dimensions", _grid, "(n, n)", reads=""),
    apart("numpy.vander", "x, N=, increasing=", _powers, "v"),
)
