"""A transposed copy of each operand that the lanes would read down a column, time and again."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from kfix.context import Context
from kfix.facts.domain.values import Array, Scalar, integer_of, may_be_record
from kfix.facts.loops.lockstep import Lockstep
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.python_failures import may_be_unbound
from kfix.facts.loops.strides import jump
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import index_items, names_in, variant, walk


class Transposes:
    def __init__(
        self, context: Context, order: Lockstep, views: Mapping[str, ast.Assign], pool: NamePool
    ) -> None:
        self._context, self._facts, self._outer = context, context.facts, order.outer
        self._views, self._pool = views, pool
        self._copies: dict[tuple[str, ast.stmt], str] = {}
        self.loads: dict[ast.AST, ast.expr] = {}
        self.leaves_strides = False
        for node in (n for each in order.stretches for s in each.statements for n in walk(s)):
            selection = self._facts.selection(node)
            if selection and isinstance(self._facts.value(node), Scalar):
                assert isinstance(node, ast.Subscript)
                is_repeated = self._facts.loops_around(self._facts.statement_of(node))[0]
                if jump(selection.view.memory, self._outer.counter):
                    if is_repeated is not self._outer.loop and not self._transpose(node):
                        self.leaves_strides = True

    def copies_before(self) -> Iterator[tuple[ast.stmt, ast.stmt]]:
        """Each with the loop that it goes ahead of."""
        for (array, loop), name in self._copies.items():
            flipped = ast.Attribute(build.name(array), "T", ast.Load())
            copy = build.call(self._context.library("numpy.ascontiguousarray"), flipped)
            yield build.assign(name, copy), loop

    def _transpose(self, node: ast.Subscript) -> bool:
        facts, counter = self._facts, self._outer.counter
        base, items = self._spelled_out(node)
        indices = [integer_of(facts.value(item)) for item in items]
        if not (isinstance(base, ast.Name) and isinstance(node.ctx, ast.Load) and all(indices)):
            return False
        first, *others = filter(None, indices)
        if abs(first.coefficient(counter)) != 1 or any(n.mentions(counter) for n in others):
            return False
        if may_be_record(facts.value(node)) or not (loop := self._where(base, items, node)):
            return False
        if (base.id, loop) not in self._copies:
            self._copies[base.id, loop] = self._pool.fresh(f"{base.id}_t", f"{base.id}_columns")
        copy = build.name(self._copies[base.id, loop])
        self.loads[node] = variant(node, value=copy, slice=build.index(items[::-1]))
        return True

    def _spelled_out(self, node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
        """`x` and `[i, k]` for `x[i, k]`, `x[i][k]`, or `row[k]` after `row = x[i]`."""
        if isinstance(node, ast.Name) and node.id in self._views:
            return self._spelled_out(self._views[node.id].value)
        if not isinstance(node, ast.Subscript):
            return node, []
        base, items = self._spelled_out(node.value)
        return base, items + index_items(node)

    def _where(self, base: ast.Name, items: list[ast.expr], node: ast.expr) -> ast.stmt | None:
        """The outermost loop that leaves the array alone, if it reads each element often."""
        facts, found, is_reused = self._facts, None, False
        memory = getattr(facts.selection(node), "view").memory  # noqa: B009
        is_outside = False
        for loop in facts.loops_around(facts.statement_of(node)):
            nest, is_outside = Nest(facts, loop), is_outside or loop is self._outer.loop
            array = nest.state.get(base.id)
            if not (isinstance(array, Array) and array.rank == len(items) > 1):
                break
            if not nest.is_invariant(base) or may_be_unbound(facts, [base], loop):
                break
            if any(nest.state.may_overlap(memory, written) for written in nest.effects.writes):
                break
            is_long = not (isinstance(loop, ast.For) and LoopBody(facts, loop).is_short)
            own = names_in(getattr(loop, "target", base)) - {base.id}
            counter = integer_of(facts.value(getattr(loop, "target", base)))
            moves = counter and counter.symbol and jump(memory, counter.symbol) is not None
            is_reused |= is_long and not moves and own.isdisjoint(names_in(*items))
            found = loop if is_outside else None
        return found if is_reused else None
