"""The test that a loop runs at least once, for code that must not run otherwise."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.device.first_iteration import is_entered
from kfix.facts.domain.values import Scalar, integer_of
from kfix.rule import Refusal
from kfix.transforms.sites import cast


def entry_test(context: Context, loop: ast.For | ast.While) -> ast.expr | None:
    """None if the loop is known not to be empty."""
    facts = context.facts
    header = loop.test if isinstance(loop, ast.While) else loop.iter
    if facts.effects(header).writes:
        raise Refusal("the loop's header would be evaluated twice")
    if isinstance(loop, ast.While):
        return None if isinstance(header, ast.Constant) and header.value else header
    if is_entered(facts, loop):
        return None
    if not (iterations := facts.iterations(loop)) or not isinstance(header, ast.Call):
        raise Refusal("the loop may be empty")
    if not header.args[1:]:
        return ast.Compare(_whole(context, header.args[0]), [ast.Gt()], [ast.Constant(0)])
    state, step = facts.state(loop), iterations.step
    if not (step and (state.is_positive(step) or state.is_negative(step))):
        raise Refusal("the sign of the step is not known")
    as_signed = not any(isinstance(bound, ast.Constant) for bound in header.args[:2])
    start, stop = (_whole(context, bound, as_signed) for bound in header.args[:2])
    return ast.Compare(start, [ast.Lt() if state.is_positive(step) else ast.Gt()], [stop])


def _whole(context: Context, bound: ast.expr, as_signed: bool = False) -> ast.expr:
    """`range` drops a fraction, and Numba compares an int64 with a uint64 as floats."""
    value = context.facts.value(bound)
    may_be_wide = as_signed and isinstance(value, Scalar) and "uint64" in value.dtype.options
    return cast(context, "int64", bound) if may_be_wide or not integer_of(value) else bound
