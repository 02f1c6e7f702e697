"""What a loop over arrays, `enumerate` or `zip` gets on each iteration."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping

from kfix.facts.domain import dtypes
from kfix.facts.domain.indexing import select
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import Point
from kfix.facts.domain.values import Array, Items, Library, Scalar, Value, size


def item_of(
    machine: Machine, node: ast.expr, values: Mapping[ast.AST, Value]
) -> Callable[[], Value]:
    match node:
        case ast.Call(func=function, args=[_, *_] as walked, keywords=[]) if all(
            argument in values and not isinstance(argument, ast.Starred) for argument in walked
        ):
            if values.get(function) == Library("builtins.enumerate") and not walked[1:]:
                item = item_of(machine, walked[0], values)
                return lambda: Items((size(machine.some_extent()), item()))
            if values.get(function) == Library("builtins.zip"):
                items = [item_of(machine, argument, values) for argument in walked]
                return lambda: Items(tuple(item() for item in items))
    return _element_of(machine, values[node])


def _element_of(machine: Machine, source: Value) -> Callable[[], Value]:
    if isinstance(source, Items) and not source.is_list:
        types = {item.dtype.only if isinstance(item, Scalar) else None for item in source.values}
        if len(types) == 1 and (dtype := types.pop()):
            return lambda: machine.state.scalar(dtypes.exactly(dtype))
    machine.read(source)
    if not isinstance(source, Array):
        machine.anything()  # it may be a generator, or walk arrays as it goes
    if not isinstance(source, Array) or not source.rank:
        return lambda: machine.state.unknown(source)
    if source.rank == 1:
        return lambda: machine.state.scalar(source.dtype, from_numpy=True)
    return lambda: select(machine.state, source, [Point(machine.some_extent())]).view
