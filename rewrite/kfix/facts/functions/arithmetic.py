"""Operators and ufuncs, on scalars and element by element."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest

from kfix.facts.domain import dtypes, launch
from kfix.facts.domain.affine import ONE, ZERO, Affine
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.magnitude import magnitude, of_scalar
from kfix.facts.domain.memory import COSTLY, RAISES
from kfix.facts.domain.state import State
from kfix.facts.domain.values import (
    Array,
    Items,
    Scalar,
    ShapeOf,
    Tail,
    Unknown,
    Value,
    has_axes,
    items_of,
)

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
}
_WRAPPED = "wrapped"  # the kind of a difference that may be unsigned and below zero
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
DIVISIONS = ("/", "//", "%")


def is_nonzero(state: State, value: Value) -> bool:
    if not isinstance(value, Scalar):
        return False
    if value.constant is not None:
        return value.constant != 0
    number = value.integer
    return number is not None and (state.is_positive(number) or state.is_negative(number))


def is_safe_exponent(state: State, value: Value) -> bool:
    """Only a negative integer exponent can raise, on a zero base."""
    if not isinstance(value, Scalar):
        return isinstance(value, Array) and value.dtype.within(dtypes.FLOATS)
    number = value.integer
    return value.dtype.within(dtypes.FLOATS) or (
        number is not None and state.is_nonnegative(number)
    )


def operate(
    machine: Machine, name: str, operands: Sequence[Value], is_ufunc: bool = False
) -> Value:
    state = machine.state
    if any(map(state.held_number, operands)):
        if all(isinstance(v, Scalar) or has_axes(v) or state.held_number(v) for v in operands):
            return _on_held_numbers(machine, name, operands, is_ufunc)
    scalars = [operand for operand in operands if isinstance(operand, Scalar)]
    if is_ufunc or (name == "**" and getattr(operands[0], "constant", None) is None):
        machine.note(COSTLY)
    if name == "**" and not is_safe_exponent(state, operands[1]):
        machine.note(RAISES)
    if len(scalars) < len(operands):
        joined = _joined_tuples(operands) if name == "+" else None
        return joined or _on_arrays(machine, name, operands)
    types = [scalar.dtype for scalar in scalars]
    if is_ufunc:
        dtype = dtypes.lifted(dtypes.ufunc_result, name, *types)
        _note_complex_division(machine, name, dtype)
        return state.scalar(dtype, from_numpy=True)
    if name in DIVISIONS and not is_nonzero(state, scalars[1]):
        machine.note(RAISES)
    dtype = dtypes.lifted(dtypes.scalar_result, name, *types)
    from_numpy = any(s.from_numpy and s.dtype.is_same(dtype) for s in scalars)
    if name == "negative" and isinstance(constant := scalars[0].constant, float):
        return Scalar(dtype, constant=-constant, from_numpy=from_numpy)
    numbers = [scalar.integer for scalar in scalars if scalar.integer is not None]
    number = _integer(machine, name, numbers) if len(numbers) == len(scalars) else None
    wraps = name in ("-", "negative") and "uint64" in dtype.options
    if number is not None and wraps and not state.is_nonnegative(number):
        wrapped = state.scalar(dtype, from_numpy)
        if wrapped.number and wrapped.number.symbol:
            wrapped.number.symbol.kind = _WRAPPED
        return wrapped
    if number is None or (dtype.options & dtypes.SIGNED and _may_turn_negative(state, scalars)):
        return state.scalar(dtype, from_numpy)
    if max(map(abs, (number.offset, *(factor for _, factor in number.terms)))) >= 2**62:
        return state.scalar(dtype, from_numpy)
    return Scalar(dtype, number, number.constant, from_numpy)


def _on_held_numbers(
    machine: Machine, name: str, operands: Sequence[Value], is_ufunc: bool
) -> Value:
    """A 0-d array makes a ufunc of an operator, which gives a scalar unless another has axes."""
    numbers = [machine.unwrapped(each, from_numpy=False) or each for each in operands]
    result = operate(machine, name, numbers, is_ufunc)
    if is_ufunc or not isinstance(result, Scalar):
        return result
    types = (number.dtype for number in numbers if isinstance(number, Scalar))
    as_ufunc = dtypes.lifted(dtypes.ufunc_result, name, *types)
    return machine.state.scalar(dtypes.DType(result.dtype.options | as_ufunc.options))


def _may_turn_negative(state: State, operands: Sequence[Scalar]) -> bool:
    """Beside a signed integer, a uint64 from 2**63 up does: `a[i] - b[i] + 1` on uint8 arrays."""
    for operand in (each for each in operands if "uint64" in each.dtype.options and each.number):
        assert operand.number
        is_wrapped = any(symbol.kind == _WRAPPED for symbol, _ in operand.number.terms)
        if (is_wrapped or operand.dtype.only) and of_scalar(state, operand) > 2**63:
            return True
    return False


def product(machine: Machine, a: Affine, b: Affine) -> Affine:
    if a.constant is not None or b.constant is not None:
        return b * a.offset if a.constant is not None else a * b.offset
    state = machine.state
    if known := launch.product(state.symbols, a, b):
        return known
    a, b = sorted((a, b), key=lambda factor: factor.terms[-1][0].serial)
    nonnegative = state.is_nonnegative(a) and state.is_nonnegative(b)
    return state.symbols.built("product", a, b, nonnegative, lows=[ZERO] * nonnegative)


def _integer(machine: Machine, name: str, numbers: list[Affine]) -> Affine | None:
    state = machine.state
    match name, numbers:
        case "+", [a, b]:
            return a + b
        case "-", [a, b]:
            return a - b
        case "negative", [a]:
            return a * -1
        case "*", [a, b]:
            return product(machine, a, b)
        case "**", [Affine(terms=(), offset=base), Affine(terms=(), offset=power)] if (
            0 <= power < 64
        ):
            return Affine((), base**power)
        case "%", [a, b] if state.is_positive(b):
            remainder = state.symbols.fresh(ZERO, b - 1)
            remainder.magnitude = magnitude(state, b)
            return remainder.value
        case "//", [Affine(terms=(), offset=top), Affine(terms=(), offset=bottom)] if bottom:
            return Affine((), top // bottom)
        case "//" | "%", [a, b] if machine.on_cuda and all(map(state.is_nonnegative, numbers)):
            return state.symbols.fresh(ZERO, a if name == "//" else b).value  # 0 if `b` is 0
        case "//", [a, b]:
            known = state.is_positive(b) and state.is_nonnegative(a)
            scaled = (b.offset, a - (b.offset - 1), a) if known and not b.terms else None
            return state.symbols.built(
                "quotient", a, b, known, lows=[ZERO] * known, highs=[a] * known, scaled=scaled
            )
    return None


def _joined_tuples(operands: Sequence[Value]) -> Items | None:
    """As in `(9,) + x.shape`."""
    first, second = (None if getattr(v, "is_list", False) else items_of(v) for v in operands)
    return None if first is None or second is None else Items(first + second)


def _on_arrays(machine: Machine, name: str, operands: Sequence[Value]) -> Value:
    machine.read(*operands)
    typed = [operand for operand in operands if isinstance(operand, (Scalar, Array))]
    if len(typed) < len(operands) or not any(map(has_axes, typed)):
        machine.note(RAISES)
        return _partly_known(machine, name, operands)
    arrays = [operand for operand in typed if isinstance(operand, Array)]
    dtype = dtypes.lifted(dtypes.ufunc_result, name, *(operand.dtype for operand in typed))
    _note_complex_division(machine, name, dtype)
    return machine.allocate(dtype, *broadcast(machine, arrays), like=arrays)


def _note_complex_division(machine: Machine, name: str, result: dtypes.DType) -> None:
    """It raises on zero even as a ufunc."""
    if name in ("/", "divide", "true_divide") and not result.within(dtypes.FLOATS):
        machine.note(RAISES)


def _partly_known(machine: Machine, name: str, operands: Sequence[Value]) -> Value:
    """The result is an array if an operand is, but its rank may be higher."""
    symbols = machine.state.symbols
    vague = next((operand for operand in operands if isinstance(operand, Unknown)), None)
    shapes = (operand.array for operand in operands if isinstance(operand, ShapeOf))
    if any(map(has_axes, operands)):
        return machine.allocate(dtypes.ANY, *machine.some_shape(vague), like=operands)
    if name in _COMPARISONS:  # two tuples or strings give a scalar too
        operands = [each for each in operands if not isinstance(each, Unknown) or each.view]
    return Unknown(symbols.fresh(), operands=tuple(operands), cause=vague or next(shapes, None))


def broadcast(machine: Machine, arrays: Sequence[Array]) -> tuple[tuple[Affine, ...], Tail | None]:
    first = arrays[0]
    aligned = all(a.tail == first.tail and len(a.shape) == len(first.shape) for a in arrays)
    if any(array.tail for array in arrays) and not aligned:
        machine.note(RAISES)
        return machine.some_shape(next(array for array in arrays if array.tail))
    columns = zip_longest(*(reversed(array.shape) for array in arrays), fillvalue=ONE)
    shape = [reduce(lambda a, b: _broadcast_axis(machine, a, b), column) for column in columns]
    return tuple(reversed(shape)), first.tail


def _broadcast_axis(machine: Machine, a: Affine, b: Affine) -> Affine:
    if a == ONE:
        return b
    if b == ONE or machine.are_equal(a, b):
        return a
    machine.note(RAISES)
    if a.constant or b.constant:
        return a if a.constant else b
    return machine.state.symbols.built("broadcast", a, b, lows=[ZERO])
