"""Unused code that may fail, which Numba drops from some kernels and runs in others.

It sweeps a whole kernel when it inlines a closure or a comprehension, and under `parallel=True`.
So `unused = 1 // 0` raises in one kernel and not in another, and no step may move it between them.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kfix.facts.hazards import index_margins
from kfix.facts.kernel_facts import KernelFacts
from kfix.facts.values import Closure, Scalar
from kfix.syntax.tree import (
    SCOPES,
    children,
    names_in,
    own_nodes,
    parameters,
    walk,
    walk_statements,
)

# Numba keeps any other call, and with it the arguments.
_DROPPED_CALLS = {"numpy.empty", "numpy.log", "math.ceil", "builtins.max", "builtins.int"}
_NEVER_FAIL = (ast.Name, ast.Constant, ast.Tuple, ast.Slice, ast.keyword)
_Order = dict[ast.stmt, int]


@dataclass(frozen=True)
class Sweep:
    """What Numba would drop from one version of a kernel, if it swept it."""

    happens: bool
    raising: int
    loads: int  # that may be out of bounds, and so raise under `boundscheck`

    def is_kept_by(self, later: Sweep) -> bool:
        if later.happens:
            return later.raising == self.raising
        return not (self.raising or self.loads or later.raising or later.loads)


def is_swept(facts: KernelFacts) -> bool:
    nodes = (node for statement in facts.function.body for node in walk(statement))
    return facts.may_be_parallel or any(isinstance(node, SCOPES) for node in nodes)


def sweep_of(facts: KernelFacts) -> Sweep:
    raising = loads = 0
    for node in _dropped(facts):
        if facts.prange_around(facts.statement_of(node)):
            continue  # where an exception is not well defined
        if facts.effects(node).raises and not isinstance(node, _NEVER_FAIL):
            raising += 1
        elif isinstance(node, ast.Subscript) and index_margins(facts, [node]) != []:
            is_checked = facts.kernel.options.may_be_on("boundscheck")
            raising, loads = raising + is_checked, loads + 1
    return Sweep(is_swept(facts), raising, loads)


def _dropped(facts: KernelFacts) -> set[ast.AST]:
    """All that may be: it starts with every result, and takes back those that are read."""
    order = {s: n for n, s in enumerate(walk_statements(facts.function.body))}
    doubtful = [
        (_readers(facts, targets, order), list(_droppable(facts, value)))
        for statement in reversed(order)
        if facts.is_reached(statement)
        for targets, value in _results(facts, statement)
    ]
    dropped, size = {node for _, nodes in doubtful for node in nodes}, -1
    while size != len(dropped):
        size = len(dropped)
        for readers, nodes in doubtful:
            if not dropped.issuperset(readers):
                dropped.difference_update(nodes)
    return dropped


def _results(
    facts: KernelFacts, statement: ast.stmt
) -> Iterator[tuple[list[ast.expr], ast.expr | ast.AugAssign]]:
    """Each value that the statement computes, with the places that take it."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=a)], value=ast.Tuple(elts=b)) if len(a) == len(b):
            yield from (([target], value) for target, value in zip(a, b, strict=True))
        case ast.Assign(targets=targets, value=value):
            yield targets, value
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            yield [target], value
        case ast.AugAssign(target=target):
            yield [target], statement
        case ast.Expr(value=value):
            yield [], value
    if facts.may_call(statement):
        for node in own_nodes(statement):
            if isinstance(node, ast.Call) and isinstance(called := facts.value(node.func), Closure):
                yield from (([], argument) for argument in _ignored_arguments(node, called))


def _ignored_arguments(call: ast.Call, closure: Closure) -> list[ast.expr]:
    passed = dict(zip(parameters(closure.node), call.args, strict=False))
    passed |= {keyword.arg or "": keyword.value for keyword in call.keywords}
    read = names_in(closure.node)
    return [argument for name, argument in passed.items() if name not in read]


def _droppable(facts: KernelFacts, node: ast.AST) -> Iterator[ast.AST]:
    is_kept = isinstance(node, ast.Call) and facts.library(node.func) not in _DROPPED_CALLS
    if not is_kept and not isinstance(node, SCOPES):
        yield node
        for child in children(node):
            yield from _droppable(facts, child)


def _readers(facts: KernelFacts, targets: list[ast.expr], order: _Order) -> list[ast.AST]:
    """What keeps a value alive. The kernel itself stands for a reader that cannot be seen."""
    found: list[ast.AST] = []
    for target in targets:
        match target:
            case ast.Name(id=name) if facts.is_plain_local(name) and not _is_view(facts, target):
                found += facts.flow.reads_of(target)
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                found += _readers(facts, parts, order)
            case ast.Subscript(value=ast.Name() as array):
                found += _later_loads(facts, array, order)
            case _:
                found.append(facts.function)
    return found


def _is_view(facts: KernelFacts, target: ast.Name) -> bool:
    """As in `row += 1`, which writes to an array that others may read."""
    parent = facts.parents[target]
    return isinstance(parent, ast.AugAssign) and bool(facts.effects(parent).writes)


def _later_loads(facts: KernelFacts, array: ast.Name, order: _Order) -> list[ast.AST]:
    """Of a new array that no other name can see; a store that none follows is dropped."""
    if array.id in parameters(facts.function) or not facts.is_plain_local(array.id):
        return [facts.function]
    store = facts.statement_of(array)
    start = order[[store, *facts.loops_around(store)][-1]]
    loads: list[ast.AST] = []
    for mention in facts.flow.mentions[array.id]:
        match parent := facts.parents[mention]:
            case ast.Assign(value=value) if value is not mention:
                if not facts.effects(value).allocations:
                    return [facts.function]
            case ast.Subscript(ctx=ast.Store()):
                pass
            case ast.Subscript() if isinstance(facts.value(parent), Scalar):
                loads += [mention] * (order[facts.statement_of(mention)] > start)
            case _:
                return [facts.function]
    return loads
