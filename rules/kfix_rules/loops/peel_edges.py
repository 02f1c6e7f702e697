from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, fixed
from kfix.facts.domain.magnitude import magnitude
from kfix.facts.domain.values import Array, Scalar, Unknown
from kfix.facts.functions.placeholders import awaiting, pending
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.boundary_indices import indexed_extent, outcome, without_edge_case
from kfix.facts.loops.loop_body import LoopBody, long_inner_loop
from kfix.facts.loops.motion import has_steady_bounds
from kfix.facts.loops.scalars import exposed_names, type_stored
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import (
    Edits,
    bound_names,
    names_in,
    parameters,
    substitute,
    variant,
    walk,
    walk_statements,
)
from kfix.transforms.formulas import formula_called, inlined_helper
from kfix.transforms.nests import as_int64, builtin_call, with_range

_WIDEST_EDGE, _MOST_STATEMENTS = 4, 14
_WIDENING = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)
_IDLE = "with its helpers inlined, no edge could be split off the loop"
Interior = dict[ast.AST, ast.expr | bool]  # what stands for an expression; how an `if` comes out


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    body, iterations = long_inner_loop(facts, statement), facts.iterations(statement)
    if not (body and iterations and iterations.start and iterations.stop):
        return
    start, stop = iterations.start.constant, iterations.stop
    if start is None or not (iterations.dtype.only == "int64" or _may_widen(body)):
        return
    if not body.is_transparent or body.state.at_most(stop, fixed(start + _WIDEST_EDGE)):
        return
    waiting = awaiting(facts.block_of(statement), statement)
    if context.settings.is_measured and (calls := _wrapping_calls(body)):
        if waiting:
            yield from inlined_helper(context, body, calls, _IDLE)
        else:  # the edges keep their calls
            before, middle, after = _split(context, body, start, stop, (1, 1), body.loop.body)
            edits: Edits = {statement: [before, pending(), middle, after]}
            yield Change(
                f"split the edges off the loop over `{body.variable}`", edits, if_idle=_IDLE
            )
    if not (widest := _interior(body, start, stop, _WIDEST_EDGE, _WIDEST_EDGE)):
        return
    widths = range(_WIDEST_EDGE + 1)
    left = next(
        n for n in widths if len(_interior(body, start, stop, n, _WIDEST_EDGE)) == len(widest)
    )
    right = next(n for n in widths if len(_interior(body, start, stop, left, n)) == len(widest))
    if not (left or right or waiting):
        return
    inner = _simplified(body.loop.body, _interior(body, start, stop, left, right)) or [ast.Pass()]
    loops = (
        _split(context, body, start, stop, (left, right), inner)
        if left or right
        else [variant(body.loop, body=inner)]
    )
    cases = f"{len(widest)} edge cases" if len(widest) > 1 else "an edge case"
    edits = {statement: loops, **{placeholder: [] for placeholder in waiting}}
    yield Change(f"split {cases} off the loop over `{body.variable}`", edits)


def _may_widen(body: LoopBody) -> bool:
    """Whether a counter that may be an int32, as in `range(n)`, serves as well as an int64."""
    facts, iterations = body.facts, body.facts.iterations(body.loop)
    if not (iterations and iterations.dtype.within(dtypes.SIGNED)):
        return False
    if body.variable in body.read_afterwards | body.reassigned:
        return False

    def is_widened(use: ast.AST) -> bool:
        match facts.parents[use]:
            case ast.BinOp(left=left, op=op, right=right) if isinstance(op, _WIDENING):
                return all(_is_real(facts, side) for side in (left, right))
            case ast.Compare(left=left, comparators=rights):
                return all(_is_real(facts, side) for side in (left, *rights))
        return indexed_extent(facts, use) is not None

    nodes = (node for statement in body.loop.body for node in walk(statement))
    return all(is_widened(n) for n in nodes if isinstance(n, ast.Name) and n.id == body.variable)


def _is_real(facts: KernelFacts, node: ast.expr) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.within(dtypes.REAL)


def _split(
    context: Context,
    body: LoopBody,
    start: int,
    stop: Affine,
    widths: tuple[int, int],
    inner: Sequence[ast.stmt],
) -> list[ast.stmt]:
    """A loop for each edge that has a width, and between them one of `inner`."""
    if body.leaves_by(ast.Break) or not has_steady_bounds(body, body):
        raise Refusal("it has a `break`, or its range cannot be computed again")
    if sum(1 for _ in walk_statements(body.loop.body)) > _MOST_STATEMENTS:
        raise Refusal("its body is too long to repeat")
    (left, right), first, last = widths, body.bounds[0], as_int64(context, body.bounds[1])
    begin = build.number(start + left)
    may_wrap = magnitude(body.state, stop) >= 2**63 and not body.state.is_nonnegative(stop + right)
    if may_wrap and right:  # at the least integer
        end = _less(builtin_call(context, "max", last, build.number(start)), right)
    else:
        end = _less(last, right)
    loops: list[ast.stmt] = [with_range(body.loop, [begin, end] if start + left else [end], inner)]
    if left:
        bounds = [*filter(None, [first]), builtin_call(context, "min", begin, last)]
        loops.insert(0, with_range(body.loop, bounds, body.loop.body))
    if right:
        bounds = [builtin_call(context, "max", begin, end), last]
        loops.append(with_range(body.loop, bounds, body.loop.body))
    return loops


