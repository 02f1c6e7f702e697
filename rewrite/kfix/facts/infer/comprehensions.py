"""The type and the effects of a list comprehension. Rules do not look inside one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, Affine
from kfix.facts.domain.lists import kept, new_list, type_of_each
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import ANY_EFFECTS, NO_EFFECTS, Effects, Memory
from kfix.facts.domain.values import Array, Library, Scalar, Value, integer_of
from kfix.facts.infer.iteration import item_of, unpacked
from kfix.syntax.tree import walk

_HIDDEN = (ast.Lambda, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
_PLAIN_TARGETS = (ast.Name, ast.Tuple, ast.List)
# `np.array([... for i in range(n)])` raises for a negative `n`. Saying so of every comprehension
# also keeps code whose subscripts nobody has checked from running where it did not.
_OF_ITS_LOOP = Effects(raises=True, costly=True, array_steps=1)


def can_follow(node: ast.ListComp) -> bool:
    targets = (part for loop in node.generators for part in walk(loop.target))
    is_plain = all(isinstance(part, _PLAIN_TARGETS) for part in targets)
    return is_plain and not any(isinstance(part, _HIDDEN) for part in walk(node))


def listed(
    machine: Machine,
    node: ast.ListComp,
    evaluate: Callable[[ast.expr], Value],
    values: Mapping[ast.AST, Value],
    site: Hashable,
    may_be_parallel: bool,
) -> Value:
    """`evaluate` records in `values`, and takes the comprehension's variables for local ones."""
    outer, machine.effects = machine.effects, NO_EFFECTS
    start, (first, *others) = machine.state.symbols.fresh(), node.generators
    with machine.perhaps():
        for loop in node.generators:
            evaluate(loop.iter)
            machine.loaded.clear()  # an earlier iteration may have written there
            item = item_of(machine, loop.iter, values)()
            if may_be_parallel and isinstance(item, Scalar) and _is_range(loop.iter, values):
                item = machine.state.scalar(dtypes.DType(item.dtype.options | {"uint64"}))
            _bind(machine, loop.target, item)
            for test in loop.ifs:
                machine.read(evaluate(test))
        element = evaluate(node.elt)
        item_type = type_of_each(machine.state, element, start)
        if isinstance(element, Scalar) and item_type == "any":  # a record is copied from its array
            machine.read(machine.state.unknown())
    machine.loaded.clear()
    own, machine.effects = machine.effects, outer
    machine.note(replace(own, reads=_anywhere_in(own.reads), writes=_anywhere_in(own.writes)))
    machine.note(ANY_EFFECTS if may_be_parallel else _OF_ITS_LOOP)  # it may become a `prange`
    length = None if others or first.ifs else _count(machine, first.iter, values)
    return new_list(machine.state, site, item_type, length)


def _anywhere_in(windows: frozenset[Memory]) -> frozenset[Memory]:
    """A window holds for one iteration only."""
    return frozenset(Memory(memory.roots, memory.owner) for memory in windows)


def _is_range(source: ast.expr, values: Mapping[ast.AST, Value]) -> bool:
    return isinstance(source, ast.Call) and values.get(source.func) == Library("builtins.range")


def _count(machine: Machine, source: ast.expr, values: Mapping[ast.AST, Value]) -> Affine | None:
    match source, values[source]:
        case _, Array(shape=[length, *_]):
            return length
        case ast.Call(args=[stop]), _ if _is_range(source, values):
            number = integer_of(values.get(stop))
            return number and machine.state.larger(ZERO, number)
    return None


def _bind(machine: Machine, target: ast.expr, item: Value) -> None:
    if isinstance(target, ast.Name):
        machine.state = machine.state.bound(target.id, kept(machine.state, item))
    elif isinstance(target, (ast.Tuple, ast.List)):
        for part, value in zip(target.elts, unpacked(machine, item, target.elts), strict=True):
            _bind(machine, part, value)
