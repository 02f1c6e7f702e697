"""An array whose length changes, as the start of a buffer that is long enough for all."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace

from kfix.context import Context
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.facts.uses.escape import is_passing_view
from kfix.lowering.buffers import empty_like
from kfix.rule import Change
from kfix.syntax import build

Refill = Callable[[Context, ast.stmt, str], list[ast.stmt]]


def with_room(context: Context, target: ast.Name, refill: Refill) -> Change | None:
    """`d = x[i:] - y` becomes `d_buffer = np.empty(n)`, `d = d_buffer[: n - i]` and a store."""
    facts, name = context.facts, target.id
    statement, array = facts.statement_of(target), facts.value(target)
    state, places = facts.state(statement), _places(facts, statement)
    if not (isinstance(array, Array) and array.rank) or facts.may_be_parallel or not places:
        return None
    if name in state.variables or not is_passing_view(facts, target):
        return None
    if empty_like(context, places[-1], array):
        return None  # its length stays the same
    length = AffineWriter(facts, state).to_code(array.shape[0])
    for room in (room for place in places for room in _rooms(facts, place, array)):
        if length and state.at_most(array.shape[0], room):
            whole = replace(array, shape=(room, *array.shape[1:]))
            if buffer := empty_like(context, state, whole):
                spare = context.names().fresh(f"{name}_buffer")
                first = build.assign(spare, buffer)
                start = build.subscript(build.name(spare), [ast.Slice(None, length)])
                new = [first, build.assign(name, start), *refill(context, statement, name)]
                message = f"keep `{name}` at the start of a buffer"
                return Change(message, {statement: new}, brought_in=[first], subject=spare)
    return None


def _places(facts: KernelFacts, statement: ast.stmt) -> list[State]:
    """Where a buffer could be made, the outermost first."""
    entry = [facts.entry] * (facts.kernel in facts.program.twins.borrowing)
    return [*entry, *map(facts.state, reversed(facts.loops_around(statement)))]


def _rooms(facts: KernelFacts, place: State, array: Array) -> Iterator[Affine]:
    """Lengths at which the buffer has no more elements than an array that exists."""
    for _, held in sorted(facts.readable(place).items()):
        if isinstance(held, Array) and array.rank == 1:
            yield from held.shape
        elif isinstance(held, Array) and held.rank and held.shape[1:] == array.shape[1:]:
            yield held.shape[0]
