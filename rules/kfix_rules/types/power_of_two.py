from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.values import Scalar, Unknown, integer_of
from kfix.rule import Change, Refusal, Rule
from kfix.transforms.sites import Operation, operations, replaced

_WIDTH = 64


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    on_cuda = facts.kernel.options.target is Target.CUDA
    if not (on_cuda or facts.is_hot(statement)):
        return
    for power in operations(facts, statement, (ast.Pow,), ("builtins.pow",)):
        base = getattr(power.left, "value", None) if isinstance(power.left, ast.Constant) else None
        if type(base) is not int or not 2 <= base < 2**32 or base.bit_count() != 1:
            continue
        exponent = facts.value(power.right)
        if _is_fallback(context, power) or getattr(exponent, "constant", None) is not None:
            continue
        if integer_of(exponent):
            shift = _shift(context, statement, power, base.bit_length() - 1)
            new = replaced(statement, {power.node: shift})
            yield Change(f"compute {power.shown} by a shift", {statement: [new]})
        elif isinstance(exponent, Unknown):
            need = None if on_cuda else needs.rank(context, exponent, 0)
            yield Refusal("the exponent may be an array", need)
        elif isinstance(exponent, Scalar) and exponent.dtype.options & dtypes.INTEGERS:
            yield Refusal("the exponent is not known to be an integer")


def _is_fallback(context: Context, power: Operation) -> bool:
    match context.facts.parents[power.node]:
        case ast.IfExp(body=ast.BinOp(op=ast.LShift()), orelse=other):
            return other is power.node
    return False


def _shift(context: Context, statement: ast.stmt, power: Operation, bits: int) -> ast.expr:
    """A shift by 64 or more, or by less than 0, is undefined; such a power is 0."""
    facts, exponent = context.facts, power.right
    number, state = integer_of(facts.value(exponent)), facts.state(statement)
    assert number is not None
    count = exponent if bits == 1 else ast.BinOp(ast.Constant(bits), ast.Mult(), exponent)
    shift = ast.BinOp(ast.Constant(1), ast.LShift(), count)
    limit = ast.Constant(-(-_WIDTH // bits))
    is_signed = not state.is_nonnegative(number)
    if not is_signed and state.at_most(number * bits, fixed(_WIDTH - 1)):
        return shift
    effects = facts.effects(exponent)
    if effects.writes or effects.ordered or effects.costly:
        raise Refusal(f"`{ast.unparse(exponent)}` would be evaluated more than once")
    if is_signed:  # uncompiled, a negative power is a fraction; the least int64 raises
        in_range = ast.Compare(ast.Constant(0), [ast.LtE(), ast.Lt()], [exponent, limit])
        return ast.IfExp(in_range, shift, power.with_operands(power.left, exponent))
    return ast.IfExp(ast.Compare(exponent, [ast.Lt()], [limit]), shift, ast.Constant(0))


RULE = Rule(
    name="power-of-two",
    target=None,
    propose=propose,
    may_lose=True,
    summary="Compute `2 ** b` by a shift.",
    why="""
        An integer power with a run-time exponent is a loop of multiplications, which also keeps
        the loop around it from being vectorised. With exponents of only 0 and 1, the shift can
        be slower.
    """,
    safety="""
        The base must be a literal power of two, and the exponent an integer. Unless that is known
        to be from 0 to 63, a test keeps the result for the others. Past 65536 the original casts
        an infinite float to an integer, which is undefined.
    """,
    before="""
        @njit
        def pack(bits):
            code = 0
            for b in range(len(bits)):
                if bits[b]:
                    code += 2**b
            return code
    """,
    after="""
        @njit
        def pack(bits):
            code = 0
            for b in range(len(bits)):
                if bits[b]:
                    code += 1 << b if b < 64 else 0
            return code
    """,
)
