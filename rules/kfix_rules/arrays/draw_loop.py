from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions.draws import one_draw, split_size
from kfix.facts.functions.forms import Draw
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.buffers import buffer_for, empty_like
from kfix.lowering.operands import shown
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, variant
from kfix.transforms.nests import builtin_call


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not facts.is_hot(statement) or facts.may_be_parallel or not facts.may_call(statement):
        return
    for node in certain_expressions(statement):
        if not (isinstance(node, ast.Call) and isinstance(array := facts.value(node), Array)):
            continue
        call = facts.library_call(node)
        if not isinstance(form := call.function.form, Draw):
            continue
        given, sizes = split_size(call, form.parameters)
        effects = [facts.effects(part) for part in (*given, *sizes)]
        if any(each.is_observable or each.costly for each in effects):
            continue
        if one_draw(call.function, list(map(facts.value, given))) and can_go_first(facts, node):
            if buffer := empty_like(context, facts.state(statement), array):
                draw = variant(node, args=given, keywords=[], origin=None)
                new = _filled(context, statement, node, draw, buffer)
                yield Change(
                    f"draw {shown(node)} into a buffer",
                    {statement: new},
                    brought_in=new[:1],
                    subject=origin(node),
                )


def _filled(
    context: Context, statement: ast.stmt, node: ast.Call, draw: ast.expr, buffer: ast.expr
) -> list[ast.stmt]:
    facts, pool = context.facts, context.names()
    name, first, rest = buffer_for(context, pool, node, buffer, ("draws", "noise"))
    rank = len(getattr(facts.value(node), "shape", ()))
    counters = [
        context.counter(pool, statement, "kjim" if rank == 1 else "ijkm") for _ in range(rank)
    ]
    element = build.subscript(build.name(name), list(map(build.name, counters)))
    fill: ast.stmt = build.assign(variant(element, ctx=ast.Store()), draw)
    for axis in reversed(range(rank)):
        every = builtin_call(context, "range", build.extent(build.name(name), axis))
        fill = build.for_loop(counters[axis], every, [fill])
    return [first, fill, *rest]


RULE = Rule(
    name="draw-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Draw an array of random numbers into a buffer.",
    why="""
        `np.random.randn(n)` in a loop allocates on every iteration. The step is kept only if the
        buffer then leaves the loop.
    """,
    safety="""
        Numba fills such an array in C order, with the draws that scalar calls give. The shape must
        be known not to be negative, and the parameters must be float64 or integers.
    """,
    before="""
        @njit("void(float64[::1], int64)")
        def jitter(x, steps):
            for _ in range(steps):
                x += np.random.randn(len(x))
    """,
    after="""
        @njit("void(float64[::1], int64)")
        def jitter(x, steps):
            draws = np.empty(x.shape[0])
            for _ in range(steps):
                for k in range(draws.shape[0]):
                    draws[k] = np.random.randn()
                x += draws
    """,
)
