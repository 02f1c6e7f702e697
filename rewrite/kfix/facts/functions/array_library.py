"""What NumPy's functions and methods that make or reduce arrays give."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import cast

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, constant_of, fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import ANY_MEMORY, COSTLY, RAISES
from kfix.facts.domain.type_names import PYTHON_TYPES, TYPE_PATHS
from kfix.facts.domain.values import (
    UNKNOWN_ORDER,
    Array,
    Items,
    Library,
    Scalar,
    ShapeOf,
    Tail,
    TypeOf,
    Unknown,
    Value,
    has_axes,
    integer_of,
)
from kfix.facts.functions.arithmetic import broadcast
from kfix.facts.functions.library import Handler, Invocation, common_dtype

REDUCTIONS = (
    *("sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "std", "var"),
    "count_nonzero",
)
_DEFINED_WHEN_EMPTY = ("sum", "prod", "any", "all", "count_nonzero")
# Functions that write nothing, with how many arguments they take before an output.
_READ_ONLY = {
    **dict.fromkeys(("argsort", "sort", "cumsum", "cumprod", "nonzero", "unique", "median"), 1),
    **dict.fromkeys(("ravel", "flatten", "transpose", "asarray", "ascontiguousarray", "trace"), 1),
    **dict.fromkeys(("real", "imag", "hstack", "vstack", "diag", "item"), 1),
    **dict.fromkeys(("outer", "concatenate", "append", "searchsorted"), 2),
    **dict.fromkeys(("where", "arange", "linspace", "interp"), 3),
    "reshape": 9,
}
METHODS = frozenset({*REDUCTIONS, "copy", "astype", "dot", "clip", *_READ_ONLY} - {"sort"})


def dtype_named(value: Value | None, default: DType) -> DType | None:
    """None if it may not be a number's dtype."""
    if isinstance(value, Library):
        name = TYPE_PATHS.get(value.path) or PYTHON_TYPES.get(value.path)
        return dtypes.exactly(name) if name else None
    return default if value is None else value.dtype if isinstance(value, TypeOf) else None


def _shape(machine: Machine, value: Value) -> tuple[tuple[Affine, ...], Tail | None]:
    if isinstance(value, ShapeOf):
        return value.array.shape, value.array.tail
    value = machine.must_hold(value, dtypes.INTEGERS)
    if isinstance(value, Unknown):
        machine.note(RAISES)
        return (), Tail(machine.state.symbols.fresh(), 0, value)
    shape = []
    for item in value.values if isinstance(value, Items) else [value]:
        scalar = machine.must_be_scalar(item, dtypes.INTEGERS)
        extent = (isinstance(scalar, Scalar) and scalar.number) or machine.some_extent()
        if not machine.state.is_nonnegative(extent) or extent is not getattr(
            scalar, "number", None
        ):
            machine.note(RAISES)
            machine.expect(extent)
            machine.state = machine.state.assuming(extent)
        shape.append(extent)
    return tuple(shape), None


def _new(machine: Machine, call: Invocation) -> Value | None:
    filled = call.name.startswith("full")
    like = call.name.endswith("_like")
    given = call.bound("a" if like else "shape", *["fill_value"] * filled, "dtype")
    if not given or given[0] is None:
        return None
    default = dtypes.FLOAT64
    if like:
        model = machine.state.as_array(given[0]) if isinstance(given[0], Unknown) else given[0]
        if not isinstance(model, Array):
            return machine.state.unknown()
        shape, tail, default = model.shape, model.tail, model.dtype
    else:
        shape, tail = _shape(machine, given[0])
        if filled:
            default = given[1].dtype if isinstance(given[1], Scalar) else dtypes.ANY
    dtype = dtype_named(given[-1], default)
    return machine.allocate(dtype or dtypes.ANY, shape, tail, like=[given[0]] * like)


def nested_items(value: Value) -> tuple[tuple[int, ...], list[Value]] | None:
    """The shape of nested lists or tuples, and their items in order."""
    if not isinstance(value, Items):
        return (), [value]
    rows = [row for row in map(nested_items, value.values) if row]
    if not rows or len(rows) < len(value.values) or len({shape for shape, _ in rows}) > 1:
        return None
    return (len(rows), *rows[0][0]), [item for _, items in rows for item in items]


