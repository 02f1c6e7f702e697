"""The code that uses a table, with its rows taking turns in a few places."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.functions.forms import Fill
from kfix.facts.loops.loop_body import LoopBody
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import Edits, index_items, names_in, substitute, substitute_own, variant
from kfix.transforms.nests import int64_expression, with_range
from kfix_rules.loops.rolling_rows.window import Edge, Window

_NAMES = ("row", "previous", "older")


class Rolling:
    def __init__(self, context: Context, body: LoopBody, window: Window) -> None:
        self._context, self._facts, self._body, self._window = context, context.facts, body, window
        pool, offsets = (
            context.names(),
            sorted({*window.offsets.values()}, reverse=window.is_rising),
        )
        self._slots = {k: pool.fresh(_NAMES[abs(window.newest - k)]) for k in offsets}

    def edits(self, made: ast.Assign, call: ast.Call, shape: ast.Tuple) -> Edits:
        window, loop, table = self._window, self._body.loop, ast.unparse(made.targets[0])
        start = [build.assign(n, self._turn(self._row(k))) for k, n in self._slots.items()]
        if filler := self._filler(call):
            start.append(self._store(table, ast.Slice(), filler))
        outside = (node for node in window.rows if node not in window.offsets)
        users = map(self._facts.statement_of, outside)
        edits = {user: [substitute_own(user, self._rolled)] for user in users}
        for edge in window.edges:
            bounds = self._first_rows(edge)
            edits[edge.body.loop] = [with_range(edge.body.loop, bounds, edits.pop(edge.store))]
            start.append(self._store(table, *self._for_new_row(edge)))
        body = [*start, *(substitute(statement, self._rolled) for statement in loop.body)]
        fewer = variant(shape, elts=[build.number(window.size), shape.elts[1]])
        smaller = variant(made, value=variant(call, args=[fewer, *call.args[1:]]))
        return edits | {loop: [variant(loop, body=body)], made: [smaller]}

    def _first_rows(self, edge: Edge) -> list[ast.expr]:
        """The part of its range that is left for the rows ahead of the first new one."""
        window, state, (start, stop) = self._window, edge.body.state, edge.body.bounds
        if window.is_rising:
            return [
                *filter(None, [start]),
                int64_expression(self._context, state, window.first_new),
            ]
        return [int64_expression(self._context, state, window.first_new + 1), stop]

    def _row(self, offset: int) -> ast.expr:
        sign, counter = (ast.Sub if offset < 0 else ast.Add)(), build.name(self._body.variable)
        return ast.BinOp(counter, sign, build.number(abs(offset))) if offset else counter

    def _turn(self, row: ast.expr) -> ast.expr:
        return ast.BinOp(row, ast.Mod(), build.number(self._window.size))

    def _rolled(self, node: ast.AST) -> ast.AST | None:
        window, facts = self._window, self._facts
        if not (isinstance(node, ast.Subscript) and node in window.rows):
            return None
        row, column = (
            window.rows[node],
            [substitute(n, self._rolled) for n in index_items(node)[1:]],
        )
        if node in window.offsets:
            place: ast.expr = build.name(self._slots[window.offsets[node]])
        elif row.constant is not None:
            place = build.number(row.constant % window.size)
        else:
            state = facts.state(facts.statement_of(node))
            place = self._turn(int64_expression(self._context, state, row))
        return variant(node, slice=build.index([place, *column]))

    def _store(self, table: str, column: ast.expr, value: ast.expr) -> ast.Assign:
        row = build.name(self._slots[self._window.newest])
        target = build.subscript(build.name(table), [row, column])
        return build.assign(variant(target, ctx=ast.Store()), value)

    def _for_new_row(self, edge: Edge) -> tuple[ast.expr, ast.expr]:
        """The column that it sets, and the value."""

        def at_row(node: ast.AST) -> ast.AST | None:
            is_counter = isinstance(node, ast.Name) and node.id == edge.body.variable
            return self._row(self._window.newest) if is_counter else None

        return substitute(edge.column, at_row), substitute(edge.store.value, at_row)

    def _filler(self, call: ast.Call) -> ast.expr | None:
        """What a row holds before the loop reaches it."""
        facts = self._facts
        form = facts.library_function(call.func).form
        if not isinstance(form, Fill):
            return None
        if form.value is not None:
            return build.number(form.value)
        value = facts.library_call(call)["fill_value"]
        is_constant = getattr(facts.value(value), "constant", None) is not None
        if not is_constant or names_in(value) & facts.frame.local_names:
            raise Refusal("the table is not filled with a constant")
        return value