def _wrapping_calls(body: LoopBody) -> list[ast.expr]:
    """Of helpers that take the counter round an edge, as `f[i, (j + 1) % ny]` does."""
    found: list[ast.expr] = []
    for call in (node for node in body.nodes if isinstance(node, ast.Call)):
        if (function := formula_called(body.facts, call)) and not call.keywords:
            given = zip(parameters(function), call.args, strict=False)
            counters = {name for name, value in given if getattr(value, "id", "") == body.variable}
            operations = (node for node in walk(function) if isinstance(node, ast.BinOp))
            wrapped = (node.left for node in operations if isinstance(node.op, ast.Mod))
            found += [call] * bool(counters & names_in(*wrapped))
    return found


def _less(code: ast.expr, amount: int) -> ast.expr:
    match code:
        case ast.BinOp(left=rest, op=ast.Sub(), right=ast.Constant(value=int(taken))):
            return ast.BinOp(rest, ast.Sub(), ast.Constant(taken + amount))
    return ast.BinOp(code, ast.Sub(), ast.Constant(amount)) if amount else code


def _interior(body: LoopBody, start: int, stop: Affine, left: int, right: int) -> Interior:
    facts, counter, found = body.facts, body.counter.value, Interior()
    for node in body.nodes:
        if isinstance(node, (ast.If, ast.IfExp, ast.BinOp, ast.Call)):
            state = facts.state(facts.statement_of(node))
            state = state.assuming(counter - (start + left)).assuming(stop - counter - (right + 1))
            if isinstance(node, ast.If):
                known = outcome(facts, state, node.test)
                if known is not None and _keeps_types(body, node, known):
                    found[node] = known
            elif simpler := without_edge_case(facts, state, node):
                found[node] = simpler
    return found


def _keeps_types(body: LoopBody, branch: ast.If, way: bool) -> bool:
    """A branch that goes must not be what gave a variable its type, or its only value."""
    facts, nodes = body.facts, set(walk(branch))
    if any(isinstance(node, ast.Return) for node in nodes):
        return False
    if any(_may_type_container(facts, node) for node in nodes):
        return False
    skips = any(isinstance(node, ast.Continue) for node in nodes)
    is_taken = any(exits_in(branch.body if way else branch.orelse, ast.Continue))
    skipped = {n for n in body.carried if skips and (is_taken or body.stores(n)[1:])}
    for name in bound_names(branch) | skipped:
        types = [
            type_stored(facts, store) for store in body.stores(name) if skips or store in nodes
        ]
        if not all(name in exposed_names(b, set())[1] for b in (branch.body, branch.orelse)):
            before = facts.state(branch).get(name)
            types.append(before.dtype if isinstance(before, Scalar) else None)
        if not all(types[0] and dtype and types[0].is_same(dtype) for dtype in types):
            return False
    return True


def _may_type_container(facts: KernelFacts, node: ast.AST) -> bool:
    """The first item that the source puts in an empty list or dict gives it its type."""
    match node:
        case ast.Subscript(value=owner, ctx=ast.Store()):
            return not facts.selection(node) and not isinstance(facts.value(owner), Array)
        case ast.Call(func=ast.Attribute(value=owner)):
            return isinstance(facts.value(owner), Unknown)
    return False


def _simplified(block: Sequence[ast.stmt], interior: Interior) -> list[ast.stmt]:
    def replacement(node: ast.AST) -> ast.AST | None:
        simpler = interior.get(node)
        return substitute(simpler, replacement) if isinstance(simpler, ast.expr) else None

    result: list[ast.stmt] = []
    for statement in block:
        if not isinstance(statement, ast.If):
            result.append(substitute(statement, replacement))
        elif statement in interior:
            result += _simplified(
                statement.body if interior[statement] else statement.orelse, interior
            )
        else:
            first, other = (_simplified(b, interior) for b in (statement.body, statement.orelse))
            test = substitute(statement.test, replacement)
            result.append(variant(statement, test=test, body=first or [ast.Pass()], orelse=other))
    return result


RULE = Rule(
    name="peel-edges",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Split off the first and last iterations, where indices wrap or are clamped.",
    why="""
        `(i + 1) % n`, `min(i + 1, n - 1)` and `if i == 0` matter on a few iterations only, but keep
        LLVM from vectorising all the others. Where a short helper wraps the counter, `tune` inlines
        it between the edges.
    """,
    safety="""
        The iterations come in the same order. Only what is known to hold between the edges, at most
        4 iterations wide, is simplified there. The loop must have no `break`, and at most 14
        statements.
    """,
    before="""
        @njit("void(float64[::1], float64[::1])")
        def slope(u, out):
            n = u.shape[0]
            for i in range(n):
                out[i] = u[min(i + 1, n - 1)] - u[i]
    """,
    after="""
        @njit("void(float64[::1], float64[::1])")
        def slope(u, out):
            n = u.shape[0]
            for i in range(n - 1):
                out[i] = u[i + 1] - u[i]
            for i in range(max(0, n - 1), n):
                out[i] = u[min(i + 1, n - 1)] - u[i]
    """,
)