def _literal(machine: Machine, call: Invocation) -> Value | None:
    if not (given := call.bound("object", "dtype")) or given[0] is None:
        return None
    machine.read(given[0])
    shape, items = nested_items(given[0]) or ((), [])
    vague = next((item for item in items if not isinstance(item, Scalar)), None)
    if not shape or vague:
        machine.note(RAISES)
        tail = Tail(machine.state.symbols.fresh(), 0, vague)
        return machine.allocate(dtypes.ANY, tuple(map(fixed, shape)), tail)
    common = common_dtype([item.dtype for item in items if isinstance(item, Scalar)])
    return machine.allocate(dtype_named(given[1], common) or dtypes.ANY, tuple(map(fixed, shape)))


def _identity(machine: Machine, call: Invocation) -> Value | None:
    if len(call.arguments) != 1 or set(call.keywords) - {"dtype"}:
        return _read_only(machine, call, len(call.arguments))
    side, _ = _shape(machine, Items(call.arguments))
    dtype = dtype_named(call.keywords.get("dtype"), dtypes.FLOAT64)
    return machine.allocate(dtype or dtypes.ANY, side * 2)


def _copy(machine: Machine, call: Invocation) -> Value | None:
    if not (given := call.bound("a", *["dtype"] * (call.name == "astype"))) or given[0] is None:
        return None
    machine.read(given[0])
    if not isinstance(source := given[0], Array):
        return machine.state.unknown(source)
    dtype = dtype_named(given[1] if given[1:] else None, source.dtype)
    like = [source] * (call.path != "method.copy")
    return machine.allocate(dtype or dtypes.ANY, source.shape, source.tail, like)


def _reduction(machine: Machine, call: Invocation) -> Value | None:
    if not (given := call.bound("a", "axis")) or given[0] is None:
        return None
    source, axis = given[0], given[1]
    machine.read(source)
    machine.note(COSTLY)
    name = call.name.removeprefix("a") if call.name in ("amin", "amax") else call.name
    if not isinstance(source, Array) or not (
        name in _DEFINED_WHEN_EMPTY or _has_elements(machine, source)
    ):
        machine.note(RAISES)
    element = source.dtype if isinstance(source, Array) else dtypes.ANY
    dtype = dtypes.lifted(reduction_result, name, element)
    if axis is None and (isinstance(source, Array) or call.path.startswith("numpy.")):
        return machine.state.scalar(dtype, from_numpy=name in ("sum", "prod", "min", "max"))
    position = constant_of(integer_of(axis))
    if name == "sum" and isinstance(source, Array) and position is not None:
        if -(rank := source.rank or 0) <= position < rank and rank > 1:
            shape = source.shape[: position % rank] + source.shape[position % rank + 1 :]
            return machine.allocate(dtype, shape, like=[source])
    machine.note(RAISES)
    return machine.state.unknown(source)


def _has_elements(machine: Machine, array: Array) -> bool:
    return not array.tail and all(map(machine.state.is_positive, array.shape))


def reduction_result(name: str, dtype: str) -> str:
    if name in ("sum", "prod"):
        return dtypes.sum_result(dtype)
    if name in ("mean", "std", "var"):
        return "float64" if dtype in dtypes.WHOLE or dtype == "float64" else dtypes.UNSURE
    return dtype if name in ("min", "max") else "bool" if name in ("any", "all") else "int64"


def _product(machine: Machine, call: Invocation) -> Value | None:
    if call.keywords or len(call.arguments) != 2:
        return None
    machine.read(*call.arguments)
    machine.note(COSTLY)
    a, b = call.arguments
    if not (isinstance(a, Array) and isinstance(b, Array) and {a.rank, b.rank} <= {1, 2}):
        machine.note(RAISES)
        return machine.state.unknown(b if isinstance(a, Array) and a.rank else a)
    dtype = a.dtype if a.dtype.is_same(b.dtype) else DType(a.dtype.options | b.dtype.options)
    if call.name == "cross":
        three = fixed(3)
        fits = [machine.are_equal(array.shape[-1], three) for array in (a, b)]
        if all(fits) and a.rank == b.rank == 1 and a.dtype.is_same(b.dtype):
            return machine.allocate(dtype, (three,))
    elif call.name == "outer":
        if a.rank == b.rank == 1 and a.dtype.is_same(b.dtype):
            return machine.allocate(dtype, a.shape + b.shape)
    else:
        if not machine.are_equal(a.shape[-1], b.shape[0]):
            machine.note(RAISES)
        shape = a.shape[:-1] + b.shape[1:]
        return (
            machine.allocate(dtype, shape)
            if shape
            else machine.state.scalar(dtype, from_numpy=True)
        )
    machine.note(RAISES)
    return machine.state.unknown()


