"""What stands in the way of code that all threads of a block must run at a kernel's two ends."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from kfix.facts.device.global_memory import may_synchronise
from kfix.facts.device.thread_identity import uneven_precondition
from kfix.facts.domain.values import Array, Callee
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import parts_of
from kfix.facts.loops.nest import Nest
from kfix.facts.structure.pruning import preamble_length
from kfix.facts.uses.order import combined_effects
from kfix.syntax.tree import LOOPS, walk, walk_statements

_LEAVING = (ast.Return, ast.Raise, ast.Assert)


def early_exit(facts: KernelFacts) -> str | None:
    """Code by which some threads of a block may end before others have begun or finished."""
    body = facts.function.body
    start = preamble_length(body)
    if test := uneven_precondition(facts):
        return _shown(test)
    for statement in walk_statements(body[start:]):
        if isinstance(statement, _LEAVING) or not facts.is_reached(statement):
            return _shown(statement)
        if isinstance(statement, LOOPS) and Nest(facts, statement).may_end_thread():
            return _shown(statement)
    raising = (s for s in body[start:] if facts.effects(s).raises and _may_end_thread(facts, s))
    return next(map(_shown, raising), None)


def _may_end_thread(facts: KernelFacts, statement: ast.stmt) -> bool:
    """Arithmetic raises only in `debug`. A device function may `raise`, or loop with no step."""
    program, values = facts.program, map(facts.value, walk(statement))
    callees = [value.kernel for value in values if isinstance(value, Callee)]
    if facts.kernel.options.may_be_on("debug") or not all(map(program.owns, callees)):
        return True
    nodes = (n for callee in callees for k in program.reached_from(callee) for n in walk(k.node))
    return any(
        isinstance(node, (ast.Raise, ast.Assert))
        or (isinstance(node, ast.For) and getattr(node.iter, "args", ())[2:])
        for node in nodes
    )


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
