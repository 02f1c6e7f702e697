"""Calls that turn views of arrays into numbers, where the views cost more than the work."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Array, Callee, Scalar, Value, items_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import assigned
from kfix.syntax.tree import LOOPS, walk


def branches_on_rows(facts: KernelFacts, call: ast.Call, callee: Value) -> bool:
    """Numba counts references to a view that is live across a branch, and cannot prune that."""
    nodes = _straight_code(facts, call, callee)
    return (
        any(isinstance(node, (ast.If, ast.IfExp, ast.BoolOp)) for node in nodes)
        and not any(isinstance(node, ast.Slice) for node in nodes)
        and not facts.effects(call).array_steps
    )


def reduces_rows(facts: KernelFacts, call: ast.Call, callee: Value) -> bool:
    """Through temporaries. In the caller, the sum that replaces them can join the nest."""
    return facts.effects(call).allocations > 0 and bool(_straight_code(facts, call, callee))


def _straight_code(facts: KernelFacts, call: ast.Call, callee: Value) -> list[ast.AST]:
    """The nodes of a kernel without loops, if it is passed a view and returns numbers."""
    result = facts.value(call)
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if not (
        isinstance(callee, Callee)
        and all(isinstance(item, Scalar) for item in items_of(result) or [result])
        and any(_is_view(facts, argument) for argument in given)
    ):
        return []
    nodes = list(walk(facts.program.current(callee.kernel)))
    return [] if any(isinstance(node, LOOPS) for node in nodes) else nodes


def _is_view(facts: KernelFacts, node: ast.expr) -> bool:
    """Taken in place, under a name, or by an iterator."""
    if not isinstance(facts.value(node), Array):
        return False
    if not isinstance(node, ast.Name):
        return facts.selection(node) is not None
    definitions = facts.flow.definitions_seen(node) - {facts.function}
    return any(
        isinstance(facts.statement_of(definition), ast.For)
        or facts.selection(assigned(facts, definition) or definition)
        for definition in definitions
    )
