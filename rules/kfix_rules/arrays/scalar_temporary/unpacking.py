"""A vector that is made only to be unpacked, so that its targets can hold its elements."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Array
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.defuse import Web
from kfix.syntax.tree import names_in


def final_unpacking(facts: KernelFacts, web: Web) -> tuple[ast.stmt, list[str]] | None:
    """`x, y = v` and its names, if nothing could see that they are set as early as `v` is."""
    first, array = facts.statement_of(web.definitions[0]), facts.value(web.definitions[0])
    block, uses = facts.block_of(first), set(map(facts.statement_of, web.reads))
    if web.definitions[1:] or facts.may_be_parallel or not uses <= set(block):
        return None
    start, places = block.index(first), sorted(map(block.index, uses))
    match last := block[places[-1]]:
        case ast.Assign([ast.Tuple(elts=targets)], ast.Name() as read) if read in web.reads:
            names = [t.id for t in targets if isinstance(t, ast.Name)]
        case _:
            return None
    between = block[start : places[-1]]
    fits = isinstance(array, Array) and [n.constant for n in array.shape] == [len(targets)]
    is_unseen = (
        start < places[0]
        and all(isinstance(statement, (ast.Assign, ast.AugAssign)) for statement in between)
        and not any(isinstance(outer, ast.Try) for outer in facts.ancestors(first))
        and all(map(facts.is_plain_local, names))
    )
    are_free = len(set(names) - names_in(*between)) == len(targets)
    return (last, names) if fits and is_unseen and are_free else None
