"""The author's own `np.empty(...)`, where it can move out of its loop as it is."""

from __future__ import annotations

import ast

from kfix.facts.functions.forms import Generate
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.motion import means_the_same_before
from kfix.facts.loops.nest import Nest
from kfix.facts.uses.order import combined_effects
from kfix.syntax.tree import LOOPS, names_in, origin


def as_written(facts: KernelFacts, made: list[ast.stmt], loop: ast.stmt) -> ast.expr | None:
    """Given that an array of its shape and dtype may be made before `loop`."""
    match made:
        case [ast.Assign(value=ast.Call() as call)] if origin(call) and isinstance(loop, LOOPS):
            parts = [*call.args, *(keyword.value for keyword in call.keywords)]
        case _:
            return None
    nest, effects = Nest(facts, loop), combined_effects(facts, parts)
    if facts.library_function(call.func).form is not Generate.UNSET:
        return None
    if effects.is_observable or effects.reads or effects.allocations:
        return None
    variables = names_in(call) & facts.frame.local_names
    is_steady = variables <= facts.readable(nest.state).keys() - nest.assigned
    return call if is_steady and means_the_same_before(nest, call) else None
