"""Numba's result types. A test holds every entry against Numba's own typer.

Each function answers for concrete dtypes with a dtype, with None where Numba would not compile
the operation, or with UNSURE.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from itertools import product

from kfix.facts.domain.immutable import immutable

SIGNED = frozenset({"int8", "int16", "int32", "int64"})
UNSIGNED = frozenset({"uint8", "uint16", "uint32", "uint64"})
INTEGERS = SIGNED | UNSIGNED
WHOLE = INTEGERS | {"bool"}
FLOATS = frozenset({"float32", "float64"})
COMPLEX = frozenset({"complex64", "complex128"})
INEXACT = FLOATS | COMPLEX
REAL = WHOLE | FLOATS
ALL = WHOLE | INEXACT
SQRT_AGREES = FLOATS | {"int32", "uint32", "int64", "uint64"}  # `np.sqrt` with `math.sqrt`
UNSURE = "?"

# NumPy tries the loops of a ufunc in this order.
LOOP_ORDER = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float32", "float64", "complex64", "complex128"),
)
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
BITWISE = frozenset({"&", "|", "^"})
SHIFTS = frozenset({"<<", ">>"})
LOGICAL = frozenset({"logical_and", "logical_or", "logical_xor", "logical_not"})
REMAINDERS = frozenset({"mod", "remainder", "fmod"})

_FLOATING = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh rint"
_INVERSES = "arcsin arccos arctan arcsinh arccosh arctanh"
_LOOPS: dict[str, frozenset[str]] = {
    **dict.fromkeys(("+", "*", "add", "multiply", "abs", "absolute"), ALL),
    **dict.fromkeys(("minimum", "maximum", "fmin", "fmax", *LOGICAL), ALL),
    **dict.fromkeys(("-", "**", "negative", "positive", "square", "sign"), ALL - {"bool"}),
    **dict.fromkeys(("subtract", "power", "conj", "conjugate"), ALL - {"bool"}),
    **dict.fromkeys(
        ("/", "divide", "true_divide", *_FLOATING.split(), *_INVERSES.split()), INEXACT
    ),
    **dict.fromkeys(("//", "%", *REMAINDERS), INTEGERS | FLOATS),
    **dict.fromkeys((*BITWISE, "invert"), WHOLE),
    **dict.fromkeys(SHIFTS, INTEGERS),
    **dict.fromkeys(("arctan2", "hypot", "copysign", "fabs", "cbrt", "deg2rad", "rad2deg"), FLOATS),
    **dict.fromkeys(("floor", "ceil", "trunc", "radians", "degrees", "logaddexp"), FLOATS),
    **dict.fromkeys((*COMPARISONS, "equal", "isnan", "isinf", "isfinite"), ALL),
}


def bits(dtype: str) -> int:
    """The width of a number, or of one part of a complex number."""
    return 1 if dtype == "bool" else int(dtype.lstrip("uintfloacmpex")) // (1 + (dtype in COMPLEX))


@cache
def magnitude(options: frozenset[str]) -> int:
    """A bound on the absolute value of an integer of one of these types."""
    return max((2 ** (bits(t) - (t in SIGNED)) for t in options & WHOLE), default=2**64)


def _inexact(operands: Iterable[str], narrow: bool) -> str:
    if COMPLEX.intersection(operands):
        return "complex64" if narrow else "complex128"
    return "float32" if narrow else "float64"


@cache
def scalar_result(operator: str, a: str, b: str | None = None) -> str | None:
    """The type of a Python operator on scalars; unary ones go by their ufunc's name."""
    if b is None:
        if operator == "invert" and a not in INTEGERS:
            return "bool" if a == "bool" else None
        return a if a in INEXACT else "uint64" if a in UNSIGNED else "int64"
    if operator in COMPARISONS:
        return "bool"
    if a in WHOLE and b in WHOLE:
        if operator == "/":
            return "float64"
        if operator in BITWISE and a == b == "bool":
            return "bool"
        if operator == "**" and "int64" in (a, b):
            return "int64"
        if operator in ("**", *SHIFTS) and "bool" in (a, b):
            return UNSURE
        unsigned = a in UNSIGNED and (b in UNSIGNED or operator in SHIFTS)
        return "uint64" if unsigned else "int64"
    if operator in BITWISE | SHIFTS or (operator in ("//", "%") and COMPLEX & {a, b}):
        return None
    if operator == "**" and a == "float32" and b in WHOLE:
        return "float32"
    narrow = all(bits(t) == 32 if t in INEXACT else bits(t) <= 16 and t != "uint16" for t in (a, b))
    return _inexact((a, b), narrow)


