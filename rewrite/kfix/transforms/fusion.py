"""Whether two loops over one range can become one."""

from __future__ import annotations

import ast

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.dependence import dependences_if_fused
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.motion import has_steady_bounds
from kfix.facts.uses.order import combined_effects
from kfix.rule import Refusal
from kfix.syntax.tree import bound_names, names_in
from kfix.transforms.nests import refuse_under_boundscheck


def ensure_fusable(
    context: Context, first: LoopBody, second: LoopBody, between: list[ast.stmt]
) -> None:
    facts, loops = context.facts, (first, second)
    refuse_under_boundscheck(context)
    if not all(each.is_scalar_code and is_confined(facts, each.loop) for each in loops):
        raise Refusal("the loops are not known to do only arithmetic on elements")
    if any(each.effects.raises or each.leaves_by(ast.Continue) for each in loops):
        raise Refusal("one of the loops may raise, or skip the rest of an iteration")
    if not (has_steady_bounds(first, first) and has_steady_bounds(second, second)):
        raise Refusal("their ranges may differ")
    effects, mentioned = combined_effects(facts, between), names_in(first.loop)
    if effects.is_observable or effects.reads or bound_names(*between) & mentioned:
        raise Refusal("the code between the loops cannot run first")
    later = names_in(*between, *second.loop.body) - {second.variable}
    if first.assigned & later or second.reassigned & mentioned:
        raise Refusal("the loops share a variable")
    if second.variable != first.variable and second.variable in mentioned:
        raise Refusal("the loops share a variable")
    for dependence in dependences_if_fused(facts, first.loop, second.loop):
        need = needs.separation(context, *dependence.memories)
        raise Refusal("an iteration of one loop may touch what another of the other does", need)
