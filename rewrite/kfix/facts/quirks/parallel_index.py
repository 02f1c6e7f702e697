"""Copies of a parallel loop's index. Numba takes each for the index, which may not be assigned."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import names_in, walk, walk_statements


def overwritten_indices(facts: KernelFacts) -> int:
    """How many variables, like `lo` in `lo = i; lo -= 1`, hold an index and are assigned again."""
    statements = walk_statements(facts.function.body)
    loops = (s for s in statements if isinstance(s, ast.For) and facts.threads.may_be_parallel(s))
    return sum(map(_overwritten_in, loops))


def _overwritten_in(loop: ast.For) -> int:
    nodes = [node for statement in loop.body for node in walk(statement)]
    copies = [pair for node in nodes if isinstance(node, ast.Assign) for pair in _copies(node)]
    indices = names_in(loop.target)
    while new := {target for target, source in copies if source in indices} - indices:
        indices |= new
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return sum(stored.count(name) > (name not in names_in(loop.target)) for name in indices)


def _copies(assignment: ast.Assign) -> Iterator[tuple[str, str]]:
    for target in assignment.targets:
        targets, values = (getattr(side, "elts", [side]) for side in (target, assignment.value))
        for name, value in zip(targets, values, strict=False):
            choices = [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]
            for source in choices:
                if isinstance(name, ast.Name) and isinstance(source, ast.Name):
                    yield name.id, source.id
