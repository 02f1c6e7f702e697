"""What calls of builtins and of NumPy, `math` and CUDA functions give, and what they may do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import TypeGuard

from kfix.facts.domain import dtypes, launch
from kfix.facts.domain.affine import ZERO, constant_of, fixed
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.magnitude import of_scalar
from kfix.facts.domain.memory import COSTLY, RAISES, Effects
from kfix.facts.domain.state import State
from kfix.facts.domain.truncation import limited_whole_part
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import (
    Array,
    Items,
    Scalar,
    ShapeOf,
    Unknown,
    Value,
    integer_of,
    items_of,
    may_be_record,
    size,
)
from kfix.facts.functions.arithmetic import is_safe_exponent, operate


@immutable
class Invocation:
    path: str
    arguments: tuple[Value, ...]
    keywords: Mapping[str, Value]

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def bound(self, *names: str) -> list[Value | None] | None:
        """The arguments in the order of `names`; None if the call passes any other."""
        given = dict(zip(names, self.arguments, strict=False))
        if len(self.arguments) > len(names) or not set(self.keywords) <= set(names) - set(given):
            return None
        return [given.get(name, self.keywords.get(name)) for name in names]


Handler = Callable[[Machine, Invocation], Value | None]

MATH = """
    acos acosh asin asinh atan atan2 atanh copysign cos cosh erf erfc exp expm1 fabs gamma hypot
    lgamma log log10 log1p log2 pow sin sinh sqrt tan tanh
