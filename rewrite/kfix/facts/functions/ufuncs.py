"""NumPy's ufuncs. `domain/dtypes.py` has their loops, which the operators share."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import (
    Value,
)
from kfix.facts.functions.arithmetic import operate
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    Ufunc,
)
from kfix.facts.functions.row import (
    Contraction,
    Cost,
    Function,
    Layout,
    Precision,
    Sweep,
    Use,
)


def _result(name: str, machine: Machine, call: Call[Value]) -> Value:
    return operate(machine, name, call.arguments, is_ufunc=True)


def _each(names: str, like: Function) -> list[Function]:
    return [
        replace(like, names=f"numpy.{name}", result=partial(_result, name), form=Ufunc(name))
        for name in names.split()
    ]


_unary = partial(
    Function,
    "",
    signature="x, /",
    example="x",
    reads="",
    use=Use.ELEMENTS,
    layout=Layout.BLIND,
    precision=Precision.ALL,
    is_arithmetic=True,
    is_in_line=True,
)
_binary = partial(_unary, signature="x, y, /", example="x, n")
_intrinsic = partial(_unary, cost=Cost.INTRINSIC, is_python_float=True)
_CHEAP, _PASSES_ON, _NO_PRODUCT = Cost.CHEAP, Contraction.PASSES_ON, Contraction.NO_PRODUCT

ROWS = (
    *_each(
        "sqrt",
        _unary(
            cost=Cost.INSTRUCTION,
            contraction=_NO_PRODUCT,
            on_constant=math.sqrt,
            is_nonnegative=True,
            is_python_float=True,
        ),
    ),
    *_each("exp", _intrinsic(on_constant=math.exp, is_nonnegative=True)),
    *_each("log", _intrinsic(on_constant=math.log, sweep=Sweep.DROPS)),
    *_each("log10 sin cos", _intrinsic()),
    *_each("log2 tan", _unary(is_python_float=True)),
    *_each("exp2 expm1 log1p cbrt sinh cosh tanh deg2rad rad2deg radians degrees", _unary()),
    *_each("arcsin arccos arctan arcsinh arccosh arctanh", _unary()),
    *_each("abs", _unary(cost=_CHEAP, contraction=_PASSES_ON, is_nonnegative=True)),
    # Omission: `absolute` is `abs`, and `fabs` is not negative either.
    *_each("absolute negative square", _unary(cost=_CHEAP)),
    *_each("fabs conj conjugate", _unary(cost=_CHEAP, contraction=_PASSES_ON)),
    *_each(
        "floor ceil trunc rint isnan isinf isfinite",
        _unary(cost=_CHEAP, contraction=_NO_PRODUCT, precision=Precision.NONE),
    ),
    *_each("sign", _unary(cost=_CHEAP, precision=Precision.NONE)),
    *_each("arctan2 hypot logaddexp", _binary()),
    *_each("divide true_divide", _binary(cost=_CHEAP)),
    *_each("minimum maximum copysign", _binary(cost=_CHEAP, contraction=_NO_PRODUCT)),
    *_each("power", _binary(precision=Precision.BASE, is_power=True)),
    *_each("mod remainder fmod", _binary(precision=Precision.NONE)),
    # Omission: the rest are cheap too.
    *_each("add subtract multiply", _binary()),
    *_each("fmin fmax", _binary(contraction=_NO_PRODUCT)),
    *_each("logical_and logical_or logical_xor", _binary(precision=Precision.NONE)),
    *_each("logical_not", _unary(precision=Precision.NONE)),
    Function("numpy.float_power", cost=_CHEAP, is_power=True),  # omission: it costs a call
)
