"""Functions that move, pick or join elements."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import (
    UNKNOWN_ORDER,
    Array,
    Scalar,
    Value,
    integer_of,
    items_of,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    Reindex,
)
from kfix.facts.functions.results import (
    Shape,
    new_array,
    of_same_shape,
    untyped,
    untyped_for_now,
)
from kfix.facts.functions.row import (
    Function,
    Use,
)


def _one_shorter(machine: Machine, array: Array) -> Shape:
    return *array.shape[:-1], machine.state.larger(ZERO, array.shape[-1] - 1)


def _roll(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array(rank=1) as array, shift] if integer_of(shift) and not call.keywords:
            return of_same_shape(machine, array)
    return untyped_for_now(machine, call)


def _append(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array() as array, Scalar() | Array() as item] if not call.keywords:
            if array.dtype.is_same(item.dtype) or (
                array.dtype.only == "float64" and item.dtype.within(dtypes.REAL)
            ):
                return machine.allocate(array.dtype, (machine.some_extent(),))
    return untyped(machine, call)


def _joined_vectors(call: Call[Value]) -> list[Array]:
    """None unless they have one dtype."""
    parts = items_of(call.sole_argument) if call.sole_argument else None
    arrays = [part for part in parts or () if isinstance(part, Array) and part.rank == 1]
    are_alike = all(array.dtype.is_same(arrays[0].dtype) for array in arrays)
    return arrays if are_alike and len(arrays) == len(parts or ()) else []


def _end_to_end(machine: Machine, call: Call[Value]) -> Value:
    if not (arrays := _joined_vectors(call)):
        return untyped(machine, call)
    return machine.allocate(arrays[0].dtype, (sum((a.shape[0] for a in arrays), ZERO),))


def _stacked(machine: Machine, call: Call[Value], as_columns: bool = False) -> Value:
    if not (arrays := _joined_vectors(call)):
        return untyped(machine, call)
    machine.note(RAISES)
    shape = (fixed(len(arrays)), arrays[0].shape[0])
    stack = machine.allocate(arrays[0].dtype, shape[::-1] if as_columns else shape)
    return replace(stack, column_major=UNKNOWN_ORDER)


def _diagonal(machine: Machine, call: Call[Value]) -> Value | None:
    match call.sole_argument:
        case Array(rank=1) as vector:
            return machine.allocate(vector.dtype, vector.shape * 2)
        case Array(rank=2) as matrix:
            return machine.allocate(matrix.dtype, (machine.state.smaller(*matrix.shape),))
    return untyped_for_now(machine, call)


_own_loop = partial(Function, use=Use.ELEMENTS, is_worth_fusing=True)
_join = partial(Function, example="(v, v)", effects=COSTLY)

ROWS = (
    replace(
        _own_loop("numpy.diff", "a, n=, **", new_array(_one_shorter), "m", form=Reindex.DIFFERENCE),
        use=Use.ELEMENTS_IF_ALONE,  # in plain Python, `np.diff(a, 0)` is `a` itself
    ),
    _own_loop("numpy.roll", "a, shift=, **", _roll, "v, n", form=Reindex.ROLL),
    # Omission: the rest keep no reference.
    Function("numpy.append", "arr, values, **", _append, "v, x"),
    _join("numpy.concatenate", "arrays, axis=, **", _end_to_end, form=Reindex.JOIN),
    _join("numpy.hstack", "tup, **", _end_to_end, form=Reindex.JOIN),
    _join("numpy.vstack numpy.stack", "tup, **", _stacked),
    _join("numpy.column_stack", "tup, **", partial(_stacked, as_columns=True)),
    Function("numpy.diag", "a, **", _diagonal, "m", effects=COSTLY),
)
