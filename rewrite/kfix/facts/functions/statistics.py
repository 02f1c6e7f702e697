"""Summaries of an array that have no element form."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, Scalar, Value
from kfix.facts.functions.binding import Call
from kfix.facts.functions.reductions import mean_dtype
from kfix.facts.functions.results import apart, count_of, doubled, number_from, when_known
from kfix.facts.functions.row import Result


def _summary(dtype_of: Callable[[DType], DType]) -> Result:
    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        if not isinstance(source := call["a"], Array):
            return None
        return number_from(machine, source, dtype_of(source.dtype))

    return result


def _total(dtype: str) -> str:
    """Older versions of Numba sum unsigned integers as signed ones here."""
    return dtypes.UNSURE if dtype in dtypes.UNSIGNED else dtypes.sum_result(dtype)


def _range(dtype: DType) -> DType:
    if dtype.within(dtypes.SIGNED):
        return dtypes.INT64
    return doubled(dtype) if dtype.within(dtypes.INEXACT) else dtypes.ANY


@when_known
def _spread(machine: Machine, call: Call[Value]) -> Value | None:
    if call.keywords.keys() <= {"ddof"} and isinstance(source := call.get("a"), Array):
        return number_from(machine, source, dtypes.FLOAT64)
    return None


@when_known
def _average(machine: Machine, call: Call[Value]) -> Value | None:
    match call["a"], call.get("axis"), call.get("weights"):
        case Array() as source, None, None:
            return number_from(machine, source, mean_dtype(source.dtype))
        case Array() as source, None, Array() as weights:
            if all(array.dtype.within(("float64", "int64")) for array in (source, weights)):
                return number_from(machine, source, dtypes.FLOAT64)
    return None


@when_known
def _quantiles(machine: Machine, call: Call[Value]) -> Value | None:
    if isinstance(shares := call["q"], Scalar):
        return Scalar(dtypes.FLOAT64)
    count = count_of(machine, shares)
    return machine.allocate(dtypes.FLOAT64, (count,)) if count else None


@when_known
def _integral(machine: Machine, call: Call[Value]) -> Value | None:
    match call["y"], call.get("x") or call.get("dx") or Scalar(dtypes.FLOAT64):
        case Array(rank=1) as heights, (Array(rank=1) | Scalar()) as steps:
            return number_from(machine, heights, doubled(heights.dtype, steps.dtype))
    return None


@when_known
def _covariances(machine: Machine, call: Call[Value]) -> Value | None:
    given = [value for value in (*call.arguments[:1], call.get("y")) if value]
    arrays = [value for value in given if isinstance(value, Array) and value.rank]
    if not call.arguments or len(arrays) < len(given):
        return None
    dtype = doubled(*(array.dtype for array in arrays))
    if arrays[0].rank == len(arrays) == 1:
        return None  # one variance, whose type depends on the function
    rows = [array.shape[0] if array.rank == 2 else fixed(1) for array in arrays]
    side = machine.some_extent() if call.get("rowvar") else sum(rows[1:], rows[0])
    return machine.allocate(dtype, (side, side))


_of_one = partial(apart, signature="a", example="v")

ROWS = (
    _of_one("numpy.nansum numpy.nanprod", result=_summary(partial(dtypes.lifted, _total, None))),
    _of_one("numpy.nanmin numpy.nanmax", result=_summary(lambda dtype: dtype)),
    _of_one("numpy.median numpy.nanmedian numpy.nanmean", result=_summary(doubled)),
    _of_one("numpy.ptp method.ptp", result=_summary(_range)),
    _of_one("numpy.nanvar numpy.nanstd", signature="a, **", result=_spread),
    _of_one("numpy.average", signature="a, axis=, weights=", result=_average),
    apart(
        "numpy.percentile numpy.nanpercentile numpy.quantile numpy.nanquantile",
        "a, q",
        _quantiles,
        "v, x",
    ),
    apart("numpy.trapezoid numpy.trapz", "y, x=, dx=", _integral, "v"),
    apart("numpy.cov", "m, y=, rowvar=, bias=, ddof=", _covariances, "m"),
    apart("numpy.corrcoef", "x, y=, rowvar=", _covariances, "m"),
)
