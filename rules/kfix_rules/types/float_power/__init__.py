from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.uses.float_flow import constant_value
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.transforms.nests import builtin_call
from kfix.transforms.sites import cast, operations, replaced
from kfix_rules.types.float_power.powers import POWERS, exponent_of, named_exponent, result_dtype

_LARGEST = 32
_RISK = "the last digits"
_ROOT_RISK = "the last digits, and the roots of -inf and -0.0"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    on_cuda = facts.kernel.options.target is Target.CUDA
    if not (on_cuda or facts.is_hot(statement)):
        return
    for power in operations(facts, statement, (ast.Pow,), POWERS):
        exponent, base = exponent_of(facts, power.right, power.function), facts.value(power.left)
        name = (
            named_exponent(facts, power) if context.settings.is_measured and not on_cuda else None
        )
        if name:
            exponent = constant_value(facts, name)
        if not exponent or abs(exponent) > _LARGEST or not (4 * exponent).is_integer():
            continue
        if isinstance(base, Array) or getattr(base, "constant", None) is not None:
            continue
        if not on_cuda and exponent in (-1, 0.5, 1, 2):
            continue  # LLVM does these itself
        if "rounding" not in context.settings.allow:
            if on_cuda or not facts.kernel.options.may_be_on("fastmath"):
                yield Advice(f"{power.shown} calls `pow`; `--allow rounding` avoids that")
            return
        dtype = result_dtype(base, facts.value(power.right), power.function)
        if dtype is None:
            token = [base.dtype.token] if isinstance(base, Scalar) else []
            need = needs.rank(context, base, 0) or needs.dtype(
                context, facts.state(statement), token
            )
            reason = f"{power.shown} is not known to be a real number of one dtype"
            yield Refusal(reason, None if on_cuda else need)  # there, an `assert` fails unseen
        elif dtype in dtypes.FLOATS and _pays(context, statement, exponent, dtype):
            converted = cast(context, dtype, power.left)
            if name:  # the name stays, so that an edit of the constant still counts
                new: ast.expr = ast.BinOp(converted, ast.Pow(), builtin_call(context, "int", name))
            else:
                new = _cheaper(context, converted, exponent, dtype)
            yield Change(
                f"compute {power.shown} without `pow`",
                {statement: [replaced(statement, {power.node: new})]},
                risk=_RISK if exponent.is_integer() else _ROOT_RISK,
            )


def _pays(context: Context, statement: ast.stmt, exponent: float, dtype: str) -> bool:
    """On a GPU, two roots or a root and a division are more code than one float32 `pow`."""
    facts = context.facts
    is_long = not (2 * exponent).is_integer() or (exponent < 0 and not exponent.is_integer())
    is_short_pow = dtype == "float32" and facts.kernel.options.target is Target.CUDA
    return not (is_long and is_short_pow) or facts.is_hot(statement)


def _cheaper(context: Context, base: ast.expr, exponent: float, dtype: str) -> ast.expr:
    """Numba turns a literal integer exponent into products."""
    on_cuda = context.facts.kernel.options.target is Target.CUDA
    if exponent < 0:
        positive = _cheaper(context, base, -exponent, dtype)
        one = cast(context, dtype, ast.Constant(1)) if dtype == "float32" else ast.Constant(1.0)
        if on_cuda and not context.facts.kernel.options.may_be_on("debug"):
            return ast.BinOp(one, ast.Div(), positive)
        if on_cuda:
            raise Refusal("with `debug`, a division by zero raises")
        return build.call(context.library("numpy.divide"), one, positive)  # `/` raises at zero
    if exponent.is_integer():
        return ast.BinOp(base, ast.Pow(), ast.Constant(int(exponent))) if exponent > 1 else base
    # Uncompiled, `math.sqrt` raises for a negative number; CUDA has no other.
    root = build.call(context.library("math.sqrt" if on_cuda else "numpy.sqrt"), base)
    if exponent == 1.5 and isinstance(base, ast.Name):
        return ast.BinOp(base, ast.Mult(), root)
    return _cheaper(context, root, 2 * exponent, dtype)


RULE = Rule(
    name="float-power",
    target=None,
    propose=propose,
    summary="Under `--allow rounding`, compute float powers by products and square roots.",
    why="""
        `x ** 6.0`, `math.pow(x, 2)` and `np.power(x, 1.5)` call the library's general `pow`, which
        takes as long as dozens of multiplications and keeps a loop from being vectorised. On a CPU,
        the compiler deals with the exponents -1, 0.5 and 2 itself.
    """,
    safety="""
        The exponent must be a literal multiple of 0.25, up to 32 either way, and the base a real
        number. The result keeps its dtype, and a zero base still does not raise. The last digits
        move; the root of -inf becomes NaN, and that of -0.0 keeps its sign. On a CPU, `kfix tune`
        also takes a whole, positive float constant of the module, as `x ** int(ORDER)`.
    """,
    before="""
        @njit("f8(f8[:])")
        def energy(r):
            total = 0.0
            for i in range(len(r)):
                total += r[i] ** 6.0 - math.pow(r[i], 2.5)
            return total
    """,
    after="""
        @njit("f8(f8[:])")
        def energy(r):
            total = 0.0
            for i in range(len(r)):
                total += r[i] ** 6 - np.sqrt(r[i]) ** 5
            return total
    """,
)
