"""The obstacles that the facts find, as refusals that say which precondition would lift them."""

from __future__ import annotations

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.state import State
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
