"""Functions that call LAPACK. They may raise, and may give their matrices in Fortran order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import constant_of
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import UNKNOWN_ORDER, Array, Items, Scalar, Value, integer_of
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Solve
from kfix.facts.functions.results import (
    Shape,
    apart,
    doubled,
    pure,
    real_part,
    untyped_for_now,
    when_known,
)
from kfix.facts.functions.row import Function, Result, Use
from kfix.facts.functions.views import strided


def _new(machine: Machine, dtype: DType, shape: Shape) -> Array:
    array = machine.allocate(dtype, shape)
    return replace(array, column_major=UNKNOWN_ORDER) if shape[1:] else array


def _of_matrix(typing: Callable[[Machine, Call[Value], Array], Value | None]) -> Result:
    @when_known
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        match call.arguments:
            case [Array(rank=2) as matrix, *_]:
                return typing(machine, call, matrix)
        return None

    return result


def _like_last(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array(rank=2) as last] | [Array(rank=2), Array(rank=1 | 2) as last]:
            return replace(machine.allocate(last.dtype, last.shape), column_major=UNKNOWN_ORDER)
    return untyped_for_now(machine, call)


@_of_matrix
def _determinant(machine: Machine, call: Call[Value], a: Array) -> Value:
    return Scalar(doubled(a.dtype))


@_of_matrix
def _sign_and_logarithm(machine: Machine, call: Call[Value], a: Array) -> Value:
    return Items((Scalar(doubled(a.dtype)), Scalar(dtypes.FLOAT64)))


def _maybe_complex(dtype: DType) -> DType:
    """From NumPy 2.5 on, a real matrix has complex eigenvalues too."""
    widened = dtypes.lifted(dtypes.unified, None, dtype, dtypes.exactly("complex64"))
    return dtype if dtype.within(dtypes.COMPLEX) else DType(dtype.options | widened.options)


def _eigen(is_hermitian: bool, with_vectors: bool) -> Result:
    def typing(machine: Machine, call: Call[Value], a: Array) -> Value:
        dtype = a.dtype if is_hermitian else _maybe_complex(a.dtype)
        values = _new(machine, real_part(dtype) if is_hermitian else dtype, a.shape[:1])
        return Items((values, _new(machine, dtype, a.shape))) if with_vectors else values

    return _of_matrix(typing)


@_of_matrix
def _singular(machine: Machine, call: Call[Value], a: Array) -> Value:
    (rows, columns), least = a.shape, machine.state.smaller(*a.shape)
    is_full = getattr(
        call.get("full_matrices") or Scalar(dtypes.BOOL, None, True), "constant", None
    )
    if is_full is None:
        wide, high = machine.some_extent(), machine.some_extent()
    else:
        wide, high = a.shape if is_full else (least, least)
    left, right = (_new(machine, a.dtype, shape) for shape in ((rows, wide), (high, columns)))
    return Items((left, _new(machine, real_part(a.dtype), (least,)), right))


@_of_matrix
def _orthogonal(machine: Machine, call: Call[Value], a: Array) -> Value:
    (rows, columns), least = a.shape, machine.state.smaller(*a.shape)
    return Items(tuple(_new(machine, a.dtype, s) for s in ((rows, least), (least, columns))))


@_of_matrix
def _least_squares(machine: Machine, call: Call[Value], a: Array) -> Value | None:
    if not (isinstance(b := call["b"], Array) and b.rank):
        return None
    solution = _new(machine, a.dtype, (a.shape[1], *b.shape[1:]))
    residuals = _new(machine, real_part(a.dtype), (machine.some_extent(),))
    rank = machine.state.scalar(DType(frozenset({"int32", "int64"})))  # LAPACK's integer
    singular = _new(machine, real_part(a.dtype), (machine.state.smaller(*a.shape),))
    return Items((solution, residuals, rank, singular))


@_of_matrix
def _pseudo_inverse(machine: Machine, call: Call[Value], a: Array) -> Value:
    return _new(machine, a.dtype, a.shape[::-1])


@_of_matrix
def _power(machine: Machine, call: Call[Value], a: Array) -> Value:
    if constant_of(integer_of(call["n"])) in (None, 1):  # in plain Python, it may be `a` itself
        return replace(strided(machine, a, a.shape), column_major=UNKNOWN_ORDER)
    return _new(machine, a.dtype, a.shape)


_SQUARE = "np.eye(len(v)) * x"
_lapack = partial(
    Function, signature="a, /", example=_SQUARE, effects=RAISES | COSTLY, use=Use.BORROWS
)
_factors = partial(apart, signature="a, /", example=_SQUARE)

ROWS = (
    _lapack("numpy.linalg.inv", result=_like_last, form=Solve.INVERSE),
    _lapack("numpy.linalg.cholesky", result=_like_last),
    _lapack(
        "numpy.linalg.solve",
        signature="a, b, /",
        result=_like_last,
        example=f"{_SQUARE}, v",
        form=Solve.SYSTEM,
    ),
    _lapack("numpy.linalg.det", result=_determinant, form=Solve.DETERMINANT),
    _lapack("numpy.linalg.eigvalsh", result=_eigen(is_hermitian=True, with_vectors=False)),
    _factors("numpy.linalg.eigh", result=_eigen(is_hermitian=True, with_vectors=True)),
    _factors("numpy.linalg.eigvals", result=_eigen(is_hermitian=False, with_vectors=False)),
    _factors("numpy.linalg.eig", result=_eigen(is_hermitian=False, with_vectors=True)),
    _factors("numpy.linalg.slogdet", result=_sign_and_logarithm),
    _factors("numpy.linalg.qr", result=_orthogonal),
    apart("numpy.linalg.svd", "a, full_matrices=", _singular, "m"),
    apart("numpy.linalg.lstsq", "a, b, rcond=", _least_squares, f"{_SQUARE}, v"),
    apart("numpy.linalg.pinv", "a, rcond=", _pseudo_inverse, "m"),
    apart("numpy.linalg.cond", "x, p=", lambda machine, call: Scalar(dtypes.FLOAT64), _SQUARE),
    apart(
        "numpy.linalg.matrix_rank",
        "A, tol=",
        lambda machine, _: machine.state.scalar(dtypes.INT64),
        "m",
    ),
    pure("numpy.linalg.matrix_power", "a, n", _power, f"{_SQUARE}, n"),
)
