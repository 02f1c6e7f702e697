"""Whether a loop may raise sooner or later than it did, with nobody the wiser."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.state import State
from kfix.facts.domain.values import integer_of
from kfix.facts.loops.hazards import (
    bare_divisions,
    index_margins,
    operands_of,
    raises_only_on_zero,
    writes_own_arrays_only,
)
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.python_failures import has_arithmetic_on_booleans, may_raise_in_python
from kfix.lowering.operands import shown
from kfix.rule import Refusal


def ensure_failure_is_alike(context: Context, body: LoopBody) -> None:
    """Iterations that an exception used to cut off may now run, so they must do no harm."""
    if not body.effects.raises:
        return
    if not writes_own_arrays_only(context.facts, body.effects):
        raise Refusal("if it raised, the caller would find other elements written")
    if not raises_only_on_zero(context.facts, [body.loop]):
        raise Refusal("it may raise more than one kind of exception")
    if may_raise_in_python(context.facts, body.loop.body):
        raise Refusal("run as plain Python, it may raise more than one kind of exception")
    ensure_in_bounds(context, body.loop.body, body.state)


def ensure_in_bounds(
    context: Context, code: Sequence[ast.AST], state: State, moved: bool = False
) -> None:
    """`state` holds around the code; if it is `moved`, nothing else does."""
    margins = index_margins(context.facts, code, state if moved else None)
    reason = "a subscript is not known to be within bounds"
    if margins is None:
        raise Refusal(reason)
    if margins:
        raise needs.not_negative(context, state, margins, reason)


def ensure_python_still_raises(
    context: Context, loop: ast.For, sources: Collection[ast.AST]
) -> None:
    """`sources` are about to become NumPy scalars, which plain Python divides by zero quietly."""
    facts = context.facts
    for division in bare_divisions(facts, loop, sources):
        divisor, state = operands_of(division)[1], facts.state(facts.statement_of(division))
        reason = f"run as plain Python, dividing by {shown(divisor)} would no longer raise"
        if number := integer_of(facts.value(divisor)):
            raise needs.not_negative(context, state, [number - 1], reason)
        raise Refusal(reason)


def ensure_booleans_still_add(context: Context) -> None:
    """For a change after which bare numbers are NumPy scalars."""
    if has_arithmetic_on_booleans(context.facts):
        raise Refusal("run as plain Python, NumPy's booleans would not add up as numbers")


def ensure_not_empty(context: Context, loop: ast.For, state: State) -> None:
    facts = context.facts
    iterations, reason = facts.iterations(loop), "the loop may make no turn"
    if not (
        iterations
        and iterations.start
        and iterations.stop
        and iterations.step
        and state.is_positive(iterations.step)
    ):
        raise Refusal(reason)
    if facts.effects(loop.iter).is_observable:
        raise Refusal("its range may raise first")
    if not state.is_nonnegative(gap := iterations.stop - iterations.start - 1):
        raise needs.not_negative(context, state, [gap], reason)
