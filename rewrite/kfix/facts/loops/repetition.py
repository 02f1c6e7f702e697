"""Work that depends on only some of the loops around it, so that the others repeat it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import Effects
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Loop
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.scalars import exposed_names
from kfix.facts.uses.order import certain_expressions, combined_effects
from kfix.syntax.tree import SCOPES, bound_names, children, index_items, names_in, same_code, walk

_MOST_AXES, _MOST_IN_ALL = 3, 5  # the second counts short ones too
_FEW = 8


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
    return (levels for levels in _levels(facts, work) if not levels[-1].is_axis)


def whole_nest(facts: KernelFacts, work: ast.expr) -> list[Level] | None:
    """All the loops around the work, if each is an axis and it is done on every iteration."""
    *_, levels = [list[Level](), *_levels(facts, work)]
    if not levels or facts.parents[levels[-1].loop] is not facts.function:
        return None
    leaving = Nest(facts, levels[-1].loop).text.leaving
    return levels if all(level.is_axis for level in levels) and not leaving else None


def _levels(facts: KernelFacts, work: ast.expr | Loop) -> Iterator[list[Level]]:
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
        if any(statement in nest.text.leaving for statement in (*earlier, within)):
            return
        if any(facts.effects(s).allocations for s in sources):
            return
        is_axis = not needed.isdisjoint(nest.assigned)
        levels.append(Level(loop, within, tuple(sources), is_axis))
        if sum(level.is_axis for level in levels) > _MOST_AXES:
            return
        yield list(levels)
        if not isinstance(loop, ast.For) or nest.text.leaving:
            return
        needed, within = needed - nest.assigned | names_in(loop.iter), loop
        code.append(loop.iter)


@dataclass(frozen=True)
class Axis:
    """Something that the work changes with: a loop's iteration, or an index that `loop` loads."""

    loop: Loop
    index: ast.expr | None = None


@dataclass(frozen=True)
class Recurrence:
    """Whenever the work is reached within `outer`, the axes alone decide its value."""

    outer: Nest
    axes: tuple[Axis, ...]  # outermost first
    code: tuple[ast.AST, ...]  # the work, and the statements that it is computed from


def recurrences(facts: KernelFacts, work: ast.expr) -> list[Recurrence]:
    """One for each loop that repeats the work, outermost first."""
    found = {each.outer.loop: each for each in _recurrences(facts, work, by_index=False)}
    for each in _recurrences(facts, work, by_index=True):
        if each.outer.loop not in found or len(each.axes) < len(found[each.outer.loop].axes):
            found[each.outer.loop] = each
    around = facts.loops_around(facts.statement_of(work))
    return [found[loop] for loop in reversed(around) if loop in found]


def lookups(facts: KernelFacts, code: Iterable[ast.AST]) -> Iterator[ast.Subscript]:
    """The elements of named arrays that the code surely loads."""
    for node in (node for part in code for node in certain_expressions(part)):
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            array = facts.value(node.value)
            if facts.is_element(node) and len(index_items(node)) == getattr(array, "rank", None):
                yield node


def _recurrences(facts: KernelFacts, work: ast.expr, by_index: bool) -> Iterator[Recurrence]:
    """With `by_index`, the `k` of `x[k]` is an axis if it is loaded, whatever that depends on."""
    within, code = facts.statement_of(work), list[ast.AST]([work])
    axes = list(_loaded_indices(facts, work)) if by_index else []
    needed = _names_beside(work, [axis.index for axis in axes if axis.index])
    while isinstance(holder := facts.parents[within], (ast.If, ast.For, ast.While)):
        block = facts.block_of(within)
        for statement in reversed(block[: block.index(within)]):
            if by_index and (axis := _index_set_by(facts, statement, needed, code)):
                axes, needed = [axis, *axes], needed - bound_names(statement)
            else:
                sources, needed = _sources([statement], needed)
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
        if any(len(nest.stores(a.index.id)) > 1 for a in axes if isinstance(a.index, ast.Name)):
            return  # it may have another value by the time of the work
        if sum(not _is_short(facts, axis) for axis in axes) > _MOST_AXES or axes[_MOST_IN_ALL:]:
            return
        if needed.isdisjoint(nest.assigned):
            yield Recurrence(nest, tuple(axes), tuple(code))
        elif isinstance(holder, ast.For):
            axes, needed = [Axis(holder), *axes], needed - nest.assigned
        else:
            return


def _is_short(facts: KernelFacts, axis: Axis) -> bool:
    iterations = None if axis.index else facts.iterations(axis.loop)
    return bool(iterations and iterations.count and iterations.count <= _FEW)


def _is_loaded_integer(facts: KernelFacts, node: ast.expr) -> bool:
    value = facts.value(node)
    is_integer = isinstance(value, Scalar) and value.dtype.within(dtypes.INTEGERS)
    return is_integer and bool(facts.effects(node).reads)


def _loaded_indices(facts: KernelFacts, work: ast.expr) -> Iterator[Axis]:
    """As `kind[i]` is in `energy[kind[i]]`; each once, and none that is part of another."""
    loops, seen = facts.loops_around(facts.statement_of(work)), list[ast.AST]()
    items = [item for lookup in lookups(facts, [work]) for item in index_items(lookup)]
    for item in reversed(items):
        effects = facts.effects(item)
        if not _is_loaded_integer(facts, item) or effects.is_observable or effects.costly:
            continue
        loop = next((each for each in loops if names_in(item) & bound_names(each)), None)
        if loop and not any(same_code(item, other) for other in seen):
            seen += walk(item)
            yield Axis(loop, item)


def _names_beside(node: ast.AST, indices: Sequence[ast.expr]) -> set[str]:
    if any(same_code(node, index) for index in indices):
        return set()
    if isinstance(node, SCOPES) or not indices:
        return names_in(node)
    inner = (_names_beside(child, indices) for child in children(node))
    return {node.id} if isinstance(node, ast.Name) else set[str]().union(*inner)


def _index_set_by(
    facts: KernelFacts, statement: ast.stmt, needed: set[str], code: Sequence[ast.AST]
) -> Axis | None:
    match statement, facts.loops_around(statement):
        case ast.Assign(targets=[ast.Name(id=name)], value=value), [loop, *_] if name in needed:
            items = (item for lookup in lookups(facts, code) for item in index_items(lookup))
            index = next((item for item in items if getattr(item, "id", None) == name), None)
            return Axis(loop, index) if index and _is_loaded_integer(facts, value) else None
    return None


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
