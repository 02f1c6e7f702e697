"""Functions that give another view of an array, or else a copy of it."""

from __future__ import annotations

from dataclasses import replace

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, constant_of
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES, Memory
from kfix.facts.domain.values import UNKNOWN_ORDER, Array, Items, Value, integer_of, items_of
from kfix.facts.functions.binding import Call
from kfix.facts.functions.results import Shape, new_array, size_of, untyped
from kfix.facts.functions.row import Function, Layout, Sizes, Use


def transposed(machine: Machine, array: Array) -> Value:
    if array.tail:
        return machine.state.unknown(array)
    memory = replace(array.memory, frame=machine.state.symbols.fresh(), window=())
    return Array(array.dtype, array.shape[::-1], memory, None, UNKNOWN_ORDER)


def part_of_complex(machine: Machine, array: Array) -> Value:
    """`z.real` or `z.imag`."""
    if not (array.rank and array.dtype.only in dtypes.COMPLEX):
        return machine.state.unknown(array)
    dtype = dtypes.exactly(f"float{dtypes.bits(array.dtype.only or '')}")
    part = _somewhere_in(machine, array, array.shape)
    return replace(part, dtype=dtype, column_major=array.column_major)


def _somewhere_in(machine: Machine, array: Array, shape: Shape) -> Array:
    """It may share the array's memory, in a way that no index tells."""
    return Array(
        array.dtype, shape, Memory(array.memory.roots, None, machine.state.symbols.fresh())
    )


def _source(call: Call[Value]) -> Array | None:
    source = call.sole_argument
    return source if isinstance(source, Array) and source.rank else None


def _raveled(machine: Machine, call: Call[Value]) -> Value:
    machine.note(COSTLY)
    source = _source(call)
    return (
        _somewhere_in(machine, source, (size_of(machine, source),))
        if source
        else untyped(machine, call)
    )


def _contiguous(machine: Machine, call: Call[Value]) -> Value:
    machine.note(COSTLY)
    source = _source(call)
    return _somewhere_in(machine, source, source.shape) if source else untyped(machine, call)


def _as_array(machine: Machine, call: Call[Value]) -> Value:
    return _source(call) or untyped(machine, call)


def _transposed(machine: Machine, call: Call[Value]) -> Value:
    source = _source(call)
    return transposed(machine, source) if source else untyped(machine, call)


def _reshaped(machine: Machine, call: Call[Value]) -> Value:
    if not call.arguments[1:] or call.keywords:
        return untyped(machine, call)
    source, *given = call.arguments
    lengths = list(map(integer_of, items_of(given[0]) or items_of(Items(tuple(given))) or ()))
    if not (isinstance(source, Array) and source.rank and all(lengths)):
        return untyped(machine, call)
    machine.note(RAISES | COSTLY)
    shape = tuple(
        n if n and machine.state.is_nonnegative(n) else machine.some_extent() for n in lengths
    )
    if sorted(constant_of(n) or 0 for n in lengths) == [-1, *[1] * (len(lengths) - 1)]:
        shape = tuple(n if n == ONE else size_of(machine, source) for n in shape)
    return replace(_somewhere_in(machine, source, shape), column_major=source.column_major)


ROWS = (
    Function("numpy.ravel method.ravel", "a, **", _raveled, "m", layout=Layout.ASKS),
    Function("numpy.ascontiguousarray", "a, **", _contiguous, "m", layout=Layout.ASKS),
    Function("numpy.asfortranarray", layout=Layout.ASKS),
    Function("numpy.asarray", "a, **", _as_array, "m"),
    Function("numpy.transpose method.transpose", "a, **", _transposed, "m"),
    Function("numpy.reshape method.reshape", "a, *, **", _reshaped, "m, -1", sizes=Sizes.ALL),
    Function(
        "method.flatten",
        "a, **",
        new_array(lambda machine, a: (size_of(machine, a),)),
        "m",
        effects=COSTLY,
        use=Use.BORROWS,
    ),
    Function("method.item", "a, **", untyped, "v[:1]"),
)
