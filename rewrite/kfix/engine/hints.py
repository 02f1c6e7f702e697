"""Hints: the precondition that would let kfix rewrite a hot statement, tried before it is told."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass

from kfix import limits
from kfix.conditions.condition import AllOf, Condition, Spelling
from kfix.conditions.guards import spelling_in
from kfix.conditions.types import IsReal, IsScalar
from kfix.context import Context
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.engine.costs import WORTH_A_HINT
from kfix.engine.search import Engine, only_at, with_preamble
from kfix.engine.steps import Declined, Outcome
from kfix.facts.functions.generated import MEMORY_TESTS
from kfix.facts.infer.calls import local_names
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Refusal, Rule
from kfix.settings import Settings
from kfix.syntax import build
from kfix.syntax.tree import anchor, defaults, names_in, walk_statements

_MOST_CONDITIONS = 4  # beyond that it is a job for a tool that has seen the arguments
_MOST_TRIALS = 12
_MOST_OPERANDS = 5


@dataclass(frozen=True)
class Hint:
    rule: Rule
    place: ast.stmt
    action: str
    conditions: tuple[Condition, ...]
    precondition: str


def hints(engine: Engine, kernel: Kernel, outcome: Outcome) -> list[Hint]:
    open_questions: dict[ast.stmt, Declined] = {}
    for declined in outcome.declined:
        if declined.is_hot and _need(declined) and not declined.rule.may_lose:
            open_questions.setdefault(declined.place, declined)
    asked = list(open_questions.values())[:_MOST_TRIALS]
    function = outcome.function
    hopeful = [d for d in asked if not _is_hopeless(function, _related(function, d.place))]
    if not hopeful or outcome.wasted_at(*(each.place for each in hopeful)) < WORTH_A_HINT:
        return []
    program = engine.program
    for test in MEMORY_TESTS:
        if not program.module.binds(test.name, kernel.scope):
            program.supposed[test.name] = test.path
    found = []
    try:
        with suppress(limits.OverworkError), limits.work_allowance(limits.WORK // 4):
            facts = KernelFacts(program, kernel, function, outcome.parameter_types)
            numpy = spelling_in(Context(facts, Settings(), lambda _: False))
            for declined in hopeful:
                with suppress(Refusal):  # no name is free for NumPy
                    if hint := _unlock(engine, kernel, outcome, declined, numpy):
                        found.append(hint)
        return found
    finally:
        program.supposed.clear()


def _need(declined: Declined) -> Condition | None:
    return None if declined.refusal.needs_more else declined.refusal.needs


def _unlock(
    engine: Engine, kernel: Kernel, final: Outcome, first: Declined, numpy: Spelling
) -> Hint | None:
    place, function = first.place, final.function
    related = _related(function, place)

    def tried(given: list[Condition]) -> tuple[Outcome, Hint | None]:
        condition = AllOf(tuple(given)).requirement(numpy)
        trial = with_preamble(function, [ast.Assert(build.expression(condition), None)])
        outcome = engine.run(kernel, trial, only_at(related), final.parameter_types, place)
        made = [step for step in outcome.steps if step.place is place]
        if not made:
            return outcome, None
        step = made[-1]
        return outcome, Hint(step.rule, place, step.change.message, tuple(given), condition)

    given: list[Condition] = []
    need = _need(first)
    while need and len(given) < _MOST_CONDITIONS and not _may_refuse_default(kernel, need):
        given.append(need)
        outcome, hint = tried(given)
        if hint:
            return hint
        asked = sorted(outcome.declined, key=lambda declined: declined.place is not place)
        need = next((other for other in map(_need, asked) if other and other not in given), None)
    return None


def _may_refuse_default(kernel: Kernel, condition: Condition) -> bool:
    """A real number passes any test of a scalar's type; no other test of a default is offered."""
    given = defaults(kernel.node)
    for name in {path.parameter for path in condition.subjects} & given.keys():
        try:
            is_real = isinstance(constant(given[name], kernel.scope), (int, float))
        except NotConstantError:
            return True
        if not (is_real and isinstance(condition, (IsScalar, IsReal))):
            return True
    return False


def _is_hopeless(function: ast.FunctionDef, related: set[ast.stmt | None]) -> bool:
    """Each operand takes a clause or two, so a long chain is not worth the trials."""
    values = (
        getattr(s, "value", s) for s in walk_statements(function.body) if anchor(s) in related
    )
    counters = names_in(
        *(s.target for s in walk_statements(function.body) if isinstance(s, ast.For))
    )
    return len(names_in(*values) & local_names(function) - counters) > _MOST_OPERANDS


def _related(function: ast.FunctionDef, place: ast.stmt) -> set[ast.stmt | None]:
    """The statement, and those that make or use the temporaries that it uses or makes."""
    simple = [
        s for s in walk_statements(function.body) if isinstance(s, (ast.Assign, ast.AugAssign))
    ]
    own = [statement for statement in simple if anchor(statement) is place]
    read = names_in(*(statement.value for statement in own))
    made = {name for statement in own for name in _assigned(statement)}
    return {place} | {
        anchor(statement)
        for statement in simple
        if _assigned(statement) & read or names_in(statement.value) & made
    }


def _assigned(statement: ast.Assign | ast.AugAssign) -> set[str]:
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {target.id for target in targets if isinstance(target, ast.Name)}
