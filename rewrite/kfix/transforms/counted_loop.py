"""Whether a CUDA `range` loop can become a `while` loop, and how wide its counter must be."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import change_of_type
from kfix.rule import Change, Refusal
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import walk_statements
from kfix.transforms.size_check import SizeCheck, size_check
from kfix.transforms.while_loop import WhileLoop

_MOST_INDENTED = 24


def range_loop(facts: KernelFacts, statement: ast.stmt) -> ast.For | None:
    if isinstance(statement, ast.For) and isinstance(statement.target, ast.Name):
        return statement if facts.iterations(statement) else None
    return None


def as_while_loop(context: Context, loop: ast.For) -> Change:
    facts, state = context.facts, context.facts.state(loop)
    iterations, variable = facts.iterations(loop), ast.unparse(loop.target)
    assert iterations
    if not iterations.step or not (
        state.is_positive(iterations.step) or state.is_negative(iterations.step)
    ):
        raise Refusal("the sign of the step is not known")
    if not facts.is_plain_local(variable):
        raise Refusal(f"`{variable}` is also used where kfix does not follow it")
    if iterations.dtype.only != "int64" and (use := change_of_type(facts, loop, "int64")):
        raise Refusal(
            f"`{variable}` may not be an int64, and its type matters in `{ast.unparse(use)}`"
        )
    check = size_check(context, loop, iterations) if context.index_bits.value == 32 else None
    keeps_continue = _after_continue(loop) > _MOST_INDENTED
    if check and check.precondition and not (keeps_continue or _is_worth_check(context, loop)):
        check = None
    if keeps_continue and check is None:  # only a uint32 counter gains beside a `continue`
        raise Refusal("an `if` in place of its `continue` would indent too much code")
    new = WhileLoop(context, loop, iterations, check is not None, keeps_continue)
    message = f"count `{variable}` in {'a uint32' if check else 'an int64'} `while` loop"
    width, check = context.index_bits if check else None, check or SizeCheck()
    edits = {loop: new.statements(), **check.edits}
    return Change(message, edits, check.preamble, precondition=check.precondition, parameter=width)


def _is_worth_check(context: Context, loop: ast.For) -> bool:
    """With a constant step, an int64 counter is as cheap more often than not."""
    facts = context.facts
    if context.settings.is_measured:
        return True  # `tune` compiles both
    ranges = filter(None, map(facts.iterations, (loop, *facts.loops_around(loop))))
    return any(each.step and each.step.constant is None for each in ranges)


def _after_continue(loop: ast.For) -> int:
    """How many statements come after the first."""
    statements = list(walk_statements(loop.body))
    first = next(exits_in(loop.body, ast.Continue), None)
    return len(statements) - statements.index(first) - 1 if first else 0
