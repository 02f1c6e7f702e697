"""The obstacles that the facts find, as refusals that say which precondition would lift them."""

from __future__ import annotations

import ast
from collections.abc import Set

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Unknown, Value, items_of
from kfix.facts.infer.containers import is_tuple
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.obstacles import Obstacle
from kfix.facts.loops.reorderings import Reordering
from kfix.rule import Refusal


def ensure_reorderable(context: Context, nest: Nest, order: Reordering) -> str | None:
    """Gives the risk of the change, if it rounds differently and that is allowed."""
    risk = None
    for obstacle in nest.obstacles(order):
        if not (obstacle.rounding and context.may_reorder):
            raise refusal_for(context, nest.state, obstacle)
        risk = risk or obstacle.rounding
    return risk


def refusal_for(context: Context, state: State, obstacle: Obstacle) -> Refusal:
    if obstacle.dependence:
        return Refusal(obstacle.reason, needs.separation(context, *obstacle.dependence.memories))
    if obstacle.margins:
        return needs.not_negative(context, state, obstacle.margins, obstacle.reason)
    return Refusal(obstacle.reason)


def ensure_can_pass_in(facts: KernelFacts, loop: ast.For, names: Set[str]) -> None:
    """Numba hands a parallel loop its variables as the arguments of a gufunc."""
    state = facts.state(loop)

    def may_be_tuple(value: Value) -> bool:
        return items_of(value) is not None or isinstance(value, Unknown)

    for name in sorted(names & state.variables.keys()):
        value = state.refined(state.variables[name])
        may_nest = is_tuple(state, value) or any(map(may_be_tuple, items_of(value) or ()))
        has_no_axes = isinstance(value, Unknown) and state.type_of(value.identity).has_no_axes
        if may_nest or has_no_axes or (isinstance(value, Array) and value.rank == 0):
            raise Refusal(f"Numba may not be able to pass `{name}` into a parallel loop")
