"""The items of an array, a tuple or a list, as a loop or `sum` takes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from kfix.facts.domain.indexing import select
from kfix.facts.domain.join import Join
from kfix.facts.domain.lists import kept
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import Point
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Items, ShapeOf, Unknown, Value, list_of, size

NextItem = Callable[[], Value]  # each call stands for another iteration


def one_of(state: State, values: Sequence[Value]) -> Value:
    return reduce(lambda a, b: Join(state, state).value(a, b), values)


def elements_of(machine: Machine, source: Value) -> NextItem | None:
    """None for what may be anything else, such as a generator."""
    source = kept(machine.state, source)
    if items := list_of(source):
        machine.read_list(items)
        return lambda: machine.lists.item(machine.state, items)
    if isinstance(source, ShapeOf):
        return lambda: size(machine.some_extent())
    if isinstance(source, Items) and (parts := source.values):
        return lambda: one_of(machine.state, parts)
    if isinstance(array := source, Array):
        machine.read(array)
        return lambda: _row_of(machine, array)
    return None


def _row_of(machine: Machine, array: Array) -> Value:
    state = machine.state
    if array.rank == 1:
        return state.scalar(array.dtype, from_numpy=True)
    if not array.shape:
        return Unknown(state.symbols.fresh(), container=(array, 1))
    row = select(state, array, [Point(machine.some_extent())]).view
    return row if row.shape else Unknown(state.symbols.fresh(), row)
