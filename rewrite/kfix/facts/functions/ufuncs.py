"""NumPy's ufuncs. `domain/dtypes.py` has their loops, which the operators share."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import RAISES
from kfix.facts.domain.values import (
    Value,
)
from kfix.facts.functions.arithmetic import operate
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import (
    Ufunc,
)
from kfix.facts.functions.results import pure, untyped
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


def _typed_as(loops: dict[str, str], like: Function) -> list[Function]:
    """Ufuncs with no element form, by an operation that has the same loops."""
    like = replace(like, precision=Precision.NONE, is_in_line=False)
    return [
        replace(like, names=_in_numpy(names), result=partial(_result, operation))
        for names, operation in loops.items()
    ]


def _in_numpy(names: str) -> str:
    return " ".join(f"numpy.{name}" for name in names.split())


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
    is_fused=True,
    is_in_line=True,
)
_binary = partial(_unary, signature="x, y, /", example="x, n")
_intrinsic = partial(_unary, cost=Cost.INTRINSIC, is_python_float=True)
_untyped = partial(pure, signature="x, y, /", result=untyped, example="x, n", is_fused=True)
_INVERSES = {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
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
    *_typed_as({**_INVERSES, "spacing": "fabs"}, _unary()),
    *_typed_as({"positive": "positive", "signbit": "isnan"}, _unary(cost=_CHEAP)),
    *_typed_as({"reciprocal": "square"}, _unary(cost=_CHEAP, effects=RAISES, is_arithmetic=False)),
    *_typed_as({"invert bitwise_not bitwise_invert": "invert"}, _unary(cost=_CHEAP, example="n")),
    *_typed_as({"atan2 logaddexp2 nextafter": "hypot", "floor_divide": "//"}, _binary()),
    *_typed_as({"not_equal less less_equal greater greater_equal": "<"}, _binary(cost=_CHEAP)),
    *_each("equal", _binary(cost=_CHEAP, precision=Precision.NONE, is_in_line=False)),
    *_typed_as(
        {
            "bitwise_and bitwise_or bitwise_xor": "&",
            "left_shift right_shift bitwise_left_shift bitwise_right_shift": "<<",
        },
        _binary(cost=_CHEAP, example="n, n"),
    ),
    *_typed_as({"gcd lcm": "<<"}, _binary(example="n, n")),
    _untyped("numpy.float_power", cost=_CHEAP, is_power=True),  # omission: it costs a call
    _untyped("numpy.pow", is_power=True),
    _untyped("numpy.ldexp numpy.divmod"),
)
