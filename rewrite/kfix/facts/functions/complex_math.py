"""The `cmath` module."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY
from kfix.facts.domain.values import Items, Scalar, Value
from kfix.facts.functions.binding import Call
from kfix.facts.functions.results import pure, real_part
from kfix.facts.functions.row import Cost, Domain, Function, Layout, Result

_WIDE = ("complex128", "float64", "int64")


def _of_numbers(typing: Callable[[DType], Value]) -> Result:
    """`typing` is given the complex type that the function computes in."""

    def result(machine: Machine, call: Call[Value]) -> Value | None:
        given = [machine.must_be_scalar(value) for value in call.arguments]
        types = [value.dtype for value in given if isinstance(value, Scalar)]
        if len(types) < len(given):
            return None
        are_wide = all(dtype.within(_WIDE) for dtype in types)
        return typing(dtypes.exactly("complex128") if are_wide else DType(dtypes.COMPLEX))

    return result


_row = partial(
    pure,
    signature="z, /",
    result=_of_numbers(Scalar),
    example="x + 1j",
    reads="",
    layout=Layout.BLIND,
)
_total = partial(_row, effects=COSTLY, is_arithmetic=True)  # these divide by nothing

ROWS = (
    Function("cmath.*", layout=Layout.BLIND, python_domain=Domain.UNKNOWN),
    _total("cmath.exp"),
    _total("cmath.phase", result=_of_numbers(lambda dtype: Scalar(real_part(dtype)))),
    _total(
        "cmath.isnan cmath.isinf cmath.isfinite",
        cost=Cost.CHEAP,
        result=_of_numbers(lambda _: Scalar(dtypes.BOOL)),
    ),
    _row("cmath.sqrt cmath.log10 cmath.sin cmath.cos cmath.tan cmath.sinh cmath.cosh cmath.tanh"),
    _row("cmath.asin cmath.acos cmath.atan cmath.asinh cmath.acosh cmath.atanh"),
    _row("cmath.log", signature="z, base=, /"),
    _row("cmath.rect", signature="r, phi, /", example="x, x"),
    _row("cmath.polar", result=_of_numbers(lambda dtype: Items((Scalar(real_part(dtype)),) * 2))),
)
