"""The type of `np.array([f(i) for i in ...])`. Rules do not look inside a comprehension."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, Affine
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, Library, Scalar, Value, integer_of
from kfix.facts.infer.iteration import item_of


def listed_array(
    machine: Machine,
    node: ast.ListComp,
    evaluate: Callable[[ast.expr], Value],
    values: dict[ast.AST, Value],
    site: Hashable,
) -> Array | None:
    """`evaluate` records in `values`, and takes the comprehension's variables for local ones."""
    (loop, *others) = node.generators
    if others or loop.ifs:
        return None
    with machine.perhaps():
        walked = evaluate(loop.iter)
        count = _count(machine, loop.iter, values)
        item = item_of(machine, loop.iter, values)() if isinstance(walked, Array) else None
        for name, value in _bindings(machine, loop.target, item or _counter(machine, count)):
            machine.state = machine.state.bound(name, value)
        element = evaluate(node.elt)
    if not (isinstance(element, Scalar) and element.dtype.only):
        return None
    machine.site = site
    return machine.allocate(dtypes.exactly(element.dtype.only), (count or machine.some_extent(),))


def _count(machine: Machine, source: ast.expr, values: dict[ast.AST, Value]) -> Affine | None:
    match source, values[source]:
        case _, Array(shape=[length, *_]):
            return length
        case ast.Call(func=function, args=[stop]), _ if number := integer_of(values.get(stop)):
            if values.get(function) == Library("builtins.range"):
                return machine.state.larger(ZERO, number)
    return None


def _counter(machine: Machine, count: Affine | None) -> Value:
    state = machine.state
    return state.scalar(dtypes.DType(dtypes.INTEGERS)) if count else state.unknown()


def _bindings(machine: Machine, target: ast.expr, item: Value) -> list[tuple[str, Value]]:
    if isinstance(target, ast.Name):
        return [(target.id, item)]
    state, parts = machine.state, getattr(target, "elts", [])
    names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
    if isinstance(item, Array) and item.rank == 1 and all(isinstance(p, ast.Name) for p in parts):
        return [(name, state.scalar(item.dtype, from_numpy=True)) for name in names]
    return [(name, state.unknown()) for name in names]
