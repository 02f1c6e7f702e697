"""Reductions, scans and products."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, constant_of, fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import (
    Array,
    Scalar,
    Value,
    integer_of,
)
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    DOT,
    Finish,
    Fold,
    Item,
    Product,
    Reduce,
    Scan,
)
from kfix.facts.functions.results import (
    new_array,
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
    dtype_of: Callable[[str], str], *, takes_empty: bool = False, from_numpy: bool = False
) -> Result:
    def result(machine: Machine, call: Call[Value]) -> Value:
        source, axis, form = call["a"], call.get("axis"), call.function.form
        if not isinstance(source, Array) or not (takes_empty or _has_elements(machine, source)):
            machine.note(RAISES)
        element = source.dtype if isinstance(source, Array) else dtypes.ANY
        dtype = dtypes.lifted(dtype_of, None, element)
        if axis is None and (isinstance(source, Array) or not call.is_method):
            return machine.state.scalar(dtype, from_numpy)
        position = constant_of(integer_of(axis))
        is_sum = isinstance(form, Reduce) and form.is_plain_sum
        if is_sum and isinstance(source, Array) and position is not None:
            if -(rank := source.rank or 0) <= position < rank and rank > 1:
                shape = source.shape[: position % rank] + source.shape[position % rank + 1 :]
                return machine.allocate(dtype, shape, like=[source])
        machine.note(RAISES)
        return machine.state.unknown(source)

    return result


def _has_elements(machine: Machine, array: Array) -> bool:
    return not array.tail and all(map(machine.state.is_positive, array.shape))


def _mean_dtype(dtype: str) -> str:
    return "float64" if dtype in dtypes.WHOLE or dtype == "float64" else dtypes.UNSURE


def _of_factors(typing: Callable[[Machine, Array, Array, DType], Value | None]) -> Result:
    def result(machine: Machine, call: Call[Value]) -> Value:
        a, b = call.arguments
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


def summed_by_threads(dot: Scalar) -> Scalar:
    """`parallel=True` has its own inner product, whose sum starts as an integer and so is wide."""
    wide = {"float32": "float64", "complex64": "complex128"}
    wider = {wide[dtype] for dtype in dot.dtype.options & wide.keys()}
    return Scalar(DType(dot.dtype.options | wider), from_numpy=True) if wider else dot


def _outer(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    return machine.allocate(dtype, a.shape + b.shape) if _are_like_vectors(a, b) else None


def _cross(machine: Machine, a: Array, b: Array, dtype: DType) -> Value | None:
    three = fixed(3)
    fits = [machine.are_equal(array.shape[-1], three) for array in (a, b)]
    return machine.allocate(dtype, (three,)) if all(fits) and _are_like_vectors(a, b) else None


def _are_like_vectors(a: Array, b: Array) -> bool:
    return a.rank == b.rank == 1 and a.dtype.is_same(b.dtype)


def _norm(machine: Machine, call: Call[Value]) -> Value:
    source = call["x"]
    if not (isinstance(source, Array) and source.rank == 1 and len(call.arguments) == 1):
        machine.note(RAISES)
    wide = isinstance(source, Array) and source.dtype.within(("float64", "complex128"))
    return Scalar(dtypes.FLOAT64 if wide else DType(dtypes.FLOATS), from_numpy=True)


def _convolved(machine: Machine, call: Call[Value]) -> Value:
    match call.arguments:
        case [Array(rank=1) as a, Array(rank=1) as b] if a.dtype.only == b.dtype.only == "float64":
            machine.note(RAISES)
            full = machine.state.larger(ZERO, a.shape[0] + b.shape[0] - 1)
            return machine.allocate(a.dtype, (machine.some_extent() if call.keywords else full,))
    return untyped(machine, call)


def _trace(machine: Machine, call: Call[Value]) -> Value:
    unknown = untyped(machine, call)
    is_wide = getattr(call.get("a"), "dtype", dtypes.ANY).only == "float64"
    return Scalar(dtypes.FLOAT64, from_numpy=True) if is_wide else unknown


_TOTAL = _reduced(dtypes.sum_result, takes_empty=True, from_numpy=True)
_EXTREME = _reduced(lambda dtype: dtype, from_numpy=True)
_POSITION = _reduced(lambda dtype: "int64")
_TRUTH = _reduced(lambda dtype: "bool", takes_empty=True)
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
_product = partial(Function, signature="a, b, /", example="v, v", effects=COSTLY, use=Use.ELEMENTS)
_scan = partial(
    Function,
    signature="a, **",
    result=new_array(lambda machine, a: (size_of(machine, a),), dtypes.sum_result),
    example="m",
    effects=COSTLY,
    use=Use.ELEMENTS_IF_ALONE,
)

ROWS = (
    _reduction("numpy.sum method.sum", result=_TOTAL, example="m, 0", form=Reduce("sum", Fold.ADD)),
    _reduction(
        "numpy.prod method.prod",
        result=_TOTAL,
        form=Reduce("prod", Fold.MULTIPLY, accumulator="product"),
    ),
    _reduction(
        "numpy.mean method.mean",
        result=_reduced(_mean_dtype),
        form=Reduce("mean", Fold.ADD, finish=Finish.MEAN),
    ),
    _reduction("numpy.std method.std numpy.var method.var", result=_reduced(_mean_dtype)),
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
        result=_reduced(lambda dtype: "int64", takes_empty=True),
        form=Reduce("count_nonzero", Fold.ADD, Item.IS_NONZERO, accumulator="count"),
    ),
    _product("numpy.dot method.dot", result=_of_factors(_dot), example="m, v", form=DOT),
    _product("numpy.outer", result=_of_factors(_outer), form=Product.OUTER),
    _product("numpy.cross", result=_of_factors(_cross), form=Product.CROSS),
    Function(
        "numpy.linalg.norm",
        "x, /, *",
        _norm,
        "v",
        effects=COSTLY,
        form=Reduce("linalg.norm", Fold.ADD, Item.SQUARE, Finish.ROOT, by_blas=True),
        use=Use.ELEMENTS_IF_ALONE,
    ),
    Function("numpy.trace", "a, **", _trace, "m", use=Use.ELEMENTS),
    # Omission: it keeps no reference.
    Function("numpy.median", "a, **", untyped, "v"),
    _scan("numpy.cumsum method.cumsum", form=Scan("cumsum", Fold.ADD)),
    _scan("numpy.cumprod method.cumprod", form=Scan("cumprod", Fold.MULTIPLY)),
    Function(
        "numpy.convolve", "a, v, **", _convolved, "v, v", effects=COSTLY, form=Product.SLIDING
    ),
)
