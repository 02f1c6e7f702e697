"""Functions that move, pick or join elements, or view them another way."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import (
    UNKNOWN_ORDER,
    Array,
    Scalar,
    Value,
    integer_of,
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
    Layout,
    Sizes,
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


def transposed(machine: Machine, array: Array) -> Value:
    if array.tail:
        return machine.state.unknown(array)
    memory = replace(array.memory, frame=machine.state.symbols.fresh(), window=())
    return Array(array.dtype, array.shape[::-1], memory, None, UNKNOWN_ORDER)


_own_loop = partial(Function, use=Use.ELEMENTS, is_worth_fusing=True)

ROWS = (
    replace(
        _own_loop("numpy.diff", "a, n=, **", new_array(_one_shorter), "m", form=Reindex.DIFFERENCE),
        use=Use.ELEMENTS_IF_ALONE,  # in plain Python, `np.diff(a, 0)` is `a` itself
    ),
    _own_loop("numpy.roll", "a, shift=, **", _roll, "v, n", form=Reindex.ROLL),
    # These may give a view.
    Function(
        "numpy.ravel method.ravel numpy.ascontiguousarray",
        "a, **",
        untyped,
        "m",
        layout=Layout.ASKS,
    ),
    Function("numpy.asfortranarray", layout=Layout.ASKS),
    Function("numpy.asarray numpy.transpose method.transpose", "a, **", untyped, "m"),
    Function("numpy.reshape method.reshape", "a, *, **", untyped, "m, -1", sizes=Sizes.ALL),
    # Omission: the rest keep no reference.
    Function("numpy.append", "arr, values, **", _append, "v, x"),
    Function("numpy.concatenate", "arrays, axis=, **", untyped, "(v, v)"),
    Function("numpy.hstack numpy.vstack", "tup, **", untyped, "(v, v)"),
    Function("method.flatten numpy.diag numpy.nonzero method.nonzero", "a, **", untyped, "m"),
    Function("numpy.sort numpy.argsort method.argsort numpy.unique", "a, **", untyped, "v"),
    Function("numpy.searchsorted", "a, v, **", untyped, "v, x"),
    Function("method.item", "a, **", untyped, "v[:1]"),
)
