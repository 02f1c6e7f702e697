"""Whether the first elements of a new array are all replaced before any is read."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.facts.domain.affine import ZERO, Affine
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.loop_body import counting_loop
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import bound_names, index_items, names_in, same_code, walk

_EXITS = (ast.Break, ast.Continue, ast.Return)


def is_overwritten_unread(
    facts: KernelFacts, made: ast.stmt, name: str, shape: Sequence[Affine]
) -> bool:
    """`made` gives `name` a new array, so nothing else can read it before `name` is used."""
    if facts.may_be_parallel or not facts.is_plain_local(name):
        return False
    block = facts.block_of(made)
    return _covers(facts, block[block.index(made) + 1 :], name, shape, {})


def _covers(
    facts: KernelFacts,
    block: Sequence[ast.stmt],
    name: str,
    shape: Sequence[Affine],
    stops: dict[str, Affine],
) -> bool:
    """`stops` are those of the loops entered so far, which count from 0."""
    users = [statement for statement in block if name in names_in(statement)]
    if not users or not facts.is_reached(first := users[0]):
        return False
    passed = block if stops else block[: block.index(first)]
    if any(any(exits_in(passed, kind)) for kind in _EXITS):
        return False
    match first:
        case ast.Assign([ast.Subscript(ast.Name(id=stored)) as place], value) if stored == name:
            if name in names_in(value, place.slice):
                return False
            if not stops:
                return all(same_code(item, ast.Slice()) for item in index_items(place))
            return _is_every_element(facts, place, shape, stops) and _only_as(facts, users, place)
    loop, iterations = counting_loop(facts, first), facts.iterations(first)
    if not (loop and iterations and iterations.start == ZERO and iterations.stop):
        return False
    if (stops and users[1:]) or name in names_in(loop.loop.iter) | bound_names(first):
        return False
    if not is_confined(facts, loop.loop) or loop.variable in stops:
        return False
    return _covers(facts, loop.loop.body, name, shape, stops | {loop.variable: iterations.stop})


def _is_every_element(
    facts: KernelFacts, place: ast.Subscript, shape: Sequence[Affine], stops: dict[str, Affine]
) -> bool:
    counters = [getattr(item, "id", "") for item in index_items(place)]
    if sorted(counters) != sorted(stops) or len(counters) != len(shape):
        return False
    # Not by what is known inside the loops, which holds only if they run.
    return all(stops[counter] == length for counter, length in zip(counters, shape, strict=True))


def _only_as(facts: KernelFacts, users: Sequence[ast.stmt], place: ast.Subscript) -> bool:
    """Whether the rest of the iteration uses no other element than the one that it stored."""
    mentions = (n for user in users for n in walk(user) if same_code(n, place.value))
    return all(same_code(facts.parents[mention], place) for mention in mentions)
