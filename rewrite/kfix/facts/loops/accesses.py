"""The reads and writes of memory in a loop, in order, each with its statement and its guards."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from kfix.discover.options import Target
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.memory import ANY_MEMORY, Effects, Memory, Span
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Items, Unknown, Value
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import LOOPS, walk, walk_statements

Loop = ast.For | ast.While


@immutable
class Footprint:
    """Which elements an access touches, and on which iterations."""

    memory: Memory
    shape: tuple[Affine, ...] = ()  # the lengths of the window's leading spans, where known
    guards: tuple[Affine, ...] = ()  # each is >= 0 whenever the access happens
    loops: tuple[Loop, ...] = ()  # those of the nest that are around it, outermost first


@dataclass(frozen=True, eq=False)
class Access:
    statement: ast.stmt
    code: ast.AST  # the statement, or its header
    footprint: Footprint
    is_write: bool
    position: int  # within an iteration; accesses with one position may come in any order

    @property
    def memory(self) -> Memory:
        return self.footprint.memory

    def loops_shared_with(self, other: Access) -> tuple[Loop, ...]:
        theirs = other.footprint.loops
        return tuple(takewhile(theirs.__contains__, self.footprint.loops))


@immutable
class Part:
    """A simple statement, or the header of a compound one."""

    statement: ast.stmt
    code: ast.AST
    effects: Effects


def parts_of(facts: KernelFacts, root: ast.stmt) -> Iterator[Part]:
    for statement in walk_statements([root]):
        match statement:
            case ast.For(target=ast.Name(), iter=header) if facts.iterations(statement):
                yield Part(statement, header, facts.effects(header))
            case ast.If(test=test) | ast.While(test=test):
                yield Part(statement, test, facts.effects(test) | _of_truth(facts, test))
            case _:  # an iterable other than a range is read as the loop goes
                yield Part(statement, statement, facts.effects(statement))


def _of_truth(facts: KernelFacts, test: ast.expr) -> Effects:
    """`if a:` reads an array's one element. On CUDA, an unknown test is taken for a number."""
    value, on_cuda = facts.value(test), facts.kernel.options.target is Target.CUDA
    unknown = [ANY_MEMORY] if isinstance(value, Unknown) and not on_cuda else []
    return Effects(reads=frozenset([array.memory for array in _arrays_in(value)] or unknown))


def accesses_of(facts: KernelFacts, root: ast.stmt) -> Iterator[Access]:
    for number, part in enumerate(parts_of(facts, root)):
        statement, effects = part.statement, part.effects
        if not (facts.is_reached(statement) and (effects.reads or effects.writes)):
            continue
        guards, loops = _guards(facts.state(statement)), _loops_around(facts, part, root)
        for is_write, touched in ((False, effects.reads), (True, effects.writes)):
            for memory in sorted(touched, key=_in_order_made):
                position = 2 * number + (is_write and _is_stored_last(facts, statement, memory))
                for shape in _shapes(facts, part.code, memory):
                    footprint = Footprint(memory, shape, guards, loops)
                    yield Access(statement, part.code, footprint, is_write, position)


def _in_order_made(memory: Memory) -> tuple[int, int]:
    """Parameters come first, as they are declared."""
    owner, frame = (symbol.serial if symbol else -1 for symbol in (memory.owner, memory.frame))
    return owner, frame


def _guards(state: State) -> tuple[Affine, ...]:
    gaps = [symbol.value - value for symbol, value in state.equal.items()]
    return (*state.assumed, *gaps, *(gap * -1 for gap in gaps))


def _loops_around(facts: KernelFacts, part: Part, root: ast.stmt) -> tuple[Loop, ...]:
    """Only a range is evaluated outside its own loop."""
    statement = part.statement
    around = facts.loops_around(statement)
    around = around[: len(around) - len(facts.loops_around(root))][::-1]
    if isinstance(statement, LOOPS) and part.code is not getattr(statement, "iter", None):
        around.append(statement)
    return tuple(around)


def _is_stored_last(facts: KernelFacts, statement: ast.stmt, memory: Memory) -> bool:
    """Whether the write is the statement's one store, and not the work of a call in it."""
    match statement:
        case (
            ast.Assign(targets=[ast.Subscript() as target], value=value)
            | ast.AugAssign(target=target, value=value)
        ):
            return not any(memory in facts.effects(side).writes for side in (target, value))
    return False


def _shapes(facts: KernelFacts, code: ast.AST, memory: Memory) -> list[tuple[Affine, ...]]:
    """A window has no lengths: `a[i : i + 1]` and `a[i:]` share one. The views in `code` do."""
    if not any(isinstance(entry, Span) for entry in memory.window):
        return [()]
    nodes = [node for node in walk(code) if isinstance(node, ast.expr)]
    if any(_calls_own_code(facts, node) for node in nodes):
        return [()]
    arrays = (array for node in nodes for array in _arrays_in(facts.value(node)))
    return list(dict.fromkeys(a.shape for a in arrays if a.memory == memory)) or [()]


def _arrays_in(value: Value) -> Iterator[Array]:
    match value:
        case (Array() as array) | Unknown(view=Array() as array):
            yield array
        case Items(values=items):
            yield from (array for item in items for array in _arrays_in(item))


def _calls_own_code(facts: KernelFacts, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and not facts.library(node.func)


def expressions_behind(facts: KernelFacts, access: Access) -> Iterator[ast.AST]:
    """The subscripts, and the calls of kernels and closures, that may make the access."""
    for node in walk(access.code):
        if selection := facts.selection(node):
            if selection.view.memory == access.memory:
                yield node
        elif _calls_own_code(facts, node):
            if access.memory in facts.effects(node).reads | facts.effects(node).writes:
                yield node
