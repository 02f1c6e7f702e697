"""The `math` module."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.values import (
    Items,
    Scalar,
    Value,
)
from kfix.facts.functions.arithmetic import is_safe_exponent
from kfix.facts.functions.binding import Call
from kfix.facts.functions.row import (
    Contraction,
    Cost,
    Domain,
    Function,
    Layout,
    Precision,
    Result,
    Sweep,
)

_FIT_FLOAT32 = frozenset({"bool", "int8", "uint8", "int16"})
_Typing = Callable[[Machine, list[Scalar]], Value]


def _of_reals(typing: _Typing) -> Result:
    def result(machine: Machine, call: Call[Value]) -> Value | None:
        given = [machine.must_be_scalar(value, dtypes.REAL) for value in call.arguments]
        scalars = [value for value in given if isinstance(value, Scalar)]
        return typing(machine, scalars) if len(scalars) == len(given) else None

    return result


def float_of(dtype: str) -> str | None:
    return None if dtype in dtypes.COMPLEX else dtype if dtype in dtypes.FLOATS else "float64"


def _float(machine: Machine, scalars: list[Scalar], takes_integers: bool = True) -> Value:
    types = [scalar.dtype for scalar in scalars]
    if len(types) == 1 or all(dtype.only == "float32" for dtype in types):
        return Scalar(dtypes.lifted(float_of, None, types[0]))
    if types[0].only == "float32" and types[1].only == "float64":
        return Scalar(dtypes.FLOAT64)
    narrow = any("float32" in dtype.options for dtype in types)
    if not takes_integers:
        narrow |= bool(types[0].options & _FIT_FLOAT32) and types[1].only != "float64"
    return Scalar(DType(dtypes.FLOATS) if narrow else dtypes.FLOAT64)


def _power(machine: Machine, scalars: list[Scalar]) -> Value:
    if not is_safe_exponent(machine.state, scalars[1]):
        machine.note(RAISES)
    return _float(machine, scalars, takes_integers=not machine.on_cuda)


def _whole(machine: Machine, scalars: list[Scalar]) -> Value:
    options = {"int64", "uint64"} if scalars[0].dtype.options & dtypes.UNSIGNED else {"int64"}
    return machine.state.scalar(
        DType(frozenset(options | (dtypes.FLOATS if machine.on_cuda else set())))
    )


def _like_first(machine: Machine, scalars: list[Scalar]) -> Value:
    is_wide = scalars[0].dtype.only == "float64"
    return Scalar(dtypes.FLOAT64 if is_wide else DType(dtypes.FLOATS))


def _fraction_and_exponent(machine: Machine, scalars: list[Scalar]) -> Value:
    return Items((_like_first(machine, scalars), machine.state.scalar(dtypes.exactly("int32"))))


def _common_divisor(machine: Machine, scalars: list[Scalar]) -> Value:
    are_wide = all(scalar.dtype.only == "int64" for scalar in scalars)
    return machine.state.scalar(dtypes.INT64 if are_wide else DType(dtypes.INTEGERS))


_any = partial(
    Function, layout=Layout.BLIND, python_domain=Domain.UNKNOWN, is_arithmetic=True, is_in_line=True
)
_unary = partial(
    _any,
    signature="x, /",
    result=_of_reals(_float),
    example="x",
    reads="",
    effects=COSTLY,
    precision=Precision.ALL,
)
_binary = partial(_unary, signature="x, y, /", example="x, x")
_intrinsic = partial(_unary, cost=Cost.INTRINSIC, is_python_float=True)
_step = partial(
    _unary,
    result=_of_reals(_whole),
    cost=Cost.CHEAP,
    precision=Precision.NONE,
    contraction=Contraction.NO_PRODUCT,
)
_other = partial(_unary, precision=Precision.NONE)

ROWS = (
    _any("math.*"),
    _unary(
        "math.sqrt",
        cost=Cost.INSTRUCTION,
        python_domain=Domain.NONNEGATIVE,
        contraction=Contraction.NO_PRODUCT,
        on_constant=math.sqrt,
        is_nonnegative=True,
        is_python_float=True,
    ),
    _intrinsic("math.exp", on_constant=math.exp, is_nonnegative=True),
    _intrinsic("math.log", signature="x, base=, /", on_constant=math.log),
    _intrinsic("math.log10"),
    _intrinsic("math.sin math.cos", python_domain=Domain.CONSTANTS),
    _unary("math.log2 math.tan", is_python_float=True),
    _unary("math.acos math.acosh math.asin math.atanh math.cosh math.sinh"),
    _unary("math.expm1 math.log1p math.gamma math.lgamma"),
    _unary("math.atan math.asinh math.tanh math.erf math.erfc", python_domain=Domain.ALL),
    _unary(
        "math.fabs",
        cost=Cost.CHEAP,
        python_domain=Domain.ALL,
        contraction=Contraction.PASSES_ON,
        is_nonnegative=True,
    ),
    _binary("math.atan2", python_domain=Domain.ALL),
    _binary("math.hypot", signature="x, y, /, *", python_domain=Domain.ALL),
    _binary(
        "math.copysign",
        result=_of_reals(partial(_float, takes_integers=False)),
        cost=Cost.CHEAP,
        python_domain=Domain.ALL,
        contraction=Contraction.NO_PRODUCT,
    ),
    _binary("math.pow", result=_of_reals(_power), cost=Cost.INTRINSIC, is_power=True),
    _other("math.degrees math.radians", cost=Cost.CHEAP, python_domain=Domain.ALL),
    _other("math.exp2"),
    _other("math.frexp", result=_of_reals(_fraction_and_exponent)),
    _other("math.ldexp", signature="x, i, /", result=_of_reals(_like_first), example="x, n"),
    _other("math.nextafter", signature="x, y, /", result=_of_reals(_like_first), example="x, x"),
    _other("math.gcd", signature="a, b, /", result=_of_reals(_common_divisor), example="n, n"),
    _step("math.floor", python_domain=Domain.INTEGERS),
    _step("math.ceil", python_domain=Domain.INTEGERS, sweep=Sweep.DROPS),
    _step("math.trunc"),  # omission: it takes any integer too
    _step(
        "math.isnan math.isinf math.isfinite",
        result=_of_reals(lambda machine, scalars: Scalar(dtypes.BOOL)),
        python_domain=Domain.ALL,
    ),
)
