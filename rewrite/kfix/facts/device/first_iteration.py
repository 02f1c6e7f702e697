"""What a loop is sure to evaluate once it is entered."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.motion import entry_margin
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import SCOPES, blocks, children

_EXITS = (ast.Break, ast.Continue, ast.Return)


def always_reaches(facts: KernelFacts, block: list[ast.stmt], nodes: Collection[ast.AST]) -> bool:
    """Whether running the block evaluates one of the nodes, if it raises nothing."""
    for statement in block:
        if any(node in nodes for node in _surely_evaluated(statement)):
            return True
        if any(any(exits_in([statement], kind)) for kind in _EXITS):
            return False
        if isinstance(statement, ast.For) and is_entered(facts, statement):
            if always_reaches(facts, statement.body, nodes):
                return True
        if isinstance(statement, ast.If):
            if all(always_reaches(facts, branch, nodes) for branch in blocks(statement)):
                return True
    return False


def is_entered(facts: KernelFacts, loop: ast.For) -> bool:
    state = facts.state(loop)
    margin = entry_margin(facts, loop, state)
    return margin is not None and state.is_nonnegative(margin)


def _surely_evaluated(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    parts: list[ast.AST]
    match node:
        case ast.If(test=first) | ast.While(test=first) | ast.IfExp(test=first):
            parts = [first]
        case ast.For(iter=first) | ast.BoolOp(values=[first, *_]):
            parts = [first]
        case ast.Compare(left=left, comparators=[right, *_]):
            parts = [left, right]
        case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.Expr() | ast.expr():
            parts = [] if isinstance(node, SCOPES) else children(node)
        case _:
            parts = []
    for part in parts:
        yield from _surely_evaluated(part)
