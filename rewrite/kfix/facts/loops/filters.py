"""A loop whose iterations compute a test, and do their work only if it passes."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kfix.facts.domain.values import Scalar, integer_of, items_of
from kfix.facts.loops.hazards import (
    Division,
    is_arithmetic_call,
    may_divide_bare_numbers,
    operands_of,
    raises_only_on_zero,
)
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.facts.loops.motion import may_never_end
from kfix.facts.loops.obstacles import Obstacle, bounds_obstacle, failure_obstacle
from kfix.facts.loops.python_failures import may_raise_in_python
from kfix.facts.loops.reorderings import Fission
from kfix.facts.loops.scalars import Role
from kfix.syntax.tree import bound_names, names_in, own_nodes, walk, walk_statements

_DIVIDING = (ast.Div, ast.FloorDiv, ast.Mod)


def skips(guard: ast.If) -> bool:
    """Whether it is `if ...: continue`, and not an `if` around the rest of the iteration."""
    return [type(statement) for statement in guard.body] == [ast.Continue]


def filters_of(body: LoopBody) -> Iterator[Filter]:
    """One for each test that all the work of an iteration has to pass, in their order."""
    steps: list[ast.stmt] = []
    guards: list[ast.If] = []
    pending = list(body.loop.body)
    while pending:
        step = pending.pop(0)
        steps.append(step)
        if isinstance(step, ast.If) and (skips(step) or not (step.orelse or pending)):
            if not _only_reads(body, step.test):
                return
            guards.append(step)
            pending = [*step.orelse, *pending] if skips(step) else list(step.body)
            yield Filter(body, tuple(steps), tuple(guards), tuple(pending))
        elif not all(_only_sets_variables(body, each) for each in walk_statements([step])):
            return


def _only_reads(body: LoopBody, code: ast.AST) -> bool:
    effects = body.facts.effects(code)
    return not (effects.writes or effects.ordered or effects.allocations or effects.array_steps)


def _only_sets_variables(body: LoopBody, statement: ast.stmt) -> bool:
    facts = body.facts
    match statement:
        case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
            if not all(isinstance(node, (ast.Name, ast.Tuple)) for node in walk(target)):
                return False
            parts = items_of(facts.value(value)) or [facts.value(value)]
            is_known = bool(facts.selection(value)) or all(isinstance(p, Scalar) for p in parts)
        case _:
            is_known = isinstance(statement, (ast.If, ast.Pass)) or bool(
                counting_loop(facts, statement)
            )
    return is_known and _only_reads(body, statement)


@dataclass(frozen=True)
class Filter:
    body: LoopBody
    steps: Sequence[ast.stmt]  # up to the last guard; a guard stands for its test alone
    guards: Sequence[ast.If]
    work: Sequence[ast.stmt]

    @cached_property
    def code(self) -> list[ast.AST]:
        tests: dict[ast.stmt, ast.AST] = {guard: guard.test for guard in self.guards}
        return [tests.get(step, step) for step in self.steps]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for part in self.code for node in walk(part)]

    def obstacles(self) -> Iterator[Obstacle]:
        """To running all the tests first, and then only those iterations that passed."""
        body, facts = self.body, self.body.facts
        if not body.is_transparent or body.leaves_by(ast.Break, ast.Return):
            yield Obstacle("it may leave early, or is not a plain loop")
            return
        if body.variable in body.reassigned:
            yield Obstacle(f"`{body.variable}` is changed inside its loop")
        for name in sorted((names_in(*self.code) | {body.variable}) & body.assigned):
            if body.role(name) is not Role.PRIVATE:
                yield Obstacle(f"`{name}` keeps its value beyond one turn")
        if any(map(self._may_change_unseen, self.nodes)):
            yield Obstacle("its test reads a field or a variable that other code may set")
        statements = set(map(facts.statement_of, self.nodes))
        ahead = {access for access in body.accesses if access.statement in statements}
        for dependence in body.dependences(Fission.hoisting(ahead)):
            yield Obstacle("a turn may change what a later one tests", dependence)
        if may_never_end(facts, self.code):
            yield Obstacle("its test calls a kernel that may never end")
        if any(facts.effects(statement).raises for statement in self.work):
            yield from self._to_testing_past_an_exception()
        if any(facts.effects(part).raises for part in self.code) and not self._raises_before_work():
            if body.effects.ordered:
                yield Obstacle("if its test raised, other random numbers would have been drawn")
            elif obstacle := failure_obstacle(facts, body.loop):
                yield obstacle

    def can_do_without(self, guard: ast.If) -> bool:
        """Whether it is such as `if i == j: continue`, and the one turn more could do no harm."""
        facts = self.body.facts
        match guard.test:
            case ast.Compare(left=ast.Name() as a, ops=[op], comparators=[ast.Name() as b]):
                if not isinstance(op, ast.Eq if skips(guard) else ast.NotEq):
                    return False
                if not all(integer_of(facts.value(side)) for side in (a, b)):
                    return False
            case _:
                return False
        return not (
            facts.may_be_pruned(guard.test)
            or any(self._may_fail_unguarded(node) for node in self.nodes)
            or may_raise_in_python(facts, self.code)
            or bounds_obstacle(facts, self.code, self.body.state)
        )

    def _may_fail_unguarded(self, node: ast.AST) -> bool:
        """What the facts say of exceptions may rest on the guard."""
        facts = self.body.facts
        if isinstance(node, Division) and isinstance(node.op, (*_DIVIDING, ast.Pow)):
            return not isinstance(operands_of(node)[1], ast.Constant) or facts.effects(node).raises
        if isinstance(node, ast.Call) and facts.library(node.func) != "builtins.range":
            return not is_arithmetic_call(facts, node)
        return isinstance(node, ast.stmt) and facts.effects(node).raises

    def _may_change_unseen(self, node: ast.AST) -> bool:
        facts = self.body.facts
        if isinstance(node, ast.Attribute):
            stored = (n for n in self.body.nodes if isinstance(getattr(n, "ctx", None), ast.Store))
            return any(getattr(each, "attr", None) == node.attr for each in stored)
        return isinstance(node, ast.Name) and node.id in facts.frame.volatile

    def _to_testing_past_an_exception(self) -> Iterator[Obstacle]:
        facts, work = self.body.facts, self.work
        if may_raise_in_python(facts, self.code):
            if may_divide_bare_numbers(facts, work) or not raises_only_on_zero(facts, work):
                yield Obstacle("run as plain Python, it may raise more than one kind of exception")
        if obstacle := bounds_obstacle(facts, self.code):
            yield obstacle

    def _raises_before_work(self) -> bool:
        """As for `dx / box[d]`: if any iteration raises, none gets as far as its work."""
        facts = self.body.facts
        if not raises_only_on_zero(facts, self.code):
            return False
        for node in self.nodes:
            if isinstance(node, Division) and facts.effects(node).raises:
                divisor = operands_of(node)[1]
                if isinstance(node.op, ast.Pow) and not isinstance(divisor, ast.Constant):
                    return False
                if isinstance(node.op, _DIVIDING) and not self._is_steady(divisor):
                    return False
            elif isinstance(node, ast.Call) and facts.effects(node).raises:
                if not is_arithmetic_call(facts, node):
                    return False
        return True

    def _is_steady(self, divisor: ast.expr) -> bool:
        """Whether each iteration that gets to its work has divided by the same values."""
        body, facts = self.body, self.body.facts
        deciding, counters = [divisor], set[str]()
        for around in facts.ancestors(divisor):
            if around is body.loop or around in self.guards:
                break
            if isinstance(around, (ast.BoolOp, ast.IfExp)) or getattr(around, "ops", [])[1:]:
                return False
            if isinstance(around, ast.If):
                deciding.append(around.test)
            elif isinstance(around, ast.For) and divisor not in own_nodes(around):
                deciding.append(around.iter)
                counters |= bound_names(around.target) - bound_names(*around.body)
        return all(body.is_invariant(node, besides=counters) for node in deciding)
