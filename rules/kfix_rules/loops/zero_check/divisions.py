"""A loop whose divisions do not test for zero, and the test that makes up for it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import chain

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.loops.accesses import Access
from kfix.facts.loops.dependence import Dependence
from kfix.facts.loops.hazards import Division, operands_of
from kfix.facts.loops.invariants import definitions_behind
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.motion import has_steady_bounds
from kfix.facts.loops.reorderings import Fission, Parallel
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import (
    clone,
    moved,
    same_code,
    variant,
)
from kfix.transforms.divisions import noted, raising_if, unchecked
from kfix.transforms.early_failure import ensure_failure_is_alike, ensure_in_bounds


class Divisions:
    def __init__(self, context: Context, body: LoopBody, divisions: Sequence[Division]) -> None:
        self._context, self._body, self._divisions = context, body, divisions
        self._pool = context.names()
        self._flag = self._pool.fresh("has_zero", "met_zero")

    def flagged(self) -> list[ast.stmt]:
        """Note a zero, go on, and raise after the loop."""
        ensure_failure_is_alike(self._context, self._body)
        flag = build.name(self._flag)
        raising = raising_if(self._context, flag)
        return [build.assign(self._flag, ast.Constant(False)), self._unchecked(flag), raising]

    def scanned(self) -> list[ast.stmt]:
        """Look for a zero first, and leave the raising to the loop as it was."""
        body, loop = self._body, self._body.loop
        divisors: list[ast.expr] = []
        for division in self._divisions:
            if not any(same_code(operands_of(division)[1], known) for known in divisors):
                divisors.append(operands_of(division)[1])
        behind = definitions_behind(body, divisors)
        if behind is None or not has_steady_bounds(body, body) or body.variable in body.reassigned:
            raise Refusal("its divisors cannot be computed ahead of it")
        self._ensure_can_look_ahead([*behind, *(operands_of(d)[1] for d in self._divisions)])
        steps = [*map(clone, behind), *(noted(build.name(self._flag), d) for d in divisors)]
        moved(steps)
        scan = build.for_loop(body.variable, loop.iter, steps)
        return [
            build.assign(self._flag, ast.Constant(False)),
            scan,
            ast.If(build.name(self._flag), [loop], [self._unchecked(None)]),
        ]

    def _ensure_can_look_ahead(self, code: Sequence[ast.AST]) -> None:
        body, facts = self._body, self._body.facts
        block = body.loop.body
        for part in code:
            statement = facts.statement_of(part)
            if (
                statement not in block
                or facts.effects(part).is_observable
                or body.leaves_by(ast.Continue)
            ):
                raise Refusal("a divisor is not computed on every turn, or may itself raise")
            reads = facts.effects(part).reads
            loads = {a for a in body.accesses if a.statement is statement and not a.is_write}
            ahead = {load for load in loads if load.memory in reads}
            seen = body.dependences(Fission.hoisting(ahead))
            for dependence in chain(seen, _overwritten_later(body, ahead)):
                need = needs.separation(self._context, *dependence.memories)
                raise Refusal("the loop may change a divisor before it gets to it", need)
        ensure_in_bounds(self._context, code, body.state)

    def _unchecked(self, flag: ast.expr | None) -> ast.stmt:
        loop = self._body.loop
        body = unchecked(self._context, loop.body, self._divisions, self._pool, flag)
        return variant(loop, body=body)


def _overwritten_later(body: LoopBody, loads: set[Access]) -> Iterator[Dependence]:
    """A limit of the rule, not of the proof: `a[i] /= a[i + 1]` could be scanned too."""
    among = [access for access in body.accesses if access.is_write or access in loads]
    return (found for found in body.dependences(Parallel(), among) if found.source in loads)
