from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.loops.loop_body import counting_loop, is_innermost
from kfix.facts.loops.motion import has_steady_bounds
from kfix.facts.loops.reorderings import Interchange
from kfix.facts.loops.strides import stride_cost
from kfix.rule import Change, Refusal, Rule
from kfix.transforms.distribution import Distribution
from kfix.transforms.legality import ensure_reorderable
from kfix.transforms.nests import refuse_under_boundscheck
from kfix.transforms.threaded_interchange import interchanged_in_threads, is_prange


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (outer := counting_loop(facts, statement)) or is_innermost(outer.loop):
        return
    _, first, *others = outer.loops
    inner = counting_loop(facts, first) if first in outer.loop.body else None
    if not inner or not set(others) <= set(inner.nodes) or not inner.is_transparent:
        return
    outer_cost, inner_cost = (stride_cost(inner.effects, each.counter) for each in (outer, inner))
    if outer_cost is None or outer_cost >= (inner_cost or 0) or inner.is_block:
        return
    if outer_cost and inner.carried and not (is_prange(outer) or is_prange(inner)):
        return  # both orders jump; lockstep-loop can give the lanes a transposed copy
    refuse_under_boundscheck(context)
    if not outer.is_scalar_code or outer.leaves_by(ast.Continue):
        raise Refusal("it is not known to do only arithmetic on elements, on every turn")
    if not (has_steady_bounds(outer, outer) and has_steady_bounds(inner, outer)):
        raise Refusal("the range of the inner loop depends on the outer one")
    if {outer.variable, inner.variable} & (
        inner.reassigned | outer.read_afterwards | outer.carried
    ):
        raise Refusal("a loop variable is changed, or read outside its loop")
    message = f"put the loop over `{outer.variable}` inside the one over `{inner.variable}`"
    if is_prange(outer) or is_prange(inner):
        yield Change(message, {statement: [interchanged_in_threads(context, outer, inner)]})
    else:
        risk = ensure_reorderable(context, outer, Interchange(outer.loop, inner.loop))
        yield Change(
            message, {statement: Distribution(context, outer, inner).interchanged()}, risk=risk
        )


RULE = Rule(
    name="loop-order",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    waits_for_threads=True,
    summary="Interchange nested loops, so that the inner one walks along rows.",
    why="""
        An inner loop that walks down a column misses the cache on every iteration, and does not
        vectorise. The gain needs rows of some length, in C order.
    """,
    safety="""
        No two accesses to one element may change places, so each element's sum keeps its order. A
        scalar that belongs to one outer iteration becomes an element of an array. A sum over the
        whole nest must be of integers, unless rounding is allowed. If a division may raise, the
        nest must write only arrays of the kernel's own, within their bounds. If either loop is a
        `prange`, the new outer loop is one, so its iterations must be independent. Such a nest
        must have no reduction, and nothing may depend on whether an index is unsigned.
    """,
    before="""
        @njit("float64[::1](float64[:, ::1])")
        def energies(data):
            n, m = data.shape
            out = np.empty(m)
            for j in range(m):
                total = 0.0
                for i in range(n):
                    total += data[i, j] * data[i, j]
                out[j] = total
            return out
    """,
    after="""
        @njit("float64[::1](float64[:, ::1])")
        def energies(data):
            n, m = data.shape
            out = np.empty(m)
            for j in range(m):
                out[j] = 0.0
            for i in range(n):
                for j in range(m):
                    out[j] += data[i, j] * data[i, j]
            return out
    """,
)
