"""Whether a copy of an array would do in place of the array itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.facts.domain.memory import ANY_MEMORY, ANYWHERE, ARGUMENTS, Memory
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Items, Unknown, Value
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.pruning import preamble_length
from kfix.syntax.tree import blocks, children, walk, walk_statements


def is_new_array(facts: KernelFacts, node: ast.expr) -> bool:
    """`x[np.argsort(w)[0]]` allocates too, but gives a view."""
    if not isinstance(array := facts.value(node), Array):
        return False
    own = set(walk(node))
    return all(
        isinstance(root, tuple) and (root[1] in own or own.intersection(root[0][:1]))
        for root in array.memory.roots
    )


def may_be_copied(
    facts: KernelFacts, statement: ast.stmt, array: Array, building: Sequence[ast.AST] = ()
) -> bool:
    """After `low = middle`, a copy does if neither changes, and no caller can tell them apart.

    `building` is the code between the array's allocation and the statement, which may fill it.
    """
    state, start = facts.state(statement), preamble_length(facts.function.body)
    body = facts.function.body[start:]  # the preconditions are over before any copy is made
    early = {node for part in building for node in walk(part)}
    written = (
        memory
        for each in walk_statements(body)
        for part in (filter(_is_header, children(each)) if blocks(each) else [each])
        if facts.is_reached(each)
        for memory in facts.effects(part).writes
        if not (part in early and memory.owner and memory.owner is array.memory.owner)
    )
    # A loop over a generator, or with an element for its target, writes in no statement.
    is_hidden = any(ANY_MEMORY in facts.effects(top).writes for top in body) or any(
        isinstance(s, ast.For) and any(isinstance(n, ast.Subscript) for n in walk(s.target))
        for s in walk_statements(body)
    )
    if is_hidden or any(_may_ever_meet(state, array.memory, memory) for memory in written):
        return False
    for end in walk_statements(body):
        if isinstance(end, ast.Return) and end.value and facts.is_reached(end):
            given = _memories(facts.value(end.value))
            alike = [memory for memory in given if _may_ever_meet(state, array.memory, memory)]
            roots = (root for memory in alike for root in memory.roots)
            if alike[1:] or not all(isinstance(root, tuple) for root in roots):
                return False
    return True


def _is_header(part: ast.AST) -> bool:
    return isinstance(part, ast.expr) and not isinstance(getattr(part, "ctx", None), ast.Store)


def _may_ever_meet(state: State, a: Memory, b: Memory) -> bool:
    """Two arrays from one place in a loop are apart only for an iteration; arguments, for good."""
    if all(m.roots == {ARGUMENTS} and m.owner and m.owner.parameter for m in (a, b)):
        return state.may_overlap(a, b)
    return ANYWHERE in a.roots | b.roots or not a.roots.isdisjoint(b.roots)


def _memories(value: Value) -> Iterator[Memory]:
    if isinstance(value, Items):
        yield from (memory for item in value.values for memory in _memories(item))
    elif isinstance(value, Array):
        yield value.memory
    elif isinstance(value, Unknown):
        yield Memory(frozenset({ANYWHERE}))
