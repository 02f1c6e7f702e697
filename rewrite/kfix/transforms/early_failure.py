"""Whether a loop may raise sooner or later than it did, with nobody the wiser."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.state import State
from kfix.facts.domain.values import integer_of
from kfix.facts.loops.accesses import Loop
from kfix.facts.loops.hazards import (
    bare_divisions,
    operands_of,
)
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.motion import entry_margin
from kfix.facts.loops.obstacles import bounds_obstacle, failure_obstacle
from kfix.facts.loops.python_failures import has_arithmetic_on_booleans, minds_numpy_integers
from kfix.lowering.operands import shown
from kfix.rule import Refusal
from kfix.transforms.legality import refusal_for


def ensure_failure_is_alike(context: Context, body: LoopBody) -> None:
    """Iterations that an exception used to cut off may now run, so they must do no harm."""
    if obstacle := failure_obstacle(context.facts, body.loop):
        raise refusal_for(context, body.state, obstacle)


def ensure_in_bounds(context: Context, code: Sequence[ast.AST], state: State) -> None:
    """For code that moves to where only `state` holds."""
    if obstacle := bounds_obstacle(context.facts, code, state):
        raise refusal_for(context, state, obstacle)


def ensure_python_still_raises(
    context: Context, loop: Loop, sources: Collection[ast.AST], are_bare: bool = False
) -> None:
    """`sources` are about to become NumPy scalars, which plain Python divides by zero quietly."""
    facts = context.facts
    for division in bare_divisions(facts, loop, sources, are_bare):
        divisor, state = operands_of(division)[1], facts.state(facts.statement_of(division))
        reason = f"run as plain Python, dividing by {shown(divisor)} would no longer raise"
        if number := integer_of(facts.value(divisor)):
            raise needs.not_negative(context, state, [number - 1], reason)
        raise Refusal(reason)


def ensure_table_is_alike(context: Context, loop: Loop, dtype: DType) -> None:
    """For a change after which a bare number of `dtype` comes from an array."""
    ensure_booleans_still_add(context)
    if dtype.options & dtypes.INTEGERS and minds_numpy_integers(context.facts, loop):
        raise Refusal("run as plain Python, an integer from an array would give other types")


def ensure_booleans_still_add(context: Context) -> None:
    """For a change after which bare numbers are NumPy scalars."""
    if has_arithmetic_on_booleans(context.facts):
        raise Refusal("run as plain Python, NumPy's booleans would not add up as numbers")


def ensure_not_empty(context: Context, loop: ast.For, state: State) -> None:
    facts, reason = context.facts, "the loop may make no turn"
    if (gap := entry_margin(facts, loop, state, rising_only=True)) is None:
        raise Refusal(reason)
    if facts.effects(loop.iter).is_observable:
        raise Refusal("its range may raise first")
    if not state.is_nonnegative(gap):
        raise needs.not_negative(context, state, [gap], reason)
