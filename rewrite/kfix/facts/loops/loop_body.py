"""A `for` loop as the rules see it: its variable, its range and the kind of its body."""

from __future__ import annotations

import ast

from kfix.facts.domain.affine import Symbol
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.dependence import counter_of
from kfix.facts.loops.nest import Nest
from kfix.syntax.tree import LOOPS, walk_statements

_FEW_ITERATIONS = 8
_PLAIN = (ast.Assign, ast.AugAssign, ast.If, ast.For, ast.Pass, ast.Continue)


def is_innermost(loop: ast.For) -> bool:
    return not any(isinstance(statement, LOOPS) for statement in walk_statements(loop.body))


def counting_loop(facts: KernelFacts, statement: ast.stmt) -> LoopBody | None:
    """For `for name in range(...)` in steps of 1 with no `else`, or the same with `prange`."""
    iterations = facts.iterations(statement)
    if not (
        iterations
        and iterations.step
        and iterations.step.constant == 1
        and isinstance(statement, ast.For)
    ):
        return None
    is_plain = isinstance(statement.target, ast.Name) and not statement.orelse
    return LoopBody(facts, statement) if is_plain else None


def long_inner_loop(facts: KernelFacts, statement: ast.stmt) -> LoopBody | None:
    """A counting loop that vectorising could speed up."""
    body = counting_loop(facts, statement)
    return body if body and is_innermost(body.loop) and not body.is_short else None


class LoopBody(Nest):
    """The nest of a `for` loop."""

    loop: ast.For

    @property
    def variable(self) -> str:
        assert isinstance(self.loop.target, ast.Name)
        return self.loop.target.id

    @property
    def counter(self) -> Symbol:
        counter = counter_of(self.facts, self.loop)
        assert counter
        return counter

    @property
    def bounds(self) -> tuple[ast.expr | None, ast.expr]:
        """The start, if it is written, and the stop."""
        assert isinstance(self.loop.iter, ast.Call)
        first, *rest = self.loop.iter.args
        return (first, rest[0]) if rest else (None, first)

    @property
    def is_parallel(self) -> bool:
        """Whether it surely is this loop that is spread over threads."""
        threads = self.facts.threads
        return threads.loops_around(self.loop.body[0]) == (self.loop,) and threads.is_parallel(
            self.loop
        )

    @property
    def is_short(self) -> bool:
        """Whether it is known to make too few iterations to vectorise."""
        iterations = self.facts.iterations(self.loop)
        if not (iterations and iterations.start and iterations.stop):
            return False
        return self.state.at_most(iterations.stop, iterations.start + _FEW_ITERATIONS)

    @property
    def is_block(self) -> bool:
        """Whether it covers one block of a longer range, as `range(min(256, n - start))` does."""
        iterations = self.facts.iterations(self.loop)
        count = iterations and iterations.stop and iterations.stop.symbol
        return bool(count and count.kind == "min" and any(a.constant for a in count.operands))

    @property
    def is_scalar_code(self) -> bool:
        """Whether it only computes numbers, loads and stores them, and runs all its iterations."""
        effects = self.effects
        return (
            not (effects.ordered or effects.allocations or effects.array_steps)
            and all(isinstance(s, _PLAIN) for s in walk_statements(self.loop.body))
            and self.is_transparent
        )

    def sole_definition(self, name: str) -> ast.Assign | None:
        """The one statement, run on every iteration, that gives a private variable its value."""
        match [self.facts.statement_of(node) for node in self.stores(name)]:
            case [ast.Assign(targets=[_]) as only] if only in self.loop.body:
                return None if name in self.carried else only
        return None
