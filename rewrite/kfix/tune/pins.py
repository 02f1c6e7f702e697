"""Lengths that may be fixed at what the workload had, although the source does not imply them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions.observed import Observed
from kfix.facts.domain.paths import Path, Quantity
from kfix.syntax.tree import walk

_LONGEST_PINNED = 4
_LONGEST_NAMED = 3  # a dimension of space; beyond it, a name says that the length varies


def pinned_lengths(function: ast.FunctionDef, seen: Observed) -> dict[Quantity, int]:
    named = {q for node in walk(function) if isinstance(node, ast.Assign) for q in _named(node)}
    equal = [pair for pair, gap in seen.differences.items() if not gap]
    named |= {quantity for pair in equal if not named.isdisjoint(pair) for quantity in pair}
    return {
        quantity: low
        for quantity, (low, high) in seen.ranges.items()
        if quantity.is_length
        and 2 <= low == high <= (_LONGEST_NAMED if quantity in named else _LONGEST_PINNED)
    }


def _named(assignment: ast.Assign) -> Iterator[Quantity]:
    """As in `n, m = x.shape` and `dim = x.shape[1] + 1`."""
    match assignment.targets[0], assignment.value:
        case ast.Tuple(elts=targets), ast.Attribute(value=array, attr="shape"):
            names = (getattr(target, "id", "_") for target in targets)
            yield from _lengths(array, *(axis for axis, name in enumerate(names) if name != "_"))
        case ast.Name() | ast.Tuple(), value:
            yield from _lengths_in(value)


def _lengths_in(node: ast.expr) -> Iterator[Quantity]:
    match node:
        case ast.Subscript(
            value=ast.Attribute(value=array, attr="shape"),
            slice=ast.Constant(value=int(axis)),
        ):
            yield from _lengths(array, axis)
        case ast.Call(func=ast.Name(id="len"), args=[array]):
            yield from _lengths(array, 0)
        case ast.Attribute(value=array, attr="size"):
            yield from _lengths(array, 0)
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            yield from (*_lengths_in(node.left), *_lengths_in(node.right))
        case ast.Tuple(elts=items):
            yield from (quantity for item in items for quantity in _lengths_in(item))


def _lengths(array: ast.expr, *axes: int) -> list[Quantity]:
    path = Path.parse(array)
    return [Quantity(path, axis) for axis in axes] if path else []
