"""A chain in a helper is brought into the loop that calls it, if that can then run in step."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.facts.domain.values import Callee, Scalar, items_of
from kfix.facts.functions.placeholders import pending
from kfix.facts.infer.twins import is_twin
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.scalars import exposed_names
from kfix.facts.uses.order import certain_expressions
from kfix.rule import Change, Refusal
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import LOOPS, bound_names, origin, walk_statements
from kfix.transforms.inlined_call import expanded_call

_MOST_STATEMENTS = 40


def inlined_chains(context: Context, outer: LoopBody) -> Iterator[Change | Refusal]:
    facts = context.facts
    for statement in filter(facts.may_call, walk_statements(outer.loop.body)):
        for call in certain_expressions(statement):
            if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
                continue
            callee, result = facts.value(call.func), facts.value(call)
            if not isinstance(callee, Callee) or is_twin(callee.kernel):
                continue
            function = facts.program.current(callee.kernel)
            are_numbers = all(isinstance(item, Scalar) for item in items_of(result) or [result])
            if not (are_numbers and _has_chain(function)) or facts.effects(call).allocations:
                continue
            try:
                body, rest = expanded_call(context, statement, call, function, of_any_size=True)
            except Refusal as refusal:
                yield Refusal(f"`{call.func.id}` is not inlined: {refusal.reason}")
            else:
                edits = {statement: [pending(), *body, *rest]}
                reason = f"with `{call.func.id}` inlined, the iterations still cannot run in step"
                yield Change(
                    f"inline `{call.func.id}`", edits, subject=origin(call), if_idle=reason
                )


def _has_chain(function: ast.FunctionDef) -> bool:
    """Going by the text alone."""
    statements = list(walk_statements(function.body))
    return len(statements) <= _MOST_STATEMENTS and any(
        not any(exits_in(loop.body, ast.Break))
        and exposed_names(loop.body, set())[0] & bound_names(*loop.body)
        for loop in statements
        if isinstance(loop, LOOPS)
    )