def _casts_safely(source: str, target: str) -> bool:
    if source in (target, "bool"):
        return True
    if source in INTEGERS and target in INTEGERS:
        return bits(target) > bits(source) and (source in UNSIGNED or target in SIGNED)
    if source in INTEGERS and target in INEXACT:
        return bits(target) == 64 or bits(source) <= 16
    return (
        source in INEXACT
        and (target in COMPLEX or (source in FLOATS and target in FLOATS))
        and bits(target) >= bits(source)
    )


def loop_takes(loop: Sequence[str], operands: Sequence[str]) -> bool:
    """Unlike NumPy, Numba lets any integer join any float."""
    mixed = bool(INEXACT.intersection(operands))
    return all(
        _casts_safely(given, taken) or (mixed and given in INTEGERS and taken in INEXACT)
        for given, taken in zip(operands, loop, strict=True)
    )


@cache
def ufunc_loop(name: str, *operands: str) -> str | None:
    """The type that a ufunc computes in."""
    loops = (loop for loop in LOOP_ORDER if loop in _LOOPS[name])
    return next((loop for loop in loops if loop_takes([loop] * len(operands), operands)), None)


@cache
def ufunc_result(name: str, *operands: str) -> str | None:
    """The type of a ufunc on scalars or arrays, and of an operator on arrays."""
    if name in ("floor", "ceil", "trunc") and operands[0] in WHOLE:
        return UNSURE  # NumPy 2.1 changed it
    if name in ("-", "subtract", "negative", "positive") and set(operands) == {"bool"}:
        return UNSURE
    loop = ufunc_loop(name, *operands)
    if name in COMPARISONS | LOGICAL or name.startswith(("is", "equal")):
        return "bool"
    return f"float{bits(loop)}" if name.startswith("abs") and loop in COMPLEX else loop


@cache
def unified(a: str, b: str) -> str:
    """The type of a variable that is assigned both."""
    if INEXACT & {a, b}:
        return _inexact((a, b), all(bits(t) <= (32 if t in INEXACT else 16) for t in (a, b)))
    return next(t for t in LOOP_ORDER if _casts_safely(a, t) and _casts_safely(b, t))


def real_part(dtype: str) -> str:
    return f"float{bits(dtype)}" if dtype in COMPLEX else dtype


def sum_result(dtype: str) -> str:
    return dtype if dtype in INEXACT else "uint64" if dtype in UNSIGNED else "int64"


@immutable
class DType:
    """The dtypes that a value may have. Two values with the same `token` have the same one."""

    options: frozenset[str]
    token: Hashable | None = None

    @property
    def only(self) -> str | None:
        return next(iter(self.options)) if len(self.options) == 1 else None

    def within(self, dtypes: Iterable[str]) -> bool:
        return self.options.issubset(dtypes)

    def is_same(self, other: DType) -> bool:
        if self.only:
            return self.only == other.only
        return self.token is not None and self.token == other.token


@cache
def exactly(dtype: str) -> DType:
    return DType(frozenset({dtype}))


ANY = DType(ALL)
BOOL, INT64, FLOAT64 = exactly("bool"), exactly("int64"), exactly("float64")


def lifted(rule: Callable[..., str | None], name: str | None, *operands: DType) -> DType:
    """`rule(name, ...)` over every dtype that the operands may have."""
    linked = len(operands) == 2 and operands[0].is_same(operands[1])
    options, kept = _outcomes(rule, name, tuple(o.options for o in operands), linked)
    if options is None:
        return ANY
    if len(options) == 1:
        return DType(options)
    for position in kept:
        if operands[position].token is not None:
            return DType(options, operands[position].token)
    tokens = tuple(operand.only or operand.token for operand in operands)
    return DType(options, None if None in tokens else (rule, name, *tokens))


@cache
def _outcomes(
    rule: Callable[..., str | None],
    name: str | None,
    operands: tuple[frozenset[str], ...],
    linked: bool,
) -> tuple[frozenset[str] | None, list[int]]:
    """The possible results, and the operands whose dtype the result always has."""
    cases = [(t, t) for t in operands[0]] if linked else product(*operands)
    results = {case: rule(*[name] * (name is not None), *case) for case in cases}
    valid = {case: result for case, result in results.items() if result}
    if not valid or UNSURE in valid.values():
        return None, []
    kept = [n for n in range(len(operands)) if all(c[n] == r for c, r in valid.items())]
    return frozenset(valid.values()), kept


def merged(a: DType, b: DType) -> DType:
    """The dtype of a variable where two paths meet. Plain Python keeps either type."""
    if a.is_same(b):
        return DType(a.options | b.options, a.token)
    return DType(a.options | b.options | lifted(unified, None, a, b).options)
