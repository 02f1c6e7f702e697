"""What can stand in the way of a new order, and when an exception does."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from kfix.facts.domain.affine import Affine
from kfix.facts.domain.state import State
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Loop
from kfix.facts.loops.dependence import Dependence
from kfix.facts.loops.hazards import (
    index_margins,
    may_divide_bare_numbers,
    raises_only_on_zero,
    writes_own_arrays_only,
)
from kfix.facts.loops.python_failures import may_raise_in_python


@dataclass(frozen=True)
class Obstacle:
    """Each field but `reason` is a way in which it could be lifted."""

    reason: str
    dependence: Dependence | None = None  # if its two arrays were known to be separate
    margins: Sequence[Affine] = ()  # if none of these could be negative
    rounding: str | None = None  # if results may round differently; this says how they would


def failure_obstacle(facts: KernelFacts, loop: Loop) -> Obstacle | None:
    """Iterations that an exception used to cut off may now run, so they must do no harm.

    `out[i] = 1 / x[i]` does none if `out` is the kernel's own, and `i` is within both arrays.
    """
    effects = facts.effects(loop)
    if not effects.raises:
        return None
    if not writes_own_arrays_only(facts, effects):
        return Obstacle("if it raised, the caller would find other elements written")
    return overrun_obstacle(facts, loop)


def overrun_obstacle(
    facts: KernelFacts, loop: Loop, trusted: Collection[ast.AST] = ()
) -> Obstacle | None:
    """To running on past a division by zero, apart from what that writes."""
    if facts.effects(loop).array_steps or not raises_only_on_zero(facts, [loop]):
        return Obstacle("it may raise more than one kind of exception")
    if has_rival_in_python(facts, loop.body):
        return Obstacle("run as plain Python, it may raise more than one kind of exception")
    return bounds_obstacle(facts, loop.body, trusted=trusted)


def has_rival_in_python(facts: KernelFacts, code: Sequence[ast.AST]) -> bool:
    """Whether plain Python may raise both for a zero divisor and for something else.

    It raises for neither where an operand is NumPy's, so that such a call has no promise to keep.
    """
    return may_raise_in_python(facts, code) and may_divide_bare_numbers(facts, code)


def bounds_obstacle(
    facts: KernelFacts,
    code: Iterable[ast.AST],
    state: State | None = None,
    trusted: Collection[ast.AST] = (),
) -> Obstacle | None:
    """`state` is where the code is to run, if not where it stands."""
    margins = index_margins(facts, code, state, trusted)
    if margins == []:
        return None
    return Obstacle("a subscript is not known to be within bounds", margins=margins or ())
