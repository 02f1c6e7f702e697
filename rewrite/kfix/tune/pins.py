"""Lengths that may be fixed at what the workload had, although the source does not imply them."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from kfix.conditions.observed import Observed
from kfix.facts.domain.paths import Path, Quantity
from kfix.syntax.tree import walk

_LONGEST_PINNED = 4


def pinned_lengths(seen: Observed, general: Collection[int]) -> dict[Quantity, int]:
    """A length goes from array to array and from call to call, so `general` holds its value."""
    return {quantity: n for quantity, n in _short_lengths(seen).items() if n not in general}


def general_lengths(function: ast.FunctionDef, seen: Observed) -> set[int]:
    """What the workload had for lengths that the code asks for, and so means to vary."""
    short = _short_lengths(seen)
    return {
        short[quantity] for node in walk(function) for quantity in _read(node) if quantity in short
    }


def _short_lengths(seen: Observed) -> dict[Quantity, int]:
    lengths = ((quantity, *span) for quantity, span in seen.ranges.items() if quantity.is_length)
    return {quantity: low for quantity, low, high in lengths if 2 <= low == high <= _LONGEST_PINNED}


def _read(node: ast.AST) -> Iterator[Quantity]:
    match node:
        case ast.Assign([ast.Tuple(elts=targets)], ast.Attribute(value=array, attr="shape")):
            names = (getattr(target, "id", "_") for target in targets)
            yield from _lengths(array, *(axis for axis, name in enumerate(names) if name != "_"))
        case ast.Subscript(ast.Attribute(value=array, attr="shape"), ast.Constant(value=int(axis))):
            yield from _lengths(array, axis)
        case ast.Call(ast.Name(id="len"), [array]) | ast.Attribute(value=array, attr="size"):
            yield from _lengths(array, 0)


def _lengths(array: ast.expr, *axes: int) -> list[Quantity]:
    path = Path.parse(array)
    return [Quantity(path, axis) for axis in axes] if path else []
