"""Loops in which each iteration waits for the one before, so that LLVM cannot vectorise them."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Access, Loop
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.reorderings import Parallel
from kfix.facts.loops.scalars import Role
from kfix.syntax.tree import LOOPS, walk_statements


def innermost_long_loops(facts: KernelFacts, block: list[ast.stmt]) -> list[Loop]:
    """A short loop does not count, since LLVM unrolls it."""
    loops = [s for s in walk_statements(block) if isinstance(s, LOOPS) and _is_long(facts, s)]
    return [loop for loop in loops if set(loops).isdisjoint(walk_statements(loop.body))]


def _is_long(facts: KernelFacts, loop: Loop) -> bool:
    is_short = (
        isinstance(loop, ast.For) and facts.is_reached(loop) and LoopBody(facts, loop).is_short
    )
    return facts.is_reached(loop) and not is_short


def is_chain(nest: Nest) -> bool:
    """A float sum, a running extreme or a recurrence, in a variable or in an array."""
    return any(not _is_free_sum(nest, name) for name in nest.carried) or has_recurrence(nest)


def is_sum(nest: Nest) -> bool:
    """Even one that LLVM vectorises is slow if it is short."""
    return bool(nest.carried) and is_plain_sum(nest)


def has_recurrence(nest: Nest, among: Sequence[Access] | None = None) -> bool:
    """Whether an iteration may read from an array what an earlier one wrote to that very array."""
    return any(nest.dependences(Parallel(), among, only=_reads_what_was_written))


def _reads_what_was_written(source: Access, sink: Access) -> bool:
    frame = source.memory.frame
    return (
        source.is_write and not sink.is_write and frame is not None and frame is sink.memory.frame
    )


def is_plain_sum(nest: Nest) -> bool:
    """Whether the chain is of additions alone, so that the rest of an iteration need not wait."""
    return all(nest.role(name) is Role.REDUCTION for name in nest.carried)


def _is_free_sum(nest: Nest, name: str) -> bool:
    """One that LLVM may take in any order."""
    if nest.role(name) is not Role.REDUCTION:
        return False
    fastmath = nest.facts.kernel.options.flag("fastmath")
    if fastmath is True or (isinstance(fastmath, frozenset) and "reassoc" in fastmath):
        return True
    values = map(nest.facts.value, nest.summands(name))
    return all(isinstance(value, Scalar) and value.dtype.within(dtypes.WHOLE) for value in values)
