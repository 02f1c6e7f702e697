"""Arrays that a loop makes again and again, and whether one would do for all its iterations."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import product

from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import ANYWHERE, Memory
from kfix.facts.domain.values import Array, Scalar, items_of
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.uses.escape import is_only_borrowed
from kfix.facts.uses.order import certain_expressions
from kfix.syntax.tree import names_in, parameters, walk
from kfix.transforms.array_parts import arrays_in, is_costly_array

_ITERATORS = ("builtins.zip", "builtins.enumerate")


def invariant_arrays(body: LoopBody) -> Iterator[ast.expr]:
    """The largest costly ones that every iteration computes, if it gets that far.

    They are invariant provided that `overlapping_arguments` are apart.
    """
    facts = body.facts
    for statement in body.loop.body:
        if not facts.effects(statement).allocations or any(map(is_placeholder, walk(statement))):
            continue
        covered: set[ast.AST] = set()
        for node in reversed(list(certain_expressions(statement))):
            if node in covered or not is_costly_array(facts, node):
                continue
            effects, changing = facts.effects(node), body.assigned | facts.frame.volatile
            if effects.writes or effects.ordered or names_in(node) & changing:
                continue
            if all(_are_two_arguments(*pair) for pair in overlapping_arguments(body, node)):
                covered.update(walk(node))
                yield node


def overlapping_arguments(body: LoopBody, node: ast.expr) -> list[tuple[Memory, Memory]]:
    """What it reads, with what the loop writes that may be the same memory."""
    pairs = product(body.facts.effects(node).reads, body.effects.writes)
    return sorted((pair for pair in pairs if body.state.may_overlap(*pair)), key=_parameters)


def _parameters(pair: tuple[Memory, Memory]) -> list[str]:
    return [(memory.owner and memory.owner.parameter) or "" for memory in pair]


def _are_two_arguments(a: Memory, b: Memory) -> bool:
    return len(set(_parameters((a, b))) - {""}) == 2


def sole_targets(body: LoopBody, node: ast.expr) -> list[ast.Name]:
    """`a` and `b` of `a, b = node`, if the names mean nothing else and stay in the iteration."""
    facts = body.facts
    match facts.parents[node]:
        case ast.Assign(targets=[target], value=value) if value is node:
            targets = target.elts if isinstance(target, ast.Tuple) else [target]
        case _:
            return []
    names = [each for each in targets if isinstance(each, ast.Name)]
    if len(names) < len(targets) or (target not in names and not items_of(facts.value(node))):
        return []
    shared = {*parameters(facts.function), *body.carried, *body.read_afterwards}
    for name in names:
        stores = [n for n in facts.flow.mentions[name.id] if not isinstance(n.ctx, ast.Load)]
        if stores != [name] or name.id in shared:
            return []
    return names


def is_shared_safely(body: LoopBody, node: ast.expr) -> bool:
    """Whether the loop only reads the result, as it does `w` in `w = np.hanning(n); y = w * x`."""
    facts = body.facts
    roots = {root for array in arrays_in(facts.value(node)) for root in array.memory.roots}
    written = {root for memory in body.effects.writes for root in memory.roots}
    if written and (ANYWHERE in written | roots or written & roots):
        return False
    if not (names := sole_targets(body, node)):
        return _is_borrowed(facts, node)
    reads = (read for name in names for read in facts.flow.reads_of(name))
    return all(isinstance(facts.value(r), Scalar) or _is_borrowed(facts, r) for r in reads)


def _is_borrowed(facts: KernelFacts, use: ast.expr) -> bool:
    """Of a tuple it is not known: `pair + (1,)` keeps the arrays."""
    if not isinstance(array := facts.value(use), Array):
        return False
    has_numbers = array.rank == 1 and array.dtype.options != dtypes.ALL  # a record is a reference
    return is_only_borrowed(facts, use) or (has_numbers and _is_walked(facts, use))


def _is_walked(facts: KernelFacts, node: ast.expr) -> bool:
    match user := facts.parents[node]:
        case ast.For(iter=source):
            return source is node
        case ast.Call(func=function) if facts.library(function) in _ITERATORS:
            return _is_walked(facts, user)
    return False
