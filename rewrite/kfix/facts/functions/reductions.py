"""Reductions, scans and products."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import (
    Array,
    Scalar,
    Value,
)
from kfix.facts.functions.arithmetic import broadcast, product
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    DOT,
    Finish,
    Fold,
    Item,
    Product,
    Reduce,
    Scan,
    Spread,
)
from kfix.facts.functions.results import (
    apart,
    axis_given,
    doubled,
    new_array,
    number_from,
    promoted,
    size_of,
    untyped,
)
from kfix.facts.functions.row import (
    Contraction,
    Function,
    Layout,
    Result,
    Use,
)


def _reduced(
    dtype_of: Callable[[DType], DType],
    *,
    takes_empty: bool = False,
    from_numpy: bool = False,
    takes_axis: bool = False,
) -> Result:
    def result(machine: Machine, call: Call[Value]) -> Value:
        source, axis = call.get("a"), call.get("axis")
        if source is None or call.keywords.keys() - {"a", "axis"}:
            return untyped(machine, call)
        if not isinstance(source, Array) or not (takes_empty or _has_elements(machine, source)):
            machine.note(RAISES)
        dtype = dtype_of(source.dtype if isinstance(source, Array) else dtypes.ANY)
        if axis is None and (isinstance(source, Array) or not call.is_method):
            return machine.state.scalar(dtype, from_numpy)
        if takes_axis and isinstance(source, Array) and (rank := source.rank or 0) > 1:
            if (position := axis_given(axis, rank)) is not None:
                shape = source.shape[:position] + source.shape[position + 1 :]
                return machine.allocate(dtype, shape, like=[source])
        machine.note(RAISES)
        return machine.state.unknown(source)

    return result


def _has_elements(machine: Machine, array: Array) -> bool:
    return not array.tail and all(map(machine.state.is_positive, array.shape))


def mean_dtype(dtype: DType) -> DType:
    """Older versions of Numba widen the mean of single precision."""
    wide = doubled(dtype)
    narrow = dtype.options & {"float32", "complex64"}
    return DType(wide.options | narrow) if narrow else wide


def _spread_dtype(dtype: DType) -> DType:
    """That of a number, and not of an array, may be float32."""
    return DType(dtypes.FLOATS) if dtype.options == dtypes.ALL else dtypes.FLOAT64


def _scanned(machine: Machine, call: Call[Value]) -> Value | None:
    source, axis = call.get("a"), call.get("axis")
    if isinstance(source, Array) and source.rank and call.keywords.keys() <= {"axis"}:
        if axis_given(axis, source.rank) is not None:
            return machine.allocate(_SUM(source.dtype), source.shape, like=[source])
    return _FLAT_SCAN(machine, call)


def _of_factors(typing: Callable[[Machine, Array, Array, DType], Value | None]) -> Result:
    def result(machine: Machine, call: Call[Value]) -> Value:
        a, b = map(call.__getitem__, call.function.parameters.names[:2])
        if not (isinstance(a, Array) and isinstance(b, Array) and {a.rank, b.rank} <= {1, 2}):
            machine.note(RAISES)
            return machine.state.unknown(b if isinstance(a, Array) and a.rank else a)
        dtype = a.dtype if a.dtype.is_same(b.dtype) else DType(a.dtype.options | b.dtype.options)
        return typing(machine, a, b, dtype) or untyped(machine, call)

    return result


def _dot(machine: Machine, a: Array, b: Array, dtype: DType) -> Value:
    if not machine.are_equal(a.shape[-1], b.shape[0]):
        machine.note(RAISES)
    shape = a.shape[:-1] + b.shape[1:]
    return machine.allocate(dtype, shape) if shape else machine.state.scalar(dtype, from_numpy=True)


def _dot_into(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array(rank=1 | 2) as a, Array(rank=1 | 2) as b, Array(rank=1 | 2) as out]:
            shape = a.shape[:-1] + b.shape[1:]
            pairs = [(a.shape[-1], b.shape[0]), *zip(shape, out.shape, strict=False)]
            if not all(machine.state.are_equal(*pair) for pair in pairs):
                machine.note(RAISES)
            machine.read(a, b)
            machine.write(out)
            return out
    return machine.anything()


def summed_by_threads(dot: Scalar) -> Scalar:
    """`parallel=True` has its own inner product, whose sum starts as an integer and so is wide."""
    wide = {"float32": "float64", "complex64": "complex128"}
    wider = {wide[dtype] for dtype in dot.dtype.options & wide.keys()}
    return Scalar(DType(dot.dtype.options | wider), from_numpy=True) if wider else dot


def _outer(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    if not _are_comparable(a, b):
        return None
    shape = size_of(machine, a), size_of(machine, b)
    return machine.allocate(dtypes.lifted(dtypes.ufunc_result, "*", a.dtype, b.dtype), shape)


def _cross(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    three = fixed(3)
    fits = [machine.are_equal(array.shape[-1], three) for array in (a, b)]
    if not (all(fits) and _are_comparable(a, b)):
        return None
    return machine.allocate(
        promoted(a.dtype, b.dtype), (*broadcast(machine, (a, b))[0][:-1], three)
    )


def _are_comparable(a: Array, b: Array) -> bool:
    """Or else rules would work around a call that they can write out once they know the dtypes."""
    return a.dtype.is_same(b.dtype) or bool(a.dtype.only and b.dtype.only)


def _kronecker(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    if a.rank != b.rank or not a.dtype.is_same(b.dtype):
        return None
    shape = tuple(product(machine, m, n) for m, n in zip(a.shape, b.shape, strict=True))
    return machine.allocate(dtype, shape)


def _conjugate_dot(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    return machine.state.scalar(dtype, from_numpy=True)


def _correlated(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    if "bool" in dtype.options:  # whose conjugate is an int8
        return None
    return machine.allocate(promoted(a.dtype, b.dtype), (machine.some_extent(),))


def _norm(machine: Machine, call: Call[Value]) -> Value:
    source = call["x"]
    if not (isinstance(source, Array) and source.rank == 1 and call.sole_argument):
        machine.note(RAISES)
    wide = isinstance(source, Array) and source.dtype.within(("float64", "complex128"))
    return Scalar(dtypes.FLOAT64 if wide else DType(dtypes.FLOATS), from_numpy=True)


def _convolved(machine: Machine, call: Call[Value]) -> Value:
    match call["a"], call["v"]:
        case Array(rank=1) as a, Array(rank=1) as b if a.dtype.only == b.dtype.only == "float64":
            machine.note(RAISES)
            full = machine.state.larger(ZERO, a.shape[0] + b.shape[0] - 1)
            return machine.allocate(a.dtype, (machine.some_extent() if call.get("mode") else full,))
    return untyped(machine, call)


def _trace(machine: Machine, call: Call[Value]) -> Value:
    unknown = untyped(machine, call)
    matrix = call["a"]
    if isinstance(matrix, Array) and matrix.dtype.within(dtypes.SIGNED | dtypes.INEXACT):
        return number_from(machine, matrix, promoted(matrix.dtype, dtypes.INT64))
    return unknown


_SUM = partial(dtypes.lifted, dtypes.sum_result, None)
_FLAT_SCAN = new_array(lambda machine, a: (size_of(machine, a),), dtypes.sum_result)
_TOTAL = _reduced(_SUM, takes_empty=True, from_numpy=True, takes_axis=True)
_EXTREME = _reduced(lambda dtype: dtype, from_numpy=True)
_POSITION = _reduced(lambda _: dtypes.INT64, takes_axis=True)
_TRUTH = _reduced(lambda _: dtypes.BOOL, takes_empty=True)
_MIN = Reduce("min", Fold.MINIMUM, accumulator="smallest")
_MAX = Reduce("max", Fold.MAXIMUM, accumulator="largest")
_reduction = partial(
    Function,
    signature="a, axis=",
    example="v",
    reads="a",
    effects=COSTLY,
    use=Use.ELEMENTS,
    layout=Layout.BLIND,
)
_extreme = partial(_reduction, result=_EXTREME, contraction=Contraction.NO_PRODUCT)
# Omission: these are `min` and `max` in all other columns too.
_alias = partial(_reduction, result=_EXTREME, use=Use.ELEMENTS_IF_ALONE, layout=Layout.MAY_MATTER)
DOT_INTO = "numpy.dot.into"  # `np.dot(a, b, out)` as a statement
_product = partial(Function, signature="a, b, /", example="v, v", effects=COSTLY, use=Use.ELEMENTS)
_scan = partial(
    Function,
    signature="a, **",
    result=_FLAT_SCAN,
    example="m",
    effects=COSTLY,
    use=Use.ELEMENTS_IF_ALONE,
)

ROWS = (
    _reduction(
        "numpy.sum method.sum",
        signature="a, axis=, **",
        result=_TOTAL,
        example="m, 0",
        form=Reduce("sum", Fold.ADD),
    ),
    _reduction(
        "numpy.prod method.prod",
        result=_reduced(_SUM, takes_empty=True, from_numpy=True),
        form=Reduce("prod", Fold.MULTIPLY, accumulator="product"),
    ),
    _reduction(
        "numpy.mean method.mean",
        result=_reduced(mean_dtype),
        form=Reduce("mean", Fold.ADD, finish=Finish.MEAN),
    ),
    _reduction("numpy.var method.var", result=_reduced(_spread_dtype), form=Spread.VARIANCE),
    _reduction("numpy.std method.std", result=_reduced(_spread_dtype), form=Spread.DEVIATION),
    _extreme("numpy.min method.min", form=_MIN),
    _extreme("numpy.max method.max", form=_MAX),
    _alias("numpy.amin", form=replace(_MIN, is_alias=True)),
    _alias("numpy.amax", form=replace(_MAX, is_alias=True)),
    _reduction(
        "numpy.argmin method.argmin",
        result=_POSITION,
        form=Reduce("argmin", Fold.MINIMUM, finish=Finish.POSITION, accumulator="lowest"),
    ),
    _reduction(
        "numpy.argmax method.argmax",
        result=_POSITION,
        form=Reduce("argmax", Fold.MAXIMUM, finish=Finish.POSITION, accumulator="highest"),
    ),
    apart("numpy.nanargmin numpy.nanargmax", "a, axis=", _POSITION, "v"),
    _reduction(
        "numpy.any method.any",
        result=_TRUTH,
        form=Reduce("any", Fold.OR, Item.IS_NONZERO, accumulator="found"),
    ),
    _reduction(
        "numpy.all method.all",
        result=_TRUTH,
        form=Reduce("all", Fold.AND, Item.IS_NONZERO, accumulator="holds"),
    ),
    _reduction(
        "numpy.count_nonzero",
        result=_reduced(lambda _: dtypes.INT64, takes_empty=True, takes_axis=True),
        form=Reduce("count_nonzero", Fold.ADD, Item.IS_NONZERO, accumulator="count"),
    ),
    _product("numpy.dot method.dot", result=_of_factors(_dot), example="m, v", form=DOT),
    _product(
        DOT_INTO,
        signature="a, b, out, /",
        result=_dot_into,
        example="m, v, out",
        reads="",
        use=Use.BORROWS,
    ),
    _product("numpy.outer", result=_of_factors(_outer), form=Product.OUTER),
    _product("numpy.cross", result=_of_factors(_cross), form=Product.CROSS),
    Function(
        "numpy.linalg.norm",
        "x, ord=",
        _norm,
        "v",
        effects=COSTLY,
        form=Reduce("linalg.norm", Fold.ADD, Item.SQUARE, Finish.ROOT, by_blas=True),
        use=Use.ELEMENTS_IF_ALONE,
    ),
    apart("numpy.kron", "a, b", _of_factors(_kronecker), "m, m"),
    apart("numpy.vdot", "a, b, /", _of_factors(_conjugate_dot), "v, v"),
    Function("numpy.trace", "a, offset=", _trace, "m", use=Use.ELEMENTS),
    _scan(
        "numpy.cumsum method.cumsum",
        signature="a, axis=, **",
        result=_scanned,
        form=Scan("cumsum", Fold.ADD),
    ),
    _scan("numpy.cumprod method.cumprod", form=Scan("cumprod", Fold.MULTIPLY)),
    apart("numpy.nancumsum numpy.nancumprod", "a", _FLAT_SCAN, "m"),
    Function(
        "numpy.convolve",
        "a, v, mode=",
        _convolved,
        "v, v",
        reads="a v",
        effects=COSTLY,
        form=Product.SLIDING,
    ),
    apart(
        "numpy.correlate",
        "a, v, mode=",
        _of_factors(_correlated),
        "v, v",
        reads="a v",
        form=Product.LAGGED,
    ),
)
