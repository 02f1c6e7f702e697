"""Numba cannot compile `isinstance` in a function with a variable that may be unbound."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.exits import always_leaves
from kfix.syntax.tree import SCOPES, blocks, bound_names, children, parameters


def has_isinstance(facts: KernelFacts) -> bool:
    return bool(facts.flow.mentions.get("isinstance"))


def unbound_reads(facts: KernelFacts) -> set[str]:
    """The variables that some path reads before it assigns them, as after `if n: m = 1`."""
    found: set[str] = set()
    _follow(facts.function.body, set(parameters(facts.function)), found)
    return found & facts.frame.local_names


def _follow(block: Sequence[ast.stmt], bound: set[str], found: set[str]) -> set[str]:
    """Gives what is bound at the end of the block."""
    for statement in block:
        found.update(name for name in _reads(statement) if name not in bound)
        if isinstance(statement, ast.If):
            ends = [(_follow(b, bound, found), b) for b in (statement.body, statement.orelse)]
            going_on = [end for end, branch in ends if not always_leaves(branch)]
            bound = set.intersection(*going_on) if going_on else bound
        elif blocks(statement) and not isinstance(statement, SCOPES):
            own = bound_names(statement.target) if isinstance(statement, ast.For) else set()
            for inner in blocks(statement):
                _follow(inner, bound | own, found)
        else:
            bound = bound | bound_names(statement)
    return bound


def _reads(node: ast.AST) -> Iterator[str]:
    for child in () if isinstance(node, SCOPES) else children(node):
        if isinstance(child, ast.Name):
            if isinstance(child.ctx, ast.Load) or isinstance(node, ast.AugAssign):
                yield child.id
        elif not isinstance(child, ast.stmt):
            yield from _reads(child)
