"""`x[mask]` as a loop that packs the chosen elements at the start of a buffer."""

from __future__ import annotations

import ast
from dataclasses import replace

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.uses.escape import is_passing_view
from kfix.lowering.buffers import empty_like
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.index_maps import is_masked_vector
from kfix.lowering.loops import Loops
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import is_worth_hoisting, views_in
from kfix.lowering.terms import Position
from kfix.rule import Change, Refusal
from kfix.syntax import build
from kfix.syntax.tree import Edits, variant


def packed(context: Context, statement: ast.stmt) -> Change | None:
    """The loop stores every element and counts the chosen, since a branch is hard to predict."""
    facts = context.facts
    match statement:
        case ast.Assign(targets=[ast.Name() as target], value=ast.Subscript() as node):
            if not (is_masked_vector(facts, node) and is_passing_view(facts, target)):
                return None
        case _:
            return None
    reader = Reader(context, statement)
    source, writer = reader.known_array(node.value, 1), reader.writer
    terms = values, mask = reader.read(node.value, 1), reader.read(node.slice, 1)
    if not reader.state.are_equal(*(lengths := (mask.shape[0], source.shape[0]))):
        reason = f"the mask is not known to have the length of {shown(node.value)}"
        raise Refusal(reason, needs.equal_lengths(context, reader.state, *lengths))
    for term in terms:
        ensure_exact(reader, term)
    empty = empty_like(context, reader.state, replace(source, column_major=frozenset()))
    if empty is None or not source.dtype.only or any(t.must_unroll for t in terms):
        return None
    loops = Loops(writer, source.shape, views_in(*terms))
    setup = bind(
        reader.operands,
        writer.names,
        lambda o: o.effects.is_observable or is_worth_hoisting(o, source.shape),
    )
    spare, count = (
        writer.names.fresh(f"{target.id}_buffer"),
        writer.names.fresh(f"n_{target.id}", "count"),
    )

    def body(at: list[Position]) -> list[ast.stmt]:
        place = variant(build.subscript(build.name(spare), [build.name(count)]), ctx=ast.Store())
        step = ast.AugAssign(build.stored(count), ast.Add(), mask.element(writer, at))
        return [build.assign(place, values.element(writer, at)), step]

    first = build.assign(spare, empty)
    start = build.subscript(build.name(spare), [ast.Slice(None, build.name(count))])
    new = [*setup, first, build.assign(count, ast.Constant(0)), *loops.around(body)]
    edits: Edits = {statement: [*new, variant(statement, value=start)]}
    return Change(f"pack {shown(node)} into a buffer", edits, brought_in=[first], risk=writer.risk)
