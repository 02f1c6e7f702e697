from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Callee
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.facts.loops.motion import EarlyRun, may_be_left_untyped
from kfix.facts.uses.order import can_go_first, combined_effects
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.exits import exits_in
from kfix.syntax.names import describe_result
from kfix.syntax.tree import names_in, origin, walk, walk_statements, with_part
from kfix.transforms.array_parts import is_computed_alike
from kfix.transforms.early_failure import ensure_in_bounds
from kfix.transforms.nests import is_modest, refuse_under_boundscheck
from kfix_rules.loops.hoist_array.invariant_arrays import (
    invariant_arrays,
    is_shared_safely,
    overlapping_arguments,
    sole_targets,
)
from kfix_rules.loops.hoist_array.threads import ensure_alike_in_threads, risk_of_leaving_threads

_EXITS = (ast.Break, ast.Continue, ast.Return)


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not isinstance(statement, ast.For) or not facts.effects(statement).allocations:
        return
    body = LoopBody(facts, statement)
    for node in invariant_arrays(body) if body.is_transparent else ():
        try:
            yield _hoisted(context, body, node)
        except Refusal as refusal:
            yield refusal


def _hoisted(context: Context, body: LoopBody, node: ast.expr) -> Change:
    facts, loop = context.facts, body.loop
    statement = facts.statement_of(node)
    refuse_under_boundscheck(context)
    has_threads = facts.may_be_parallel or facts.threads.may_be_parallel(loop)
    if has_threads:
        ensure_alike_in_threads(facts, node)
    nest = (each for each in facts.loops_around(statement) if each in body.loops)
    leaves_threads = has_threads and any(map(facts.threads.may_be_parallel, nest))
    risk = risk_of_leaving_threads(context, node) if leaves_threads else None
    if may_be_left_untyped(facts, statement, loop):
        raise Refusal(f"Numba may skip {shown(node)} for some types")
    if not is_shared_safely(body, node):
        raise Refusal(f"{shown(node)} may be changed or kept, so each iteration needs its own")
    for read, written in overlapping_arguments(body, node):
        reason = f"the loop may write to what {shown(node)} reads"
        raise Refusal(reason, needs.separation(context, read, written))
    if not is_computed_alike(facts, node):
        arrays = (v for part in walk(node) if isinstance(v := facts.value(part), Array))
        need = needs.dtype(context, body.state, [array.dtype.token for array in arrays])
        raise Refusal(f"Numba does not round {shown(node)} to its dtype, as a name would", need)
    definition, rest = statement, list[ast.stmt]()
    if not sole_targets(body, node):
        name = context.names().fresh(*describe_result(node))
        definition, rest = build.assign(name, node), [with_part(statement, node, build.name(name))]
    if _can_go_ahead(body, node):
        edits = {loop: [definition, loop], statement: rest}
    elif has_threads:  # no iteration is the first
        ensure_in_bounds(context, [node], body.state)
        raise Refusal(f"{shown(node)} may fail, so it cannot move under `parallel=True`")
    else:
        edits = {statement: [ast.If(_is_first(body, node), [definition], []), *rest]}
    message = f"compute {shown(node)} once for the whole loop"
    return Change(message, edits, subject=origin(node), risk=risk)


def _earlier(body: LoopBody, node: ast.expr) -> list[ast.stmt]:
    block = body.loop.body
    return block[: block.index(body.facts.statement_of(node))]


def _can_go_ahead(body: LoopBody, node: ast.expr) -> bool:
    """An earlier exit may be what keeps a huge array from being made."""
    facts, earlier = body.facts, _earlier(body, node)
    early = EarlyRun([node], body)
    if not early.cannot_fail or early.may_fail_in_python:
        return False
    made = (part for part in walk(node) if not isinstance(part, ast.Name))
    arrays = (v for part in made if isinstance(v := facts.value(part), Array))
    is_small = all(array.rank == 1 and is_modest(array.shape[0]) for array in arrays)
    calls = any(isinstance(facts.value(part), Callee) for part in walk(node))
    may_leave = any(isinstance(s, _EXITS) for s in walk_statements(earlier))
    return (is_small and not calls) or not (may_leave or combined_effects(facts, earlier).raises)


def _is_first(body: LoopBody, node: ast.expr) -> ast.expr:
    """What may fail stays where it is, so that it fails at the same moment."""
    facts, earlier = body.facts, _earlier(body, node)
    counter, start = _count_of(body)
    if counter and counter not in body.reassigned:
        is_plain = isinstance(start, ast.Constant) and type(start.value) is int
        if is_plain and not any(exits_in(earlier, ast.Continue)) and can_go_first(facts, node):
            return ast.Compare(build.name(counter), [ast.Eq()], [start])
    raise Refusal(f"{shown(node)} may fail, and kfix cannot tell which iteration meets it first")


def _count_of(body: LoopBody) -> tuple[str | None, ast.expr]:
    """A variable that tells the iterations apart, and its first value."""
    if counting_loop(body.facts, body.loop):
        return body.variable, body.bounds[0] or build.number(0)
    match body.loop:
        case ast.For(ast.Tuple([ast.Name(id=counter), item]), ast.Call(function, [_], [])):
            if body.facts.library(function) == "builtins.enumerate" and counter not in names_in(
                item
            ):
                return counter, build.number(0)
    return None, build.number(0)


RULE = Rule(
    name="hoist-array",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Compute an array that does not depend on a loop once.",
    why="""
        Numba never moves array code out of a loop. A window, a grid, a product of matrices or a
        helper's table is allocated and computed again on every iteration.
    """,
    safety="""
        The loop must change nothing that the array is computed from, and must neither write to it
        nor keep it. It moves ahead of the loop if it cannot fail. Otherwise it stays in place,
        under a test for the first iteration. A part of a longer array expression must be in double
        precision, since Numba does not round such parts. Under `parallel=True`, and out of a
        `prange`, it moves only if it cannot fail and has no reduction that threads could share.
        A call of BLAS leaves a `prange` only if rounding is allowed.
    """,
    before="""
        @njit("int64[::1](float64[::1], float64[::1])")
        def resample(weights, draws):
            picks = np.empty(len(draws), np.int64)
            for i in range(len(draws)):
                ends = np.cumsum(weights)
                picks[i] = np.searchsorted(ends, draws[i])
            return picks
    """,
    after="""
        @njit("int64[::1](float64[::1], float64[::1])")
        def resample(weights, draws):
            picks = np.empty(len(draws), np.int64)
            ends = np.cumsum(weights)
            for i in range(len(draws)):
                picks[i] = np.searchsorted(ends, draws[i])
            return picks
    """,
)
