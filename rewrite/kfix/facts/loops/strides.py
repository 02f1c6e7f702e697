"""How far a loop's accesses jump from one iteration to the next."""

from __future__ import annotations

from collections.abc import Iterator

from kfix.facts.domain.affine import Affine, Symbol
from kfix.facts.domain.memory import Effects, Memory, Point

_NEARBY = 8  # elements
# From a later start a counter might overflow, so LLVM keeps Numba's test for a negative index.
PLAIN_STARTS = (0, 1)


def stride_cost(effects: Effects, counter: Symbol) -> int | None:
    """The sum of the `jump` of each access; None if none moves."""
    jumps = [jump(memory, counter) for memory in (*effects.reads, *effects.writes)]
    costs = [each for each in jumps if each is not None]
    return sum(costs) if costs else None


def jump(memory: Memory, counter: Symbol) -> int | None:
    """As `counter` goes up: 0 along a row, 1 by rows, 2 by planes... None if it stays."""
    indices = [entry.index for entry in reversed(memory.window) if isinstance(entry, Point)]
    jumps = [axis + n for axis, index in enumerate(indices) for n in _jumps(index, counter)]
    return max(jumps, default=None)


def _jumps(index: Affine, counter: Symbol) -> Iterator[int]:
    """1 for a flattened row, as in `i * width`."""
    for symbol, factor in index.terms:
        if symbol is counter:
            yield int(abs(factor) > _NEARBY)
        for operand in symbol.operands:
            yield from (each + (symbol.kind == "product") for each in _jumps(operand, counter))
