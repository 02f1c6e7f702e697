"""Whether the iterations of two nested loops touch memory in a way that fixes their order."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, combinations, product

from kfix.facts.domain.affine import Affine, Symbol
from kfix.facts.domain.memory import Effects, Memory, Point
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.uses.order import combined_effects

_NEARBY = 8  # elements
Distances = dict[
    Symbol, int
]  # how many iterations of a loop apart two accesses meet, where that is one


def _conflicts(nest: LoopBody, a: Effects, b: Effects) -> Iterator[tuple[Memory, Memory]]:
    """Each write of one, with each access of the other that may be to the same memory."""
    pairs = chain(product(a.writes, b.writes | b.reads), product(b.writes, a.reads))
    return ((write, other) for write, other in pairs if nest.state.may_overlap(write, other))


def distances(nest: LoopBody, counters: set[Symbol], a: Memory, b: Memory) -> Distances | None:
    """None if the two never touch the same element."""
    found: Distances = {}
    if not (a.frame and nest.state.are_aligned(a, b) and nest.holds_frame(a.frame)):
        return found
    for first, second in zip(a.window, b.window, strict=False):
        if not (isinstance(first, Point) and isinstance(second, Point)):
            continue
        gap = (first.index - second.index).constant
        moving = [(s, factor) for s, factor in first.index.terms if not nest.is_fixed(s.value)]
        if gap and not moving:
            return None
        if gap is not None and len(moving) == 1 and moving[0][0] in counters:
            counter, factor = moving[0]
            if gap % factor or found.setdefault(counter, gap // factor) != gap // factor:
                return None
    return found


def blocks_interchange(outer: LoopBody, inner: LoopBody) -> tuple[Memory, Memory] | None:
    """Two accesses whose order may change, if the code around the inner loop gets its own loops."""
    block, counters = outer.loop.body, {outer.counter, inner.counter}
    split = block.index(inner.loop)
    before, after = (combined_effects(outer.facts, b) for b in (block[:split], block[split + 1 :]))
    for first, second in combinations((before, inner.effects, after), 2):
        for a, b in _conflicts(outer, first, second):
            apart = distances(outer, counters, a, b)
            if apart is not None and apart.get(outer.counter) != 0:
                return a, b
    for a, b in _conflicts(outer, inner.effects, inner.effects):
        if (apart := distances(outer, counters, a, b)) is not None:
            slow, fast = apart.get(outer.counter), apart.get(inner.counter)
            if not (0 in (slow, fast) or (slow and fast and slow * fast > 0)):
                return a, b
    return None


def is_one_per_iteration(body: LoopBody, element: Memory) -> bool:
    return distances(body, {body.counter}, element, element) == {body.counter: 0}


def stride_cost(body: LoopBody, counter: Symbol) -> int | None:
    """How far the accesses jump as `counter` goes up: by rows, by planes... None if none moves."""
    costs = []
    for memory in (*body.effects.reads, *body.effects.writes):
        indices = [entry.index for entry in reversed(memory.window) if isinstance(entry, Point)]
        jumps = [axis + n for axis, index in enumerate(indices) for n in _jumps(index, counter)]
        costs += [max(jumps)] if jumps else []
    return sum(costs) if costs else None


def _jumps(index: Affine, counter: Symbol) -> Iterator[int]:
    """1 for a flattened row, as in `i * width`."""
    for symbol, factor in index.terms:
        if symbol is counter:
            yield int(abs(factor) > _NEARBY)
        for operand in symbol.operands:
            yield from (jump + (symbol.kind == "product") for jump in _jumps(operand, counter))
