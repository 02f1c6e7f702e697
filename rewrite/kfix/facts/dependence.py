"""Whether the turns of two nested loops touch memory in a way that fixes their order."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from kfix.facts.affine import Affine, Symbol
from kfix.facts.loop_body import LoopBody
from kfix.facts.memory import Memory, Point

_NEARBY = 8  # elements
Distances = dict[Symbol, int]  # how many turns of a loop apart two accesses meet, where that is one


def conflicts(nest: LoopBody) -> Iterator[tuple[Memory, Memory]]:
    """Each write, with each access that may be to the same memory."""
    effects = nest.effects
    pairs = product(effects.writes, effects.writes | effects.reads)
    return ((write, other) for write, other in pairs if nest.state.may_overlap(write, other))


def distances(nest: LoopBody, counters: set[Symbol], a: Memory, b: Memory) -> Distances | None:
    """None if the two never touch the same element."""
    found: Distances = {}
    if a.frame is None or a.frame is not b.frame or not nest.holds_frame(a.frame):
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


def blocks_interchange(
    outer: LoopBody, inner: LoopBody, is_perfect: bool
) -> tuple[Memory, Memory] | None:
    """Two accesses whose order may change. Code between the loops needs independent outer turns."""
    for a, b in conflicts(outer):
        apart = distances(outer, {outer.counter, inner.counter}, a, b)
        if apart is None or (slow := apart.get(outer.counter)) == 0:
            continue
        fast = apart.get(inner.counter)
        if not (is_perfect and (fast == 0 or (slow and fast and slow * fast > 0))):
            return a, b
    return None


def stride_cost(body: LoopBody, counter: Symbol) -> int:
    """How far the body's accesses jump as `counter` goes up: by rows, by planes, and so on."""
    cost = 0
    for memory in (*body.effects.reads, *body.effects.writes):
        indices = [entry.index for entry in reversed(memory.window) if isinstance(entry, Point)]
        jumps = (
            axis + jump for axis, index in enumerate(indices) for jump in _jumps(index, counter)
        )
        cost += max(jumps, default=0)
    return cost


def _jumps(index: Affine, counter: Symbol) -> Iterator[int]:
    """1 for a flattened row, as in `i * width`."""
    for symbol, factor in index.terms:
        if symbol is counter:
            yield int(abs(factor) > _NEARBY)
        for operand in symbol.operands:
            yield from (jump + (symbol.kind == "product") for jump in _jumps(operand, counter))