"""
_FIT_FLOAT32 = frozenset({"bool", "int8", "uint8", "int16"})


def _ufunc(machine: Machine, call: Invocation) -> Value | None:
    if call.keywords or len(call.arguments) != dtypes.UFUNCS[call.name]:
        return None  # a further argument is an output
    return operate(machine, call.name, call.arguments, is_ufunc=True)


def _math(machine: Machine, call: Invocation) -> Value | None:
    machine.note(COSTLY)
    scalars = [machine.must_be_scalar(value, dtypes.REAL) for value in call.arguments]
    types = [scalar.dtype for scalar in scalars if isinstance(scalar, Scalar)]
    if not types or len(types) < len(scalars):
        return None
    if call.name == "pow" and not is_safe_exponent(machine.state, scalars[-1]):
        machine.note(RAISES)
    if call.name.startswith("is"):
        return Scalar(dtypes.BOOL)
    if call.name in ("floor", "ceil", "trunc"):
        options = {"int64", "uint64"} if types[0].options & dtypes.UNSIGNED else {"int64"}
        return machine.state.scalar(
            DType(frozenset(options | (dtypes.FLOATS if machine.on_cuda else set())))
        )
    if len(types) == 1 or all(dtype.only == "float32" for dtype in types):
        return Scalar(dtypes.lifted(_float_of, None, types[0]))
    if types[0].only == "float32" and types[1].only == "float64":
        return Scalar(dtypes.FLOAT64)
    narrow = any("float32" in dtype.options for dtype in types)
    if call.name == "copysign" or (call.name == "pow" and machine.on_cuda):  # these take no integer
        narrow |= bool(types[0].options & _FIT_FLOAT32) and types[1].only != "float64"
    return Scalar(DType(dtypes.FLOATS) if narrow else dtypes.FLOAT64)


def _power(machine: Machine, call: Invocation) -> Value | None:
    is_plain = len(call.arguments) == 2 and not call.keywords
    if is_plain and all(isinstance(value, Scalar) for value in call.arguments):
        return operate(machine, "**", call.arguments)
    return None


def _divmod(machine: Machine, call: Invocation) -> Value | None:
    if len(call.arguments) == 2 and all(map(integer_of, call.arguments)) and not call.keywords:
        parts = tuple(operate(machine, name, call.arguments) for name in ("//", "%"))
        a, b = (value.dtype.options for value in call.arguments if isinstance(value, Scalar))
        if ("uint64" in a and b & dtypes.SIGNED) or ("uint64" in b and a & dtypes.SIGNED):
            mixed = DType(frozenset({"int64", "uint64", "float64"}))  # unlike `//`, it goes float
            return Items(tuple(machine.state.scalar(mixed) for _ in parts))
        return Items(parts)
    return None


def _float_of(dtype: str) -> str | None:
    return None if dtype in dtypes.COMPLEX else dtype if dtype in dtypes.FLOATS else "float64"


def _int_of(dtype: str) -> str | None:
    return None if dtype in dtypes.COMPLEX else dtype if dtype in dtypes.INTEGERS else "int64"


def _cast(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Scalar() as value]:
            return cast(machine, value, TYPE_PATHS[call.path])
        case [Unknown() as value] if machine.on_cuda:
            return machine.state.scalar(dtypes.exactly(TYPE_PATHS[call.path]), from_numpy=True)
        case [value]:  # NumPy's types make arrays out of sequences
            machine.read(value)
            return machine.state.unknown(value)
    return None


def cast(machine: Machine, value: Scalar, dtype: str) -> Scalar:
    state = machine.state
    number = value.integer or limited_whole_part(state, value)
    if number is not None and dtype in dtypes.INTEGERS:
        width = dtypes.bits(dtype) - (dtype in dtypes.SIGNED)
        low = ZERO if dtype in dtypes.UNSIGNED else fixed(-(2**width))
        fits_below = dtype == "int64" or state.at_most(low, number)
        is_wide = width >= 63 and (dtype == "uint64" or not _may_fill_64_bits(state, value))
        if fits_below and (is_wide or state.at_most(number, fixed(2**width - 1))):
            return Scalar(dtypes.exactly(dtype), number, number.constant, from_numpy=True)
    result = state.scalar(dtypes.exactly(dtype), from_numpy=True)
    if dtype in dtypes.FLOATS and is_exact_in_any_float(constant := value.constant):
        return Scalar(result.dtype, None, float(constant), from_numpy=True)
    return result


def _may_fill_64_bits(state: State, value: Scalar) -> bool:
    return "uint64" in value.dtype.options and of_scalar(state, value) >= 2**63


def is_exact_in_any_float(constant: object) -> TypeGuard[float]:
    if not isinstance(constant, (int, float)):
        return False
    return abs(constant) < 2**20 and float(constant * 8).is_integer()


def _conversion(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Scalar() as value] if call.name == "int":
            if value.integer is not None:
                return Scalar(value.dtype, value.number, value.constant)
            return machine.state.scalar(dtypes.lifted(_int_of, None, value.dtype))
        case [Scalar() as value]:
            return Scalar(dtypes.lifted(_float_of, None, value.dtype))
        case [value]:
            machine.read(value)
            machine.note(RAISES)
            return machine.state.scalar(
                DType(dtypes.INTEGERS if call.name == "int" else dtypes.FLOATS)
            )
    return None


def _absolute(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Scalar() as value]:
            dtype = dtypes.lifted(dtypes.ufunc_result, "abs", value.dtype)
            return machine.state.scalar(
                DType(dtype.options | {"int8"}) if "bool" in dtype.options else dtype,
                value.from_numpy,
            )
        case [value]:
            machine.read(value)
            return machine.state.unknown(value)
    return None


def _extreme(machine: Machine, call: Invocation) -> Value | None:
    if call.keywords:
        return None
    given = (items_of(call.arguments[0]) if len(call.arguments) == 1 else None) or call.arguments
    scalars = [value for value in given if isinstance(value, Scalar)]
    if len(scalars) < max(2, len(given)):
        machine.read(*call.arguments)
        machine.note(RAISES)
        return machine.state.unknown(next((a for a in call.arguments if a not in scalars), None))
    state = machine.state
    dtype = common_dtype([scalar.dtype for scalar in scalars])
    numbers = [scalar.integer for scalar in scalars if scalar.integer is not None]
    if len(numbers) < len(scalars):
        return state.scalar(dtype)
    number = reduce(state.smaller if call.name == "min" else state.larger, numbers)
    return Scalar(dtype, number, number.constant if dtype.within(dtypes.INTEGERS) else None)


def common_dtype(types: list[DType]) -> DType:
    """The type that Numba gives to all the items of a list, or to the result of `min`."""
    result = reduce(lambda a, b: dtypes.lifted(dtypes.unified, None, a, b), types)
    order_matters = len(set(types)) > 2 and not result.within(("float64", "complex128", "int64"))
    if not order_matters:
        return result
    return DType(dtypes.REAL) if result.within(dtypes.REAL) else dtypes.ANY


def _length(machine: Machine, call: Invocation) -> Value | None:
    match call.arguments:
        case [Array() as value] if array := machine.must_be_array(value, 1):
            return size(array.shape[0])
        case [value] if (items := items_of(value)) is not None:
            return size(fixed(len(items)))
        case [Unknown(view=None) as value] if machine.on_cuda:  # where nothing changes its length
            return size(machine.state.extent(machine.state.shape_source(value.identity), 0))
        case [Unknown(view=Array()) as value] if (machine.on_cuda or not may_be_record(value)) and (
            array := machine.must_be_array(value, 1)
        ):
            return size(array.shape[0])
        case [value]:
            if not isinstance(value, ShapeOf):
                machine.read(value)
            return size(machine.some_extent())
    return None


def _grid(machine: Machine, call: Invocation) -> Value | None:
    count = constant_of(integer_of(call.arguments[0])) if len(call.arguments) == 1 else None
    if count is None or not 1 <= count <= len(launch.AXES):
        return None
    symbols = machine.state.symbols
    along = tuple(size(launch.quantity(symbols, call.name, axis)) for axis in range(count))
    return along[0] if count == 1 else Items(along)


def _atomic(machine: Machine, call: Invocation) -> Value | None:
    if len(call.arguments) != 3 or not (array := machine.must_be_array(call.arguments[0], 1)):
        return None
    machine.must_be_scalar(call.arguments[2])
    touched = frozenset({array.memory})
    machine.note(Effects(touched, touched, ordered=True))
    return machine.state.scalar(array.dtype, from_numpy=True)


def _test(machine: Machine, call: Invocation) -> Value:
    return Scalar(dtypes.BOOL)


def _print(machine: Machine, call: Invocation) -> Value:
    machine.read(*call.arguments)
    machine.note(Effects(ordered=True))
    return machine.state.unknown()


def _iterator(machine: Machine, call: Invocation) -> Value:
    machine.read(*(value for value in call.arguments if isinstance(value, Unknown)))
    return machine.state.unknown()


HANDLERS: dict[str, Handler] = {
    **{f"numpy.{name}": _ufunc for name in dtypes.UFUNCS},
    **{f"math.{name}": _math for name in f"{MATH} floor ceil trunc isnan isinf isfinite".split()},
    **dict.fromkeys(TYPE_PATHS, _cast),
    **dict.fromkeys(("builtins.int", "builtins.float"), _conversion),
    **dict.fromkeys(("builtins.min", "builtins.max"), _extreme),
    **dict.fromkeys(("numba.cuda.grid", "numba.cuda.gridsize"), _grid),
    **{f"numba.cuda.atomic.{name}": _atomic for name in ("add", "sub", "min", "max")},
    **dict.fromkeys(("builtins.isinstance", "numpy.isscalar"), _test),
    **dict.fromkeys(("numpy.isrealobj", "numpy.iscomplexobj"), _test),
    **{f"builtins.{name}": _iterator for name in ("range", "enumerate", "zip")},
    "numba.prange": _iterator,
    "builtins.abs": _absolute,
    "builtins.divmod": _divmod,
    "builtins.pow": _power,
    "builtins.len": _length,
    "builtins.print": _print,
}
