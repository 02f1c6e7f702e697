"""Terms for arrays that are made from scalars: lists, fills and the identity."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kfix.conditions import needs
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.memory import NO_EFFECTS
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.binding import Call
from kfix.facts.functions.results import common_dtype
from kfix.lowering.index_maps import Rearranged
from kfix.lowering.operands import Operand, shown
from kfix.lowering.terms import (
    ListedTerm,
    Position,
    ScalarTerm,
    Term,
    Writer,
)
from kfix.lowering.widening import is_widened_at_once
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import same_code

if TYPE_CHECKING:
    from kfix.lowering.reader import Reader


def of_arguments(reader: Reader, node: ast.Call, call: Call[ast.expr]) -> Term:
    return _listed(reader, node, _items(reader, call.arguments[1:]), [])


def of_nested_lists(reader: Reader, node: ast.Call, call: Call[ast.expr]) -> Term | None:
    match call.arguments:
        case [ast.List() | ast.Tuple() as lists, *rest]:
            return _listed(reader, node, _items(reader, _flattened(lists)), rest)
    return None


def filled(reader: Reader, node: ast.Call, call: Call[ast.expr], number: int | None) -> Term | None:
    if number is not None:
        value = Scalar(dtypes.INT64, fixed(number), number)
        fill = ScalarTerm((), value.dtype, Operand(ast.Constant(number), NO_EFFECTS, ()), value)
        return _listed(reader, node, [fill], call.arguments)
    match call.arguments:  # omission: `fill_value` is not taken as a keyword
        case [shape, given, *rest]:
            return _listed(reader, node, _items(reader, [given]), [shape, *rest])
    return None


def _items(reader: Reader, nodes: Sequence[ast.expr]) -> list[ScalarTerm]:
    terms = []
    for node in nodes:
        if not isinstance(value := reader.value(node), Scalar):
            raise Refusal(
                f"{shown(node)} is not known to be a scalar", needs.rank(reader.context, value, 0)
            )
        terms.append(reader.scalar(node, value))
    if nodes[1:] and all(same_code(node, nodes[0]) for node in nodes):
        for term, axis in zip(terms, "xyzw", strict=False):
            term.operand.axis = axis if term.operand.effects.ordered else ""
    return terms


def _listed(
    reader: Reader, node: ast.Call, terms: list[ScalarTerm], dropped: Sequence[ast.expr]
) -> Term:
    array = reader.allocation(node, dropped)
    is_mixed = not all(term.dtype.is_same(array.dtype) for term in terms)
    if not array.dtype.only and is_mixed:
        is_inferred = len(node.args) == 1 and not node.keywords
        if is_inferred and is_widened_at_once(reader.facts, node):
            return ListedTerm(array.shape, dtypes.FLOAT64, terms)
        tokens = [array.dtype.token, *(term.dtype.token for term in terms)]
        raise Refusal(
            f"the dtype of {shown(node)} is not known",
            needs.dtype(reader.context, reader.state, tokens),
        )
    is_threaded = reader.facts.prange_around(reader.statement) and not array.dtype.only
    if is_threaded and array.dtype.within(dtypes.INTEGERS) and "uint64" in array.dtype.options:
        raise Refusal(f"Numba may type {shown(node)} before it makes the parallel index unsigned")
    if terms[1:] and array.dtype.only != "float64" and _rounds_integers(terms):
        raise Refusal(f"the list in {shown(node)} may make floats of its integers first")
    return ListedTerm(array.shape, array.dtype, terms)


def _rounds_integers(items: list[ScalarTerm]) -> bool:
    """A list gives its items one type, whatever the dtype of the array that is made of it."""
    if all(item.dtype.is_same(items[0].dtype) for item in items):
        return False
    variable = (item.dtype for item in items if item.value.constant is None)
    has_wide = any(dtype.options & {"int64", "uint64"} for dtype in variable)
    return has_wide and not common_dtype([item.dtype for item in items]).within(dtypes.WHOLE)


def _flattened(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, (ast.List, ast.Tuple)):
        return [item for part in node.elts for item in _flattened(part)]
    return [node]


def identity(reader: Reader, node: ast.Call, array: Array) -> Term | None:
    is_shifted = node.args[2:] or any(keyword.arg == "k" for keyword in node.keywords)
    if array.dtype.only != "float64" or is_shifted:
        return None
    reader.allocation(node, node.args)

    def write(writer: Writer, at: Sequence[Position]) -> ast.expr:
        if not any(position.variable for position in at):
            return ast.Constant(float(at[0] == at[1]))
        row, column = (
            writer.writer.sum([(build.name(p.variable), 1)] if p.variable else [], p.offset)
            for p in at
        )
        assert row and column
        return ast.IfExp(
            ast.Compare(row, [ast.Eq()], [column]), ast.Constant(1.0), ast.Constant(0.0)
        )

    return Rearranged(array.shape, array.dtype, [], write, is_bare=True)
