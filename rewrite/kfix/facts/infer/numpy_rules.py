"""The shapes and dtypes that Python and NumPy give, where NumPy 1 and 2 agree."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest

from kfix.facts.domain import dtypes

Shape = tuple[int | None, ...]  # None for a length that is not known
WIDE = ("bool", "int64", "float64", "complex128")  # Python's numbers, each within the next
_FITS_ANY_DTYPE = range(128)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


class Kind(Enum):
    PYTHON = auto()  # a bare number
    SEQUENCE = auto()  # a list or a tuple, with the shape and the dtype that `np.array` would give
    NUMPY = auto()  # an array, or without a shape a scalar


@dataclass(frozen=True)
class Computed:
    kind: Kind
    dtype: str
    shape: Shape = ()
    constant: complex | None = None
    may_be_column_major: bool = False  # or strided
    is_shared: bool = False  # it may be, or be a view of, an array that has a name


def number(value: object) -> Computed | None:
    if not isinstance(value, (int, float, complex)) or (type(value) is int and abs(value) >= 2**63):
        return None
    return Computed(Kind.PYTHON, WIDE[(bool, int, float, complex).index(type(value))], (), value)


def array(dtype: str | None, shape: Shape | None, *like: Computed) -> Computed | None:
    """A new one, which takes its memory order from those in `like`."""
    if not (dtype and shape):
        return None
    return Computed(Kind.NUMPY, dtype, shape, None, any(a.may_be_column_major for a in like))


def promoted(types: Sequence[str]) -> str | None:
    """Of arrays."""
    if len(set(types)) == 1:
        return types[0]
    if set(types) <= set(WIDE):
        return max(types, key=WIDE.index)
    if "complex128" in types or ("float64" in types and set(types) <= dtypes.REAL):
        return "complex128" if "complex128" in types else "float64"
    return None


def sequence(items: Sequence[Computed], length: int | None) -> Computed | None:
    is_regular = len({len(item.shape) for item in items}) == 1
    if not (is_regular and (dtype := promoted([item.dtype for item in items]))):
        return None
    axes = zip(*(item.shape for item in items), strict=True)
    inner = (next((n for n in lengths if n is not None), None) for lengths in axes)
    is_odd = any(item.may_be_column_major for item in items)
    return Computed(Kind.SEQUENCE, dtype, (length, *inner), None, is_odd)


def operation(op: ast.AST, a: Computed, b: Computed) -> Computed | None:
    if Kind.NUMPY not in (a.kind, b.kind):
        return _of_sequences(op, a, b) if a.shape or b.shape else _of_numbers(op, a, b)
    if isinstance(op, ast.MatMult) and {len(a.shape), len(b.shape)} <= {1, 2}:
        return array(promoted([a.dtype, b.dtype]), a.shape[:-1] + b.shape[1:], a, b)
    if any(one.kind is Kind.SEQUENCE and not other.shape for one, other in ((a, b), (b, a))):
        return None  # a NumPy integer may repeat a list
    if isinstance(op, ast.Pow) and a.dtype == "bool":
        return None  # its square is an int8
    dtype = "bool" if isinstance(op, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)) else None
    if isinstance(op, _ARITHMETIC) and (dtype := _result_dtype(a, b)):
        is_true_division = isinstance(op, ast.Div) and dtype in dtypes.WHOLE
        dtype = "float64" if is_true_division else None if dtype == "bool" else dtype
    if dtype and not (a.shape or b.shape):
        return Computed(Kind.NUMPY, dtype)
    pairs = zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1)
    return array(dtype, tuple(_broadcast(*pair) for pair in pairs)[::-1], a, b)


def _broadcast(a: int | None, b: int | None) -> int | None:
    return b if a == 1 or (a is None and b != 1) else a


def _result_dtype(a: Computed, b: Computed) -> str | None:
    """Beside a narrow array, NumPy 1 goes by a scalar's value, and NumPy 2 by its class."""
    if bool(a.shape) == bool(b.shape):
        is_plain = a.shape or {a.dtype, b.dtype} <= set(WIDE)
        return promoted([a.dtype, b.dtype]) if is_plain else None
    whole, scalar = (a, b) if a.shape else (b, a)
    if whole.dtype in WIDE and scalar.dtype in WIDE:
        return promoted([a.dtype, b.dtype])
    if whole.dtype in dtypes.INTEGERS and scalar.dtype == "float64":
        return "float64"
    is_small = isinstance(scalar.constant, (int, float)) and abs(scalar.constant) < 2**15
    if whole.dtype in dtypes.INEXACT and is_small:
        return whole.dtype
    return whole.dtype if scalar.dtype == "int64" and scalar.constant in _FITS_ANY_DTYPE else None


def _of_numbers(op: ast.AST, a: Computed, b: Computed) -> Computed | None:
    dtype = max(a.dtype, b.dtype, "int64", key=WIDE.index)
    if isinstance(op, ast.Pow):  # the root of a negative number is complex
        is_positive = isinstance(a.constant, (int, float)) and a.constant > 0
        is_known = dtype != "int64" and (b.dtype == "int64" or is_positive)
    elif isinstance(op, ast.Div):
        is_known, dtype = True, max(dtype, "float64", key=WIDE.index)
    else:  # a bare integer has no largest value
        is_small = all(abs(each.constant or 0) < 2**31 for each in (a, b))
        may_outgrow = dtype == "int64" and (isinstance(op, ast.Mult) or not is_small)
        is_known = isinstance(op, _ARITHMETIC) and not may_outgrow
    return Computed(Kind.PYTHON, dtype) if is_known else None


def _of_sequences(op: ast.AST, a: Computed, b: Computed) -> Computed | None:
    """None is ever empty, which would make its dtype float64."""
    if isinstance(op, ast.Add) and a.shape and b.shape:
        rows = [replace(each, shape=each.shape[1:]) for each in (a, b)]
        return sequence(rows, a.shape[0] + b.shape[0] if a.shape[0] and b.shape[0] else None)
    items, times = (a, b.constant) if a.shape else (b, a.constant)
    if isinstance(op, ast.Mult) and isinstance(times, int) and times > 0:
        return replace(items, shape=(items.shape[0] and items.shape[0] * times, *items.shape[1:]))
    return None
