"""Work that depends on only some of the loops around it, so that the others repeat it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kfix.facts.domain.memory import Effects
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Loop
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.scalars import exposed_names
from kfix.facts.uses.order import combined_effects
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import bound_names, names_in, walk

_EXITS = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Assert)
_MOST_AXES = 3


@dataclass(frozen=True)
class Level:
    """One of the loops around the work."""

    loop: Loop
    within: ast.stmt  # the statement of its body that is, or holds, the work
    sources: tuple[ast.stmt, ...]  # earlier statements of its body that the work needs
    is_axis: bool  # the work depends on its variable


def repetitions(facts: KernelFacts, work: ast.expr | Loop) -> Iterator[list[Level]]:
    """The loops from the work out to each one that repeats it, innermost first.

    If they all run, the first iteration of that last one does the work for every value of the axes.
    """
    within, levels = facts.statement_of(work), list[Level]()
    needed = names_in(work) if isinstance(work, ast.expr) else _inputs(facts, work)
    if isinstance(work, ast.expr) and isinstance(within, ast.While):
        return  # its test runs again after its body
    code: list[ast.AST] = [work]
    while isinstance(loop := facts.parents[within], (ast.For, ast.While)) and within in loop.body:
        nest, earlier = Nest(facts, loop), loop.body[: loop.body.index(within)]
        if not nest.is_transparent or facts.threads.may_be_parallel(loop):
            return
        sources, needed = _sources(earlier, needed)
        code += sources
        effects = combined_effects(facts, code)
        if effects.writes or effects.ordered or needed & nest.reassigned:
            return
        if _may_change(nest, effects):
            return
        if _may_leave([*earlier, within]) or any(facts.effects(s).allocations for s in sources):
            return
        is_axis = not needed.isdisjoint(nest.assigned)
        levels.append(Level(loop, within, tuple(sources), is_axis))
        if sum(level.is_axis for level in levels) > _MOST_AXES:
            return
        if not is_axis:
            yield list(levels)
        if not isinstance(loop, ast.For) or _may_leave(loop.body):
            return
        needed, within = needed - nest.assigned | names_in(loop.iter), loop
        code.append(loop.iter)


def repeating_loops(facts: KernelFacts, work: ast.expr) -> Iterator[tuple[Nest, list[ast.For]]]:
    """Each loop that repeats the work, innermost first, with the axes between, outermost first.

    Whenever the work is reached within that loop, the axes' variables alone decide its value.
    """
    within, needed = facts.statement_of(work), names_in(work)
    code, axes = list[ast.AST]([work]), list[ast.For]()
    while isinstance(holder := facts.parents[within], (ast.If, ast.For, ast.While)):
        block = facts.block_of(within)
        sources, needed = _sources(block[: block.index(within)], needed)
        code += sources
        effects, within = combined_effects(facts, code), holder
        if effects.writes or effects.ordered or names_in(*code) & facts.frame.volatile:
            return
        if isinstance(holder, ast.If):
            continue
        nest = Nest(facts, holder)
        if block is not holder.body or not nest.is_transparent or needed & nest.reassigned:
            return
        if facts.threads.may_be_parallel(holder) or _may_change(nest, effects):
            return
        if needed.isdisjoint(nest.assigned):
            yield nest, list(axes)
        elif isinstance(holder, ast.For) and len(axes) < _MOST_AXES:
            axes, needed = [holder, *axes], needed - nest.assigned
        else:
            return


def _may_change(nest: Nest, work: Effects) -> bool:
    return any(nest.state.may_overlap(r, w) for r in work.reads for w in nest.effects.writes)


def _inputs(facts: KernelFacts, loop: Loop) -> set[str]:
    """With each result that it may leave as it found it, such as a flag."""
    exposed, assigned = exposed_names([loop], set())
    return exposed | (Nest(facts, loop).read_afterwards - assigned)


def _sources(earlier: Sequence[ast.stmt], needed: set[str]) -> tuple[list[ast.stmt], set[str]]:
    """The statements that give the names their values, and what those need in turn."""
    found: list[ast.stmt] = []
    for statement in reversed(earlier):
        if needed & bound_names(statement):
            exposed, assigned = exposed_names([statement], set())
            found, needed = [statement, *found], needed - assigned | exposed
    return found, needed


def _may_leave(block: Sequence[ast.stmt]) -> bool:
    raises = (isinstance(n, (ast.Raise, ast.Assert)) for s in block for n in walk(s))
    return any(raises) or any(any(exits_in(block, kind)) for kind in _EXITS)
