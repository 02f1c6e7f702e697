"""The new nest: shared code as it was, and a loop over the lanes for each stretch."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.context import Context
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.loops.lockstep import Lockstep, Shared, Step, Stretch
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import Edits, names_in, substitute, variant, walk
from kfix.transforms.divisions import raising_if, unchecked
from kfix.transforms.nests import as_int64, int64_expression
from kfix.transforms.transposes import Transposes
from kfix_rules.loops.lockstep_loop.failures import divisions_to_defer, may_raise
from kfix_rules.loops.lockstep_loop.lanes import Blocks, Lanes, WholeRange
from kfix_rules.loops.lockstep_loop.variables import LaneVariables


class Writer:
    """A `block` of 0 takes the whole range at once."""

    def __init__(self, context: Context, order: Lockstep, block: int) -> None:
        self._context, self._order, self._pool = context, order, context.names()
        outer, pool = order.outer, self._pool
        self._lanes: Lanes = (
            Blocks(context, outer, pool, block) if block else WholeRange(context, outer, pool)
        )
        self._deferred = divisions_to_defer(context, order) if may_raise(order) else []
        self._variables = LaneVariables(context, order, self._lanes, may_raise(order))
        self._flag = self._lanes.place("bool", "has_zero", "met_zero") if self._deferred else None
        self._block, self._own = block, self._own_elements()
        code = [s for each in order.stretches for s in self._variables.without_dropped(each)]
        self.transposes = Transposes(context, outer, code, self._variables.repeated, pool)

    def edits(self) -> Edits:
        steps = self._written(self._order.steps)
        if self._flag and self._order.stretches[0] not in self._order.steps:
            steps.insert(0, self._lanes.each([_cleared(self._flag)]))
        edits = dict(self.transposes.around(self._lanes.around(steps)))
        for made in (each.made for each in self._order.scratch):
            assert isinstance(made.value, ast.Call)
            length, *rest = made.value.args
            shape = build.index([as_int64(self._context, length), build.number(self._block)])
            edits[made] = [variant(made, value=variant(made.value, args=[shape, *rest]))]
        return edits

    def _own_elements(self) -> dict[ast.AST, ast.expr]:
        """A scratch vector gets a column for each lane."""
        elements = [node for each in self._order.scratch for node in each.elements]
        subscripts = (n for n in self._order.outer.nodes if isinstance(n, ast.Subscript))
        if any(part in elements for node in subscripts for part in walk(node.slice)):
            raise Refusal("an element of a scratch vector is used as an index")
        lane = build.name(self._lanes.slot)
        return {node: variant(node, slice=build.index([node.slice, lane])) for node in elements}

    def _written(self, steps: Sequence[Step]) -> list[ast.stmt]:
        written: list[ast.stmt] = []
        for step in steps:
            if isinstance(step, Shared):
                written.append(self._shared(step))
            elif body := self._stretch(step):
                written.append(self._lanes.each(body, is_hot=step not in self._order.steps))
        return written

    def _shared(self, step: Shared) -> ast.stmt:
        statement = step.statement
        if not step.blocks:
            return statement
        body, other = map(self._written, step.blocks)
        new = variant(statement, body=body or [ast.Pass()], orelse=other)
        if isinstance(statement, ast.For) and not self._order.is_shared(statement.iter):
            iterations = self._context.facts.iterations(statement)
            assert isinstance(statement.iter, ast.Call)
            assert iterations and iterations.start and iterations.stop
            bounds = [iterations.start] * (iterations.start.constant != 0) + [iterations.stop]
            outer = self._order.outer
            code = [int64_expression(self._context, outer.state, bound) for bound in bounds]
            if names_in(*code) & outer.assigned:
                raise Refusal("the loop assigns the variable that holds a length")
            new = variant(new, iter=build.call(statement.iter.func, *code))
        return new

    def _stretch(self, stretch: Stretch) -> list[ast.stmt]:
        variables, loads = self._variables, self.transposes.loads | self._own
        kept = variables.without_dropped(stretch)
        body = [s for s in kept if not (isinstance(s, ast.Expr) and is_placeholder(s.value))]
        if self._flag and stretch is not self._order.steps[-1]:
            body = unchecked(self._context, body, self._deferred, self._pool, self._flag, loads.get)
        else:
            body = [substitute(statement, loads.get) for statement in body]
        body = variables.with_repeated(variables.kept_across(stretch, body))
        if self._flag and stretch is self._order.stretches[0] and stretch in self._order.steps:
            body.insert(0, _cleared(self._flag))
        if self._flag and stretch is self._order.steps[-1]:
            body.insert(0, raising_if(self._context, self._flag))
        return body


def _cleared(flag: ast.expr) -> ast.stmt:
    return build.assign(variant(flag, ctx=ast.Store()), ast.Constant(False))
