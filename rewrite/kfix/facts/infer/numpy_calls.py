"""The shapes and dtypes that NumPy's functions and methods give, called from plain Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from kfix.facts.domain import dtypes
from kfix.facts.infer.numpy_rules import WIDE, Computed, Kind, Shape, array, promoted

# How many arguments come before a positional dtype.
DTYPE_POSITIONS = {
    **dict.fromkeys(("array", "asarray", "ascontiguousarray", "astype", "identity"), 1),
    **dict.fromkeys(("zeros", "ones", "empty", "zeros_like", "ones_like", "empty_like"), 1),
    "full": 2,
}
_LOGARITHMIC = "sqrt exp exp2 expm1 log log2 log10 log1p sinh cosh tanh"
_ANGULAR = "sin cos tan arcsin arccos arctan radians degrees deg2rad rad2deg"
_FLOATING = frozenset({*_LOGARITHMIC.split(), *_ANGULAR.split()})
_FILLS = ("zeros", "ones", "empty")


def result_of(name: str, given: Sequence[Computed], dtype: str | None) -> Computed | None:
    """`given` are the positional arguments, a method's array first; `dtype` is the only other."""
    first, *rest = given
    are_numbers = all(not each.shape and each.dtype in ("int64", "float64") for each in given)
    match name, rest:
        case "array", []:
            return array(dtype or first.dtype, first.shape, first)
        case ("copy" | "astype", []) if first.kind is Kind.NUMPY:
            return array(dtype or first.dtype, first.shape, first)
        case "asarray" | "ascontiguousarray", []:
            return _view(first, first.shape, dtype)
        case "zeros_like" | "ones_like" | "empty_like", []:
            return array(dtype or first.dtype, first.shape, first)
        case ("eye" | "identity", []) if are_numbers:
            return array(dtype or "float64", (length_given(first),) * 2)
        case "arange", [] | [_] | [_, _] if are_numbers:
            count = None if rest else length_given(first)
            return array(dtype or promoted([each.dtype for each in given]), (count,))
        case "linspace" | "logspace" | "geomspace", [_] | [_, _] if are_numbers:
            return array(dtype or "float64", (length_given(rest[1]) if rest[1:] else 50,))
        case "hanning" | "hamming" | "blackman", [] if are_numbers:
            return array("float64", (None,))
        case "outer", [other] if len(first.shape) == len(other.shape) == 1:
            return array(promoted([first.dtype, other.dtype]), first.shape + other.shape)
    return None if rest or dtype else _of_one(name, first)


def filled(name: str, shape: Shape, rest: Sequence[Computed], dtype: str | None) -> Computed | None:
    if name in _FILLS and not rest:
        return array(dtype or "float64", shape)
    is_full = name == "full" and len(rest) == 1 and not rest[0].shape
    return array(dtype or rest[0].dtype, shape) if is_full else None


def reshaped(source: Computed, shape: Shape) -> Computed | None:
    if shape.count(None) == 1 and all(source.shape) and 0 not in shape:
        size, known = (prod(filter(None, lengths)) for lengths in (source.shape, shape))
        shape = tuple(n or size // known for n in shape)
    return _view(source, shape) if source.shape else None


def length_given(value: Computed) -> int | None:
    return value.constant if type(value.constant) is int and value.constant >= 0 else None


def _of_one(name: str, source: Computed) -> Computed | None:
    dtype, shape = source.dtype, source.shape
    if name in _FLOATING and (dtype in dtypes.INEXACT or dtype == "int64"):
        return _of_same_shape(source, dtype if dtype in dtypes.INEXACT else "float64")
    if name in ("abs", "absolute") and dtype in dtypes.REAL:
        return _of_same_shape(source, dtype)
    if not shape:
        return None
    size = prod(filter(None, shape)) if all(shape) else None
    total = dtypes.sum_result(dtype)
    match name:
        case "sum" | "prod":
            return Computed(Kind.NUMPY, total)
        case "min" | "max":
            return Computed(Kind.NUMPY, dtype)
        case "mean" | "std" if dtype in dtypes.REAL:
            return Computed(Kind.NUMPY, "float64" if dtype in dtypes.WHOLE else dtype)
        case "cumsum" | "cumprod":
            return array(total, (size,))
        case "flatten":
            return array(dtype, (size,))
        case "ravel":
            return _view(source, (size,))
        case "transpose":
            return _view(replace(source, may_be_column_major=True), shape[::-1])
        case "diag" if len(shape) == 1:
            return array(dtype, shape * 2)
        case "linalg.inv" if dtype in WIDE and len(shape) == 2:
            return array(max(dtype, "float64", key=WIDE.index), shape, source)
    return None


def _of_same_shape(source: Computed, dtype: str) -> Computed | None:
    return array(dtype, source.shape, source) if source.shape else Computed(Kind.NUMPY, dtype)


def _view(source: Computed, shape: Shape, dtype: str | None = None) -> Computed | None:
    view = array(dtype or source.dtype, shape, source)
    return view and replace(view, is_shared=source.is_shared)
