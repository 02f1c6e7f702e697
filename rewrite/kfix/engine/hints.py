"""Hints: the precondition that would let kfix rewrite a hot statement, tried before it is told."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass

from kfix import limits
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.engine.search import Engine, only_at, with_preamble
from kfix.engine.steps import Declined, Outcome
from kfix.facts.functions.generated import MEMORY_TESTS, OVERLAP, SAME_VIEW
from kfix.facts.infer.calls import local_names
from kfix.rule import Rule
from kfix.syntax import build
from kfix.syntax.tree import anchor, defaults, names_in, walk_statements

_MOST_CLAUSES = 4  # beyond that it is a job for a tool that has seen the arguments
_MOST_TRIALS = 12
_MOST_OPERANDS = 5


@dataclass(frozen=True)
class Hint:
    rule: Rule
    place: ast.stmt
    action: str
    precondition: str


def hints(engine: Engine, kernel: Kernel, outcome: Outcome) -> list[Hint]:
    open_questions: dict[ast.stmt, Declined] = {}
    for declined in outcome.declined:
        if declined.is_hot and declined.refusal.needs and not declined.rule.may_lose:
            open_questions.setdefault(declined.place, declined)
    program = engine.program
    for test in MEMORY_TESTS:
        if not program.module.binds(test.name, kernel.scope):
            program.supposed[test.name] = test.path
    found = []
    try:
        with suppress(limits.OverworkError), limits.work_allowance(limits.WORK // 4):
            for declined in list(open_questions.values())[:_MOST_TRIALS]:
                if hint := _unlock(engine, kernel, outcome, declined):
                    found.append(hint)
        return found
    finally:
        program.supposed.clear()


def _unlock(engine: Engine, kernel: Kernel, final: Outcome, first: Declined) -> Hint | None:
    place, function = first.place, final.function
    related = _related(function, place)
    clauses = [first.refusal.needs or ""]
    if _is_hopeless(function, related):
        return None

    def tried(given: list[str]) -> tuple[Outcome, Hint | None]:
        condition = " and ".join(given)
        trial = with_preamble(function, [ast.Assert(build.expression(condition), None)])
        outcome = engine.run(kernel, trial, only_at(related), final.parameter_types, place)
        made = [step for step in outcome.steps if step.place is place]
        hint = Hint(made[-1].rule, place, made[-1].change.message, condition) if made else None
        return outcome, hint

    while len(clauses) <= _MOST_CLAUSES and not _may_refuse_default(kernel, clauses[-1]):
        outcome, hint = tried(clauses)
        if hint:
            lenient = list(map(_admitting_same_view, clauses))
            return (tried(lenient)[1] if lenient != clauses else None) or hint
        asked = sorted(outcome.declined, key=lambda declined: declined.place is not place)
        need = next(
            (d.refusal.needs for d in asked if d.refusal.needs not in (None, *clauses)), None
        )
        if need is None:
            return None
        clauses.append(need)
    return None


def _admitting_same_view(clause: str) -> str:
    arguments = clause.removeprefix(f"not {OVERLAP.name}")
    return clause if arguments == clause else f"({clause} or {SAME_VIEW.name}{arguments})"


def _may_refuse_default(kernel: Kernel, clause: str) -> bool:
    """A real number passes any test of a scalar's type; no other test of a default is offered."""
    test, given = build.expression(clause), defaults(kernel.node)
    for name in names_in(test) & given.keys():
        try:
            is_real = isinstance(constant(given[name], kernel.scope), (int, float))
        except NotConstantError:
            return True
        if not (is_real and isinstance(test, ast.Call)):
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
