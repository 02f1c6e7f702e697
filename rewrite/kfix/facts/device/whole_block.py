"""What stands in the way of code that all threads of a block must run at a kernel's two ends."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from kfix.facts.device.global_memory import may_synchronise
from kfix.facts.device.thread_end import may_end_thread
from kfix.facts.device.thread_identity import uneven_precondition
from kfix.facts.domain.values import Array
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import parts_of
from kfix.facts.structure.pruning import preamble_length
from kfix.facts.uses.order import combined_effects
from kfix.syntax.tree import walk_statements


def early_exit(facts: KernelFacts) -> str | None:
    """Code by which some threads of a block may end before others have begun or finished."""
    body = facts.function.body
    start = preamble_length(body)
    if test := uneven_precondition(facts):
        return _shown(test)
    unreached = (s for s in walk_statements(body[start:]) if not facts.is_reached(s))
    ending = [s for s in walk_statements(body[start:]) if may_end_thread(facts, s)]
    return next(map(_shown, [*unreached, *ending[-1:]]), None)


def other_use(facts: KernelFacts, array: Array, updates: Mapping[ast.stmt, ast.Call]) -> str | None:
    """Code beside these atomics that may touch the array, or tell other threads of them."""
    body = facts.function.body
    for part in (p for s in body[preamble_length(body) :] for p in parts_of(facts, s)):
        own = updates.get(part.statement)
        effects = combined_effects(facts, own.args[1:]) if own else part.effects
        state, touched = facts.state(part.statement), effects.reads | effects.writes
        if may_synchronise(facts, part) or any(state.may_overlap(m, array.memory) for m in touched):
            return _shown(part.code)
    return None


def _shown(code: ast.AST) -> str:
    return ast.unparse(code).partition("\n")[0][:48]
