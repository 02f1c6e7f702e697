"""Writing out the places where a vector and a tuple meet."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.facts.domain.values import Scalar, integer_of
from kfix.facts.functions.placeholders import TUPLE, VECTOR, argument_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.bare_numbers import shows_bare_number
from kfix.facts.uses.escape import takes_tuple
from kfix.facts.uses.order import can_go_first
from kfix.facts.uses.snapshots import is_new_array
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import every_position, listed_operands
from kfix.lowering.terms import ListedTerm
from kfix.lowering.tuples import as_element, has_bare_items, tuple_length
from kfix.rule import Change, Refusal
from kfix.syntax import build
from kfix.syntax.tree import origin, own_nodes, substitute_own, variant


def spelled_out(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    for node in own_nodes(statement) if facts.may_call(statement) or _has_tuple(statement) else ():
        try:
            if found := _without_vector(context, node) or _as_tuple(context, statement, node):
                old, setup, new, risk = found
                swaps = {old: new}
                edits = {statement: [*setup, substitute_own(statement, swaps.get)]}
                yield Change(
                    "write a short vector as a tuple", edits, subject=origin(old), risk=risk
                )
        except Refusal as refusal:
            yield refusal


_Found = tuple[ast.AST, list[ast.stmt], ast.expr, str | None]  # old, set-up, new, and its risk


def _has_tuple(statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    return any(argument_of(TUPLE, node) for node in getattr(value, "elts", [value]))


def _without_vector(context: Context, node: ast.AST) -> _Found | None:
    """A use of a tuple's vector that the tuple itself can serve."""
    facts, items = context.facts, argument_of(VECTOR, node)
    if items is None or not (length := tuple_length(facts.value(node))):
        return None
    assert isinstance(node, ast.expr)
    is_bare, parent = has_bare_items(facts, items), facts.parents[node]
    measure = context.builtin("len")
    match parent:
        case ast.Subscript(slice=index, ctx=ast.Load()) if _is_index(facts, index, length):
            item = variant(parent, value=items)
            return parent, [], as_element(context, parent, item) if is_bare else item, None
        case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == length:
            if not any(isinstance(target, ast.Starred) for target in targets):
                if not (is_bare and shows_bare_number(facts, node)):
                    return node, [], items, None
        case ast.Attribute(attr="size") if measure:
            return parent, [], build.call(measure, items), None
        case ast.Attribute(attr="shape") if measure:
            if getattr(getattr(whole := facts.parents[parent], "slice", None), "value", None) == 0:
                return whole, [], build.call(measure, items), None
        case ast.Call(func=function) if facts.library(function) == "builtins.len":
            return node, [], items, None
        case ast.Call() if argument_of(TUPLE, parent):
            return parent, [], items, None
        case ast.Return() | ast.Tuple() if _is_result(facts, node) and isinstance(items, ast.Name):
            return node, [], build.call(context.library("numpy.array"), items), None
    return (node, [], items, None) if takes_tuple(facts, node) else None


def _is_index(facts: KernelFacts, index: ast.expr, length: int) -> bool:
    """Numba rejects a constant index past a tuple's end, even in code that never runs."""
    number = integer_of(value) if isinstance(value := facts.value(index), Scalar) else None
    return number is not None and -length <= (number.constant or 0) < length


def _is_result(facts: KernelFacts, vector: ast.expr) -> bool:
    """One array in the end is worth it if the tuple is made anew in a loop."""
    end, read = facts.statement_of(vector), argument_of(VECTOR, vector)
    if not isinstance(end, ast.Return) or not isinstance(read, ast.Name):
        return False
    made = (name for name in facts.flow.definitions_seen(read) if isinstance(name, ast.Name))
    is_given = vector in getattr(end.value, "elts", [end.value])
    sources = (getattr(facts.statement_of(name), "value", None) for name in made)
    return is_given and any(
        source and facts.loops_around(facts.statement_of(source)) for source in sources
    )


def _as_tuple(context: Context, statement: ast.stmt, node: ast.AST) -> _Found | None:
    """A vector that must be a tuple, or a new one that a twin would take as a tuple."""
    facts = context.facts
    if not isinstance(node, ast.expr):
        return None
    is_argument = takes_tuple(facts, node) and is_new_array(facts, node)
    vector = node if is_argument else argument_of(TUPLE, node)
    if vector is None or argument_of(VECTOR, vector) or not tuple_length(facts.value(vector)):
        return None
    reader = Reader(context, statement)
    term = reader.read(vector, 1)
    ensure_exact(reader, term)
    once, in_order = listed_operands(term), isinstance(term, ListedTerm)
    setup = bind(
        reader.operands,
        reader.writer.names,
        lambda o: (
            o.effects.is_observable and not in_order
            if o in once
            else o.effects.is_observable or not (o.is_trivial or isinstance(o.node, ast.Subscript))
        ),
    )
    if setup and not can_go_first(facts, node):
        raise Refusal(f"a part of {shown(vector)} would be computed too early")
    items = [term.element(reader.writer, at) for at in every_position(term.shape)]
    return node, setup, ast.Tuple(items, ast.Load()), reader.writer.risk
