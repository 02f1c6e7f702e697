from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.hazards import (
    index_margins,
    may_be_left_untyped,
    may_never_end,
    raises_only_on_zero,
    rehearsed,
)
from kfix.facts.invariants import is_moved_by_llvm, largest_expensive
from kfix.facts.loop_body import LoopBody, counting_loop
from kfix.facts.order import combined_effects, evaluated_before
from kfix.facts.values import Scalar, integer_of
from kfix.lowering.early_failure import ensure_not_empty
from kfix.lowering.nests import has_steady_bounds, refuse_under_boundscheck
from kfix.lowering.reader import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.exits import exits_in
from kfix.syntax.names import describe_result
from kfix.syntax.tree import same_code, substitute_own, variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not isinstance(statement, ast.For) or not facts.effects(statement).costly:
        return
    body = LoopBody(facts, statement)
    for node in largest_expensive(body, body.is_invariant) if body.is_transparent else ():
        if not is_moved_by_llvm(body, node):
            try:
                early = _computed_first(context, body, node)
            except Refusal as refusal:
                yield refusal
            else:
                yield _hoisted(context, body, node, early)


def _computed_first(context: Context, body: LoopBody, node: ast.expr) -> ast.expr:
    """Either it can do no harm, or the first turn was about to compute it anyway."""
    facts, statement = context.facts, context.facts.statement_of(node)
    refuse_under_boundscheck(context)
    if facts.threads.may_be_parallel(body.loop):
        raise Refusal("nothing leaves a `prange`")
    if may_be_left_untyped(facts, statement, body.loop):
        raise Refusal(f"Numba may skip {shown(node)} for some types")
    early, copy = rehearsed(facts, [ast.Expr(node)], body.state)
    effects, is_in_bounds = early.effects(copy[0]), index_margins(early, copy) == []
    if facts.may_be_parallel and effects.array_steps:
        raise Refusal("under `parallel=True` it would be compiled differently outside the loop")
    if is_in_bounds and not effects.raises and not may_never_end(facts, [node]):
        return node
    if guarded := _unless_loop_is_empty(body, node):
        return guarded
    block, effects = body.loop.body, facts.effects(node)
    earlier = [*block[: block.index(statement)], *evaluated_before(facts, node)]
    done = combined_effects(facts, earlier)
    may_leave = any(any(exits_in(earlier, k)) for k in (ast.Break, ast.Continue, ast.Return))
    is_alike = not done.raises or (
        is_in_bounds
        and raises_only_on_zero(facts, [*earlier, node])
        and not may_never_end(facts, [node])
    )
    if may_leave or not is_alike or done.ordered or (effects.raises and done.writes):
        raise Refusal(f"{shown(node)} may fail, and the loop does something else first")
    ensure_not_empty(context, body.loop, body.state)
    return node


def _unless_loop_is_empty(body: LoopBody, node: ast.expr) -> ast.expr | None:
    """For `x.std()` in a loop over `x`, which fails only if the loop would not have run."""
    facts, turns, value = body.facts, body.facts.turns(body.loop), body.facts.value(node)
    if not (counting_loop(facts, body.loop) and turns and turns.stop) or body.bounds[0]:
        return None
    stop = body.bounds[1]
    is_float = isinstance(value, Scalar) and value.dtype.only == "float64"
    if not (is_float and integer_of(facts.value(stop)) and has_steady_bounds(body, body)):
        return None
    early, copy = rehearsed(facts, [ast.Expr(node)], body.state.assuming(turns.stop - 1))
    if early.effects(copy[0]).raises or index_margins(early, copy) != []:
        return None
    has_turns = ast.Compare(stop, [ast.Gt()], [build.number(0)])
    return None if may_never_end(facts, [node]) else ast.IfExp(has_turns, node, ast.Constant(0.0))


def _hoisted(context: Context, body: LoopBody, node: ast.expr, early: ast.expr) -> Change:
    statement, loop = context.facts.statement_of(node), body.loop
    message = f"compute {shown(node)} once, before the loop"
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if value is node:
            is_private = name not in body.read_afterwards
            if body.sole_definition(name) and is_private and not body.may_read_earlier(name):
                moved = statement if early is node else variant(statement, value=early)
                return Change(message, {loop: [moved, loop], statement: []}, subject=ast.dump(node))
    name = context.names().fresh(*describe_result(node))
    new = substitute_own(
        statement, lambda part: build.name(name) if same_code(part, node) else None
    )
    return Change(
        message, {loop: [build.assign(name, early), loop], statement: [new]}, subject=ast.dump(node)
    )


RULE = Rule(
    name="hoist-call",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Compute a pure call that does not depend on a loop once, before it.",
    why="""
        LLVM moves a few functions such as `exp` out of loops, but not reductions, other kernels,
        or a call whose operand it must load again after every store.
    """,
    safety="""
        The loop must change nothing that the call reads. Either the call can neither raise nor
        read out of bounds, or the loop is known to have a first turn that reaches it before doing
        anything that shows. A call that fails only where the loop is empty, as `std` does, and
        `mean` in older versions of Numba, gets a test. Nothing leaves a `prange`.
    """,
    before="""
        @njit("float64[::1](float64[::1])")
        def centred(x):
            out = np.empty_like(x)
            for i in range(x.shape[0]):
                out[i] = x[i] - x.mean()
            return out
    """,
    after="""
        @njit("float64[::1](float64[::1])")
        def centred(x):
            out = np.empty_like(x)
            mean = x.mean() if x.shape[0] > 0 else 0.0
            for i in range(x.shape[0]):
                out[i] = x[i] - mean
            return out
    """,
)