def _where(machine: Machine, call: Invocation) -> Value | None:
    known = [value for value in call.arguments if isinstance(value, (Scalar, Array))]
    if len(known) != 3 or len(call.arguments) != 3 or call.keywords or not has_axes(known[0]):
        return _read_only(machine, call)
    machine.read(*known)
    a, b = known[1].dtype, known[2].dtype
    widened = "float64" in (a.only, b.only) and a.within(dtypes.REAL) and b.within(dtypes.REAL)
    dtype = dtypes.FLOAT64 if widened else a if a.is_same(b) else dtypes.ANY
    arrays = [value for value in known if isinstance(value, Array)]
    return machine.allocate(dtype, *broadcast(machine, arrays), like=arrays)


def _append(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Array() as array, Scalar() | Array() as item] if not call.keywords:
            if array.dtype.is_same(item.dtype) or (
                array.dtype.only == "float64" and item.dtype.within(dtypes.REAL)
            ):
                machine.read(array, item)
                return machine.allocate(array.dtype, (machine.some_extent(),))
    return _read_only(machine, call)


def _norm(machine: Machine, call: Invocation) -> Value | None:
    if call.keywords or not call.arguments:
        return None
    machine.read(*call.arguments)
    source = call.arguments[0]
    is_plain = isinstance(source, Array) and source.rank == 1 and len(call.arguments) == 1
    machine.note(COSTLY if is_plain else RAISES | COSTLY)
    wide = isinstance(source, Array) and source.dtype.within(("float64", "complex128"))
    return Scalar(dtypes.FLOAT64 if wide else DType(dtypes.FLOATS), from_numpy=True)


def _trace(machine: Machine, call: Invocation) -> Value | None:
    unknown = _read_only(machine, call)
    is_wide = unknown and getattr(call.arguments[0], "dtype", dtypes.ANY).only == "float64"
    return Scalar(dtypes.FLOAT64, from_numpy=True) if is_wide else unknown


def _on_device(machine: Machine, call: Invocation) -> Value | None:
    if not (given := call.bound("shape", "dtype")) or given[0] is None:
        return None
    shape, tail = _shape(machine, given[0])
    if call.path.endswith("shared.array"):  # a length of 0 asks for dynamic shared memory
        if not tail and all(map(machine.state.is_positive, shape)):
            # One block for each call in the source, whichever way that is reached.
            memory = machine.state.new_memory(cast(tuple[Hashable, ...], machine.site)[-1])
            return Array(dtype_named(given[1], dtypes.ANY) or dtypes.ANY, shape, memory)
        shape = tuple(n if machine.state.is_positive(n) else machine.some_extent() for n in shape)
        return Array(dtypes.ANY, shape, ANY_MEMORY, tail)
    return machine.allocate(dtype_named(given[1], dtypes.ANY) or dtypes.ANY, shape, tail)


def _read_only(machine: Machine, call: Invocation, most: int | None = None) -> Value | None:
    if "out" in call.keywords or len(call.arguments) > (most or _READ_ONLY.get(call.name, 0)):
        return None
    machine.read(*call.arguments, *call.keywords.values())
    machine.note(RAISES | COSTLY)
    return machine.state.unknown()


def transposed(machine: Machine, array: Array) -> Value:
    if array.tail:
        return machine.state.unknown(array)
    memory = replace(array.memory, frame=machine.state.symbols.fresh(), window=())
    return Array(array.dtype, array.shape[::-1], memory, None, UNKNOWN_ORDER)


_FILLS = ("zeros", "ones", "empty", "full")
ARRAY_HANDLERS: dict[str, Handler] = {
    **{f"{owner}.{name}": _read_only for name in _READ_ONLY for owner in ("numpy", "method")},
    **{f"numpy.{name}{like}": _new for name in _FILLS for like in ("", "_like")},
    **{f"{owner}.{name}": _reduction for name in REDUCTIONS for owner in ("numpy", "method")},
    **dict.fromkeys(("numpy.amin", "numpy.amax"), _reduction),
    **dict.fromkeys(("numpy.eye", "numpy.identity"), _identity),
    **dict.fromkeys(("numpy.copy", "method.copy", "method.astype"), _copy),
    **dict.fromkeys(("numpy.dot", "method.dot", "numpy.cross", "numpy.outer"), _product),
    "numpy.where": _where,
    "numpy.append": _append,
    **dict.fromkeys(("numba.cuda.local.array", "numba.cuda.shared.array"), _on_device),
    "numpy.array": _literal,
    "numpy.trace": _trace,
    "numpy.linalg.norm": _norm,
}
