"""Functions that join arrays. Mixed dtypes are unified as those of a variable are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kfix.facts.domain.affine import ONE, ZERO
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import UNKNOWN_ORDER, Array, Items, Scalar, Value, items_of
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Reindex
from kfix.facts.functions.results import (
    Shape,
    axis_given,
    common_dtype,
    count_of,
    promoted,
    pure,
    untyped,
)
from kfix.facts.functions.row import Function, Result
from kfix.facts.functions.views import with_three_axes

# The shapes of the parts as they are laid side by side, and along which axis if that is known.
_Arrangement = tuple[list[Shape], int | None]


def _joining(arrange: Callable[[Call[Value], list[Shape]], _Arrangement]) -> Result:
    def result(machine: Machine, call: Call[Value]) -> Value:
        parts = items_of(call.arguments[0]) if call.arguments else None
        if call.keywords.keys() - {"axis"}:
            return untyped(machine, call)
        return _joined(machine, call, parts or (), arrange)

    return result


def _joined(
    machine: Machine,
    call: Call[Value],
    parts: Sequence[Value],
    arrange: Callable[[Call[Value], list[Shape]], _Arrangement],
) -> Value:
    arrays = [part for part in parts if isinstance(part, Array) and part.rank]
    if not arrays or len(arrays) < len(parts):
        return untyped(machine, call)
    shapes, axis = arrange(call, [array.shape for array in arrays])
    if axis is None or len(set(map(len, shapes))) > 1:
        return untyped(machine, call)
    first = shapes[0]
    if len(first) > 1:
        machine.note(RAISES)
    shape = (*first[:axis], sum((each[axis] for each in shapes), ZERO), *first[axis + 1 :])
    joined = machine.allocate(common_dtype([array.dtype for array in arrays]), shape, like=arrays)
    return (
        replace(joined, column_major=UNKNOWN_ORDER) if len(first) > len(arrays[0].shape) else joined
    )


def _along_axis(call: Call[Value], shapes: list[Shape]) -> _Arrangement:
    axis = call.get("axis")
    return shapes, axis_given(axis, len(shapes[0])) if axis else 0


def _along_new_axis(call: Call[Value], shapes: list[Shape]) -> _Arrangement:
    given = call.get("axis")
    axis = axis_given(given, len(shapes[0]) + 1) if given else 0
    return [(*shape[:axis], ONE, *shape[axis:]) for shape in shapes], axis


def _beside(call: Call[Value], shapes: list[Shape]) -> _Arrangement:
    return shapes, min(1, len(shapes[0]) - 1)


def _as_rows(call: Call[Value], shapes: list[Shape]) -> _Arrangement:
    return [shape if shape[1:] else (ONE, *shape) for shape in shapes], 0


def _as_columns(call: Call[Value], shapes: list[Shape]) -> _Arrangement:
    return [shape if shape[1:] else (*shape, ONE) for shape in shapes], 1


def _as_layers(call: Call[Value], shapes: list[Shape]) -> _Arrangement:
    return list(map(with_three_axes, shapes)), 2


def _appended(machine: Machine, call: Call[Value]) -> Value:
    array, more = call["arr"], call["values"]
    if call.get("axis"):
        return _joined(machine, call, (array, more), _along_axis)
    items = more.values if isinstance(more, Items) else (more,)
    types = [item.dtype for item in items if isinstance(item, Scalar)]
    types = [more.dtype] if isinstance(more, Array) else types
    if not (isinstance(array, Array) and items and len(types) == len(items)):
        return untyped(machine, call)
    old = count_of(machine, array)
    added = ONE if isinstance(more, Scalar) else count_of(machine, more)
    length = old + added if old and added else machine.some_extent()
    return machine.allocate(promoted(array.dtype, common_dtype(types)), (length,))


# Omission: they keep no reference.
_join = partial(Function, signature="tup, **", example="(v, v)", effects=COSTLY)
_concatenate = _joining(_along_axis)

ROWS = (
    Function("numpy.append", "arr, values, axis=", _appended, "v, x"),
    _join(
        "numpy.concatenate", signature="arrays, axis=, **", result=_concatenate, form=Reindex.JOIN
    ),
    _join("numpy.hstack", result=_joining(_beside), form=Reindex.JOIN),
    _join("numpy.vstack", result=_joining(_as_rows)),
    _join("numpy.stack", signature="arrays, axis=, **", result=_joining(_along_new_axis)),
    _join("numpy.column_stack", result=_joining(_as_columns)),
    pure("numpy.concat", "arrays, axis=", _concatenate, "(v, v)"),
    pure("numpy.row_stack", "tup", _joining(_as_rows), "(v, v)"),
    pure("numpy.dstack", "tup", _joining(_as_layers), "(v, v)"),
)
