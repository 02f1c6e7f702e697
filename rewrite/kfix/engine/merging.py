"""One loop in place of the neighbouring loops that kfix wrote over one range."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.invariants import calls_out
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.rule import Refusal
from kfix.syntax.tree import (
    anchor,
    apply_edits,
    blocks,
    index_items,
    is_element_loop,
    names_in,
    same_code,
    variant,
    walk,
    walk_statements,
)
from kfix.transforms.fusion import ensure_fusable

_MOST_STREAMS = 6  # LLVM tests each store against every other access before it vectorises


def neighbours(function: ast.FunctionDef) -> Iterator[tuple[ast.stmt, ast.stmt]]:
    inner = (block for statement in walk_statements(function.body) for block in blocks(statement))
    pairs = (pair for block in (function.body, *inner) for pair in pairwise(block))
    return (pair for pair in pairs if all(map(is_element_loop, pair)))


def merge_loops(context: Context) -> bool:
    """Merges one pair in place, after which the facts are out of date. False if there is none."""
    facts, body = context.facts, context.facts.function.body
    if facts.may_be_parallel or facts.kernel.options.target is not Target.CPU:
        return False
    for pair in neighbours(facts.function):
        if not all(map(facts.is_reached, pair)):
            continue
        first, second = (counting_loop(facts, each) for each in pair)
        if first and second and _belong_together(first, second):
            with suppress(Refusal):
                ensure_fusable(context, first, second, [])
                merged = variant(first.loop, body=[*first.loop.body, *second.loop.body])
                apply_edits(body, {first.loop: [merged], second.loop: []})
                return True
    return False


def _belong_together(first: LoopBody, second: LoopBody) -> bool:
    """Whether they run alike, and one would vectorise as well as each does."""
    if not (_are_one_paragraph(first.loop, second.loop) and _run_alike(first, second)):
        return False
    if first.carried or second.carried:
        return False
    nests = [_inner_loop(each) for each in (first, second)]
    if nests[0] and nests[1]:
        return _belong_together(nests[0], nests[1])
    if not all(_is_plain_arithmetic(each.facts, each.loop.body) for each in (first, second)):
        return False
    one, other = _streams(first), _streams(second)
    is_alike = set(one.values()) == set(other.values())
    return is_alike and len(one | other) <= _MOST_STREAMS


def _are_one_paragraph(first: ast.For, second: ast.For) -> bool:
    """A blank line or a comment between two statements keeps them apart."""
    above, below = anchor(first.body[-1]), anchor(second)
    return bool(above and below and below.lineno - (above.end_lineno or 0) <= 1)


def _run_alike(first: LoopBody, second: LoopBody) -> bool:
    one, other = (each.facts.iterations(each.loop) for each in (first, second))
    if not (one and other) or one.parallel or other.parallel or first.variable != second.variable:
        return False
    ends = ((one.start, other.start), (one.stop, other.stop))
    are_equal = all(a and b and first.state.are_equal(a, b) for a, b in ends)
    is_one_range = are_equal and one.dtype.is_same(other.dtype)
    return is_one_range or same_code(first.loop.iter, second.loop.iter)


def _inner_loop(outer: LoopBody) -> LoopBody | None:
    only, *rest = outer.loop.body
    return counting_loop(outer.facts, only) if is_element_loop(only) and not rest else None


def _is_plain_arithmetic(facts: KernelFacts, body: list[ast.stmt]) -> bool:
    """A call may not vectorise, and LLVM computes a power otherwise once it sees an operand."""
    for statement in body:
        if blocks(statement) or calls_out(facts, statement):
            return False
        for node in walk(statement):
            if isinstance(getattr(node, "op", None), (ast.Pow, ast.Mod, ast.FloorDiv)):
                if type(getattr(getattr(node, "right", None), "value", None)) is not int:
                    return False
    return True


def _streams(loop: LoopBody) -> dict[str, bool]:
    """The elements that change with the loop, and whether each runs along the last axis."""
    moving = (
        n for n in loop.nodes if isinstance(n, ast.Subscript) and loop.variable in names_in(n)
    )
    return {ast.unparse(n): loop.variable in names_in(index_items(n)[-1]) for n in moving}
