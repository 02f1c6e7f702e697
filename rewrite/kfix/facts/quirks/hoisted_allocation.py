"""Arrays that Numba may allocate once for a thread, although each iteration needs its own.

It moves `np.empty(m)` out of a `prange` body, even from a serial loop there, unless a call takes
the array. After `old = new`, the next iteration then writes over what `old` holds.
"""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Array
from kfix.facts.functions.forms import Generate
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.escape import is_passing_view
from kfix.syntax.tree import own_nodes, walk, walk_statements


def kept_allocation(facts: KernelFacts, only_unset: bool = False) -> ast.stmt | None:
    """A statement that keeps an array of a serial loop in `prange` under a second name."""
    for statement in walk_statements(facts.function.body):
        threaded = (
            facts.threads.loops_around(statement) if isinstance(statement, ast.Assign) else ()
        )
        if not threaded or not facts.is_reached(statement):
            continue
        around = facts.loops_around(statement)
        serial = around[: around.index(threaded[0])]
        made = set(walk(serial[-1])) - set(walk(statement)) if serial else set()
        for name in own_nodes(statement) if made else ():
            if not (isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)):
                continue
            if isinstance(array := facts.value(name), Array) and not is_passing_view(facts, name):
                sites = made & {root[1] for root in array.memory.roots if isinstance(root, tuple)}
                if any(not only_unset or _is_unset(facts, site) for site in sites):
                    return statement
    return None


def _is_unset(facts: KernelFacts, site: ast.AST) -> bool:
    return isinstance(site, ast.Call) and facts.library_function(site.func).form is Generate.UNSET
