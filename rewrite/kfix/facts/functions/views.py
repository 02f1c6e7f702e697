"""Functions that give another view of an array, or else a copy of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, constant_of
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES, Memory, Span
from kfix.facts.domain.values import (
    UNKNOWN_ORDER,
    Array,
    Items,
    Scalar,
    Value,
    integer_of,
    items_of,
    list_of,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.creation import dtype_named, made_of
from kfix.facts.functions.results import (
    Shape,
    axis_given,
    length_given,
    new_array,
    pure,
    real_part,
    size_of,
    untyped,
    when_known,
)
from kfix.facts.functions.row import Function, Layout, Result, Sizes, Use


def transposed(machine: Machine, array: Array) -> Value:
    if array.tail:
        return machine.state.unknown(array)
    memory = replace(array.memory, frame=machine.state.symbols.fresh(), window=())
    return Array(array.dtype, array.shape[::-1], memory, None, UNKNOWN_ORDER)


def part_of_complex(machine: Machine, array: Array) -> Value:
    """`z.real` or `z.imag`."""
    if not (array.rank and array.dtype.only in dtypes.COMPLEX):
        return machine.state.unknown(array)
    part = _somewhere_in(machine, array, array.shape)
    return replace(part, dtype=real_part(array.dtype), column_major=array.column_major)


def strided(machine: Machine, array: Array, shape: Shape) -> Array:
    """It may be a view that is not contiguous, which a window stands for."""
    view = _somewhere_in(machine, array, shape)
    memory = replace(view.memory, window=(Span(),))
    return replace(view, memory=memory, column_major=array.column_major)


def with_three_axes(shape: Shape) -> Shape:
    return shape if shape[2:] else (*shape, ONE) if shape[1:] else (ONE, *shape, ONE)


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
    if source := _source(call):
        return source
    given, dtype = call.get("a"), dtype_named(call.get("dtype"), dtypes.ANY)
    is_plain = call.keywords.keys() <= {"dtype"}
    if is_plain and given and (isinstance(given, Items) or list_of(given)):
        return made_of(machine, call, given)
    if not (is_plain and isinstance(given, Array) and given.rank and dtype and dtype.only):
        return untyped(machine, call)
    machine.note(COSTLY)
    return replace(strided(machine, given, given.shape), dtype=dtype)


def _transposed(machine: Machine, call: Call[Value]) -> Value:
    if source := _source(call):
        return transposed(machine, source)
    given = [*call.arguments, *call.keywords.values()]
    if not (call.arguments and isinstance(array := given[0], Array) and array.rank):
        return untyped(machine, call)
    machine.note(RAISES | COSTLY)
    return _permuted(machine, array, items_of(given[1]) or given[1:])


def _permuted(machine: Machine, array: Array, axes: Sequence[Value]) -> Array:
    known = [k for axis in axes if (k := axis_given(axis, len(array.shape))) is not None]
    is_known = sorted(known) == list(range(len(array.shape)))
    shape = tuple(array.shape[k] for k in known) if is_known else _any_lengths(machine, array)
    return replace(strided(machine, array, shape), column_major=UNKNOWN_ORDER)


def _any_lengths(machine: Machine, array: Array) -> Shape:
    return tuple(machine.some_extent() for _ in array.shape)


def _view(typing: Callable[[Machine, Call[Value], Array], Value | None]) -> Result:
    """Of a first argument that is an array with known axes."""

    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        source = call.get(call.function.parameters.names[0])
        return typing(machine, call, source) if isinstance(source, Array) and source.rank else None

    return result


@_view
def _flipped(machine: Machine, call: Call[Value], array: Array) -> Value:
    return strided(machine, array, array.shape)


@_view
def _turned(machine: Machine, call: Call[Value], array: Array) -> Value:
    return _permuted(machine, array, ())


@_view
def _swapped(machine: Machine, call: Call[Value], array: Array) -> Value:
    shape = list(array.shape)
    a, b = (axis_given(call[name], len(shape)) for name in ("axis1", "axis2"))
    if a is None or b is None:
        return _permuted(machine, array, ())
    shape[a], shape[b] = shape[b], shape[a]
    return replace(strided(machine, array, tuple(shape)), column_major=UNKNOWN_ORDER)


@_view
def _in_fortran_order(machine: Machine, call: Call[Value], array: Array) -> Value:
    return replace(strided(machine, array, array.shape), column_major=UNKNOWN_ORDER)


@_view
def _with_new_axis(machine: Machine, call: Call[Value], array: Array) -> Value | None:
    if (axis := axis_given(call["axis"], len(array.shape) + 1)) is None:
        return None
    return strided(machine, array, (*array.shape[:axis], ONE, *array.shape[axis:]))


def _padded(shape: Callable[[Shape], Shape]) -> Result:
    def typing(machine: Machine, call: Call[Value], array: Array) -> Value | None:
        return strided(machine, array, shape(array.shape)) if call.sole_argument else None

    return _view(typing)


@_view
def _stretched(machine: Machine, call: Call[Value], array: Array) -> Value | None:
    lengths = [call["shape"]] if isinstance(call["shape"], Scalar) else items_of(call["shape"])
    if not lengths:
        return None
    return strided(machine, array, tuple(length_given(machine, n) for n in lengths))


@_view
def _reinterpreted(machine: Machine, call: Call[Value], array: Array) -> Value | None:
    dtype = dtype_named(call["dtype"], dtypes.ANY)
    if not (dtype and dtype.only):
        return None
    return replace(strided(machine, array, _any_lengths(machine, array)), dtype=dtype)


@_view
def _trimmed(machine: Machine, call: Call[Value], array: Array) -> Value:
    return strided(machine, array, _any_lengths(machine, array))


def _item(machine: Machine, call: Call[Value]) -> Value:
    unknown = untyped(machine, call)
    array = call.sole_argument
    if isinstance(array, Array) and array.dtype.within(("float64", "int64", "bool")):
        return machine.state.scalar(array.dtype)  # a bare number of the same width
    return unknown


def _reshaped(machine: Machine, call: Call[Value]) -> Value:
    if not call.arguments[1:] or call.keywords:
        return untyped(machine, call)
    source, *given = call.arguments
    sizes = items_of(given[0]) or given
    may_be_tuple = sizes is given and not given[1:] and not isinstance(given[0], Scalar)
    if may_be_tuple or not (isinstance(source, Array) and source.rank):
        return untyped(machine, call)
    lengths = [integer_of(machine.must_be_scalar(size, dtypes.INTEGERS)) for size in sizes]
    machine.note(RAISES | COSTLY)
    for n in lengths:
        if n and lengths.count(n) > 1:  # only one length may be negative
            machine.state = machine.state.assuming(n)
    shape = tuple(
        n if n and machine.state.is_nonnegative(n) else machine.some_extent() for n in lengths
    )
    if sorted(constant_of(n) or 0 for n in lengths) == [-1, *[1] * (len(lengths) - 1)]:
        shape = tuple(n if n == ONE else size_of(machine, source) for n in shape)
    return replace(_somewhere_in(machine, source, shape), column_major=source.column_major)


ROWS = (
    Function("numpy.ravel method.ravel", "a, **", _raveled, "m", layout=Layout.ASKS),
    Function("numpy.ascontiguousarray", "a, **", _contiguous, "m", layout=Layout.ASKS),
    pure("numpy.asfortranarray", "a", _in_fortran_order, "m", layout=Layout.ASKS),
    Function("numpy.asarray", "a, dtype=, **", _as_array, "m"),
    pure("numpy.asarray_chkfinite", "a, dtype=", _as_array, "m"),
    Function("numpy.transpose method.transpose", "a, *, **", _transposed, "m"),
    pure("numpy.permute_dims", "a, axes=", _transposed, "m, (1, 0)"),
    Function("numpy.reshape method.reshape", "a, *, **", _reshaped, "m, -1", sizes=Sizes.ALL),
    Function(
        "method.flatten",
        "a, **",
        new_array(lambda machine, a: (size_of(machine, a),)),
        "m",
        effects=COSTLY,
        use=Use.BORROWS,
    ),
    Function("method.item", "a, **", _item, "v[:1]"),
    pure("numpy.flip numpy.fliplr numpy.flipud", "m", _flipped, "m"),
    pure("numpy.rot90", "m, k=", _turned, "m"),
    pure("numpy.moveaxis", "a, source, destination", _turned, "m, 0, 1"),
    pure("numpy.swapaxes", "a, axis1, axis2", _swapped, "m, 0, 1"),
    pure("numpy.expand_dims", "a, axis", _with_new_axis, "m, 1"),
    pure("numpy.atleast_1d", "a, /, *", _padded(lambda shape: shape), "v"),
    pure("numpy.atleast_2d", "a, /, *", _padded(lambda s: s if s[1:] else (ONE, *s)), "v"),
    pure("numpy.atleast_3d", "a, /, *", _padded(with_three_axes), "v"),
    pure("numpy.broadcast_to", "array, shape", _stretched, "v, (2, len(v))"),
    pure("method.view", "a, dtype", _reinterpreted, "v, np.int32"),
    pure("numpy.trim_zeros", "filt, trim=", _trimmed, "v"),
    pure("numpy.broadcast_arrays", "/, *", untyped, "v, v"),
    pure("numpy.split numpy.array_split", "ary, indices_or_sections, axis=", untyped, "v, 3"),
    pure(
        "numpy.hsplit numpy.vsplit numpy.dsplit",
        "ary, indices_or_sections",
        untyped,
        "np.ones((2, 2, 2)), 2",
    ),
    pure("numpy.frombuffer", "buffer, dtype=, count=, offset=", untyped, "v"),
    pure("method.tobytes", "a", untyped, "v"),
    pure("numpy.lib.stride_tricks.as_strided", "x, shape=, strides=", untyped, "v, (2,), (8,)"),
    pure("numpy.lib.stride_tricks.sliding_window_view", "x, window_shape, axis=", untyped, "v, 2"),
)
