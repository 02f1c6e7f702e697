"""Statements that Numba may drop before it types a kernel, so that they need not compile.

It sweeps a function when it inlines a closure or a comprehension there: beside one, an unused
`m = x.shape[1]` compiles for a vector.
"""

from __future__ import annotations

import ast

from kfix.facts.structure.defuse import DefUse
from kfix.syntax.tree import own_nodes, parameters, walk, walk_statements


def maybe_untyped(function: ast.FunctionDef, flow: DefUse) -> frozenset[ast.stmt]:
    """Of a function that holds a closure or a comprehension."""
    statements = list(walk_statements(function.body))
    doubtful = {s for s in statements if isinstance(s, (ast.Assign, ast.AugAssign, ast.Expr))}
    reads = {node for s in statements if s not in doubtful for node in own_nodes(s)}

    def is_used(target: ast.expr) -> bool:
        match target:
            case ast.Name():
                return not reads.isdisjoint(flow.reads_of(target))
            case ast.Tuple(elts=parts):
                return any(map(is_used, parts))
            case ast.Subscript(value=ast.Name(id=name)) if name not in parameters(function):
                return not reads.isdisjoint(flow.mentions[name])
            case ast.Subscript(value=ast.Subscript() as view):
                return is_used(view)
        return True

    def is_kept(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=parts)], value=ast.Tuple()):
                return all(map(is_used, parts))
            case ast.Assign(targets=targets):
                return any(map(is_used, targets))
            case ast.AugAssign(target=target):
                return is_used(target) or getattr(target, "id", None) in parameters(function)
        return isinstance(getattr(statement, "value", None), ast.Call)

    while kept := set(filter(is_kept, doubtful)):
        doubtful -= kept
        reads.update(node for statement in kept for node in walk(statement))
    return frozenset(doubtful)
