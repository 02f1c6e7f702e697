"""A short helper is brought into a loop, where a rule can then change its divisions."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.facts.domain.values import Callee, Scalar, items_of
from kfix.facts.functions.placeholders import pending
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.uses.order import is_certain
from kfix.rule import Change, Refusal
from kfix.syntax.tree import LOOPS, Edits, origin, walk_statements
from kfix.transforms.inlined_call import expanded_call

_MOST_STATEMENTS = 24  # of all the calls together


def inlined_helper(
    context: Context, body: LoopBody, calls: list[ast.expr], if_idle: str
) -> Iterator[Change]:
    """The first of `calls`, if all are short formulas."""
    facts = context.facts
    functions = [function for call in calls if (function := formula_called(facts, call))]
    length = sum(1 for function in functions for _ in walk_statements(function.body))
    if len(functions) < len(calls) or length > _MOST_STATEMENTS:
        return
    call, statement = calls[0], facts.statement_of(calls[0])
    assert isinstance(call, ast.Call)
    name = ast.unparse(call.func)
    try:
        new, rest = expanded_call(context, statement, call, functions[0], of_any_size=True)
    except Refusal as refusal:
        raise Refusal(f"`{name}` is not inlined: {refusal.reason}") from None
    edits: Edits = {statement: [*new, *rest], body.loop: [pending(), body.loop]}
    yield Change(f"inline `{name}`", edits, subject=origin(call), if_idle=if_idle)


def formula_called(facts: KernelFacts, call: ast.expr) -> ast.FunctionDef | None:
    """A kernel with no loop, that gives numbers."""
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        return None
    callee, result = facts.value(call.func), facts.value(call)
    if not isinstance(callee, Callee) or is_twin(callee.kernel) or not is_certain(facts, call):
        return None
    function = facts.program.current(callee.kernel)
    has_loop = any(isinstance(each, LOOPS) for each in walk_statements(function.body))
    are_numbers = all(isinstance(item, Scalar) for item in items_of(result) or [result])
    return function if are_numbers and not has_loop else None
