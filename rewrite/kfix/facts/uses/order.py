"""Whether code can be evaluated earlier or later than it stands."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence, Set
from functools import reduce
from operator import or_

from kfix.facts.domain.memory import NO_EFFECTS, Effects, Memory
from kfix.facts.domain.state import State
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import SCOPES, bound_names, children, names_in

_CONDITIONAL = (ast.IfExp, ast.BoolOp, ast.JoinedStr, *SCOPES)


def evaluated_expressions(statement: ast.stmt) -> list[ast.expr]:
    """What a statement evaluates exactly once, in order."""
    match statement:
        case ast.Assign(targets=[ast.Subscript() as target], value=value):
            return [value, target]
        case ast.Assign(value=value):
            return [value]  # one of several targets is evaluated after a store to another
        case ast.AugAssign(target=target, value=value):
            return [target, value]
        case ast.Expr(value=only) | ast.Return(value=ast.expr() as only) | ast.If(test=only):
            return [only]
    return []


def _parts(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.stmt):
        return evaluated_expressions(node)
    if isinstance(node, _CONDITIONAL) or (isinstance(node, ast.Compare) and node.ops[1:]):
        return []
    parts: list[ast.expr] = []
    for child in children(node):
        parts += [child] if isinstance(child, ast.expr) else _parts(child)
    return parts


def certain_expressions(node: ast.AST) -> Iterator[ast.expr]:
    """The expressions that are evaluated whenever `node` is, in the order in which they finish."""
    last_first, pending = [], _parts(node)
    while pending:
        last_first.append(part := pending.pop())
        if not isinstance(part, (ast.Name, ast.Constant)):
            pending += _parts(part)
    return reversed(last_first)


def is_certain(facts: KernelFacts, node: ast.AST) -> bool:
    """Whether it is evaluated whenever its statement is."""
    statement = facts.statement_of(node)
    return any(node is each for each in (statement, *certain_expressions(statement)))


def evaluated_before(facts: KernelFacts, node: ast.expr) -> list[ast.expr]:
    """The largest expressions that its statement has finished when it starts on `node`."""
    found: list[ast.expr] = []
    current: ast.AST = node
    for ancestor in facts.ancestors(node):
        if isinstance(ancestor, ast.keyword):
            continue
        siblings = _parts(ancestor)
        assert isinstance(current, ast.expr)
        found += siblings[: siblings.index(current)]
        if isinstance(ancestor, ast.stmt):
            break
        current = ancestor
    return [
        part
        for sibling in found
        for part in (_parts(sibling) if isinstance(sibling, ast.Slice) else [sibling])
    ]


def combined_effects(facts: KernelFacts, nodes: Sequence[ast.AST]) -> Effects:
    return reduce(or_, map(facts.effects, nodes), NO_EFFECTS)


def can_go_first(facts: KernelFacts, node: ast.expr) -> bool:
    """Whether it may be evaluated just ahead of its statement."""
    if node not in certain_expressions(facts.statement_of(node)):
        return False
    return combined_effects(facts, evaluated_before(facts, node)).commutes_with(facts.effects(node))


def run_between(facts: KernelFacts, first: ast.stmt, second: ast.stmt) -> list[ast.AST] | None:
    """What runs after `first` and before `second`; None unless that follows it, in no new loop."""
    passed: list[ast.AST] = []
    current = second
    while first not in (block := facts.block_of(current)):
        parent = facts.parents[current]
        if not isinstance(parent, ast.If):
            return None
        passed += [parent.test, *block[: block.index(current)]]
        current = parent
    start, stop = block.index(first), block.index(current)
    return [*passed, *block[start + 1 : stop]] if start < stop else None


def can_be_delayed(
    facts: KernelFacts, node: ast.expr, past: list[ast.AST], until: ast.stmt
) -> bool:
    """Whether `node` still has its value after `past` has run."""
    changing = bound_names(*past) | facts.frame.volatile
    written = combined_effects(facts, past).writes
    return keeps_value(facts, node, facts.state(until), changing, written)


def keeps_value(
    facts: KernelFacts, node: ast.expr, state: State, changing: Set[str], written: frozenset[Memory]
) -> bool:
    """`x[i]` does, unless `x` or `i` is changing, or something written may overlap `x`."""
    reads = facts.effects(node).reads
    return names_in(node).isdisjoint(changing) and not any(
        state.may_overlap(read, write) for read in reads for write in written
    )
