"""Functions that call LAPACK. They may raise, and may give their matrices in Fortran order."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import UNKNOWN_ORDER, Array, Value
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Solve
from kfix.facts.functions.results import untyped, untyped_for_now
from kfix.facts.functions.row import Function, Use


def _like_last(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array(rank=2) as last] | [Array(rank=2), Array(rank=1 | 2) as last]:
            return replace(machine.allocate(last.dtype, last.shape), column_major=UNKNOWN_ORDER)
    return untyped_for_now(machine, call)


def _determinant(machine: Machine, call: Call[Value]) -> Value | None:
    match call.arguments:
        case [Array(rank=2, dtype=dtype)] if dtype.only == "float64":
            return machine.state.scalar(dtypes.FLOAT64)
    return untyped_for_now(machine, call)


_SQUARE = "np.eye(len(v)) * x"
_lapack = partial(
    Function, signature="a, /", example=_SQUARE, effects=RAISES | COSTLY, use=Use.BORROWS
)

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
    _lapack("numpy.linalg.eigvalsh", result=untyped),
)
