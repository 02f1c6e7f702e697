"""A view in place of an index that falls with an outer loop, as the `t - lag` of a filter does.

LLVM tests for overlap once for the whole nest, and if a range moves backwards from one turn of the
outer loop to the next, it never takes the vectorised copy. It cannot follow a slice's bounds.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping

from kfix.context import Context
from kfix.facts.domain.affine import ZERO, Affine
from kfix.facts.loops.boundary_indices import int64_code
from kfix.facts.loops.dependence import counter_of
from kfix.facts.loops.hazards import index_margins
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.motion import may_be_left_untyped
from kfix.syntax import build
from kfix.syntax.tree import index_items, names_in, variant, walk

_PLAIN = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp)


class Views:
    def __init__(self, context: Context, body: LoopBody, indices: Mapping[ast.AST, Affine]) -> None:
        self._context, self._facts, self._body = context, context.facts, body
        self._pool, self._made = context.names(), dict[str, ast.Assign]()
        self.loads: dict[ast.Subscript, ast.expr] = {}
        for node, index in indices.items() if not self._facts.may_be_parallel else ():
            load = next(n for n in self._facts.ancestors(node) if isinstance(n, ast.Subscript))
            if self._falls(index) and self._is_along_row(load, node):
                self._add(load, index)

    @property
    def setup(self) -> list[ast.stmt]:
        return [*self._made.values()]

    def unread(self) -> list[ast.stmt]:
        """The loop's integers, such as `t`, that only those indices read."""
        facts, gone = self._facts, {part for load in self.loads for part in walk(load.slice)}
        return [
            statement
            for statement in self._body.loop.body
            if isinstance(statement, ast.Assign)
            and [type(target) for target in statement.targets] == [ast.Name]
            and (reads := facts.flow.reads_of(statement.targets[0]))
            and gone.issuperset(reads)
            and not facts.effects(statement.value).is_observable
        ]

    def _falls(self, index: Affine) -> bool:
        around = self._facts.loops_around(self._body.loop)[:1]
        counter = counter_of(self._facts, around[0]) if around else None
        is_step = index.coefficient(self._body.counter) == 1
        return bool(counter and is_step and index.coefficient(counter) < 0)

    def _is_along_row(self, load: ast.Subscript, index: ast.AST) -> bool:
        facts, (*leading, last) = self._facts, index_items(load)
        given = (load.value, *leading)
        return (
            last is index
            and isinstance(load.ctx, ast.Load)
            and facts.is_element(load)
            and not facts.effects(last).is_observable
            and isinstance(load.value, ast.Name)
            and all(isinstance(n, _PLAIN) for part in leading for n in walk(part))
            and not any(facts.effects(part).is_observable for part in leading)
            and all(map(self._body.is_invariant, given))
            and all(map(self._body.state.get, names_in(*given)))
            and index_margins(facts, [load], self._body.state, trusted={last}) == []
        )

    def _add(self, load: ast.Subscript, index: Affine) -> None:
        facts, body = self._facts, self._body
        iterations, counter = facts.iterations(body.loop), body.counter
        if not (iterations and iterations.start and iterations.dtype.only == "int64"):
            return
        least = index + iterations.start - counter.value
        if body.variable in body.reassigned or may_be_left_untyped(
            facts, facts.statement_of(load), body.loop
        ):
            return
        if not facts.state(body.loop.body[0]).is_nonnegative(least):
            return
        lower, start = (int64_code(facts, body.state, n) for n in (least, iterations.start))
        if not (lower and start and body.assigned.isdisjoint(names_in(lower, start))):
            return
        position: ast.expr = build.name(body.variable)
        if iterations.start != ZERO:
            cast = self._context.library("numpy.uint64")
            position = build.call(cast, ast.BinOp(position, ast.Sub(), start))
        view = variant(load, slice=build.index([*index_items(load)[:-1], ast.Slice(lower)]))
        if (key := ast.dump(view)) not in self._made:
            stem = getattr(load.value, "id", "")
            self._made[key] = build.assign(self._pool.fresh(f"{stem}_shifted"), view)
        name = variant(self._made[key].targets[0], ctx=ast.Load())
        self.loads[load] = build.subscript(name, [position])
