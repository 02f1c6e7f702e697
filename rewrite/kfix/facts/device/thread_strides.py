"""How an integer changes from one thread to the next along each axis, and between iterations."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import IntEnum

from kfix.facts.domain import launch
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.signatures import signatures
from kfix.facts.uses.float_flow import assigned
from kfix.syntax.tree import index_items, parameters

ITERATION = "iteration"  # beside the axes "x", "y" and "z"
_SHORT = 8  # neighbours this close share a memory transaction


class Step(IntEnum):
    SMALL = 1
    LARGE = 2


Steps = dict[str, Step]


def steps_of(
    facts: KernelFacts, node: ast.AST, visiting: frozenset[ast.AST] = frozenset()
) -> Steps:
    """An estimate, and no proof: what it cannot follow counts as not changing."""

    def of(*parts: ast.AST) -> Steps:
        return _together([steps_of(facts, part, visiting) for part in parts])

    number = integer_of(facts.value(node))
    if (symbol := number and number.symbol) and symbol.kind in ("grid", "threadIdx"):
        axis = symbol.parts[0]
        return {launch.AXES[axis]: Step.SMALL} if isinstance(axis, int) else {}
    match node:
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return of(left, right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            factors = (getattr(facts.value(side), "constant", None) for side in (left, right))
            is_short = any(isinstance(factor, int) and abs(factor) <= _SHORT for factor in factors)
            return of(left, right) if is_short else dict.fromkeys(of(left, right), Step.LARGE)
        case ast.BinOp(left=left, op=ast.Mod()):
            return of(left)
        case ast.Call(func=function, args=[first, *_]):
            path = facts.library(function)
            return of(first) if path in TYPE_PATHS or path == "builtins.max" else {}
        case ast.Name():
            seen = facts.flow.definitions_seen(node) - visiting
            return _together([_of_definition(facts, d, visiting | seen) for d in seen])
    return {}


def row_major_accesses(
    facts: KernelFacts, nodes: Iterator[ast.AST]
) -> Iterator[tuple[ast.Subscript, Steps]]:
    """Subscripts of arguments, and how far the address moves if the array is in C order."""
    for node in nodes:
        if isinstance(node, ast.Subscript) and not _is_subscripted(facts, node):
            array, indices = chained(node)
            if isinstance(array, ast.Name) and indices and _may_be_row_major(facts, array.id):
                *slow, fast = (steps_of(facts, index) for index in indices)
                yield node, fast | {axis: Step.LARGE for steps in slow for axis in steps}


def chained(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """The array and all the indices, so that `a[i][j]` is as `a[i, j]`."""
    if not isinstance(node, ast.Subscript):
        return node, []
    array, earlier = chained(node.value)
    return array, [*earlier, *index_items(node)]


def _is_subscripted(facts: KernelFacts, node: ast.expr) -> bool:
    return isinstance(parent := facts.parents[node], ast.Subscript) and parent.value is node


def _may_be_row_major(facts: KernelFacts, name: str) -> bool:
    names = parameters(facts.function)
    if name not in names:
        return False
    declared = (s.parameters for s in signatures(facts.kernel.options) or ())
    types = (d[names.index(name)] for d in declared if len(d) == len(names))
    return all(not kind.is_array or kind.is_row_major for kind in types)


def _of_definition(facts: KernelFacts, definition: ast.AST, visiting: frozenset[ast.AST]) -> Steps:
    match facts.parents.get(definition):
        case ast.For(iter=ast.Call(args=bounds)) as loop if iterations := facts.iterations(loop):
            start = steps_of(facts, bounds[0], visiting) if bounds[1:] else {}
            is_long = iterations.count is None or iterations.count > _SHORT
            return start | ({ITERATION: Step.SMALL} if is_long else {})
        case ast.AugAssign(op=ast.Add() | ast.Sub()):
            return {ITERATION: Step.SMALL}
    if (source := assigned(facts, definition)) is None:
        return steps_of(facts, definition, visiting) if integer_of(facts.value(definition)) else {}
    reads = (node for node in ast.walk(source) if isinstance(node, ast.Name))
    is_counter = any(definition in facts.flow.definitions_seen(read) for read in reads)
    return steps_of(facts, source, visiting) | ({ITERATION: Step.SMALL} if is_counter else {})


def _together(parts: list[Steps]) -> Steps:
    return {axis: max(p.get(axis, Step.SMALL) for p in parts) for part in parts for axis in part}
