from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.loops.chains import innermost_long_loops
from kfix.facts.loops.invariants import calls_out
from kfix.facts.loops.loop_body import counting_loop
from kfix.facts.loops.strides import stride_cost
from kfix.rule import Change, Rule
from kfix.syntax.tree import substitute
from kfix.transforms.transposes import Transposes


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    body = counting_loop(facts, statement)
    if not (body and facts.loops_around(statement) and stride_cost(body.effects, body.counter)):
        return
    if innermost_long_loops(facts, [statement]) != [statement] or body.is_block:
        return
    if not body.is_transparent or calls_out(facts, statement):
        return
    transposes = Transposes(context, body, body.loop.body, {}, context.names())
    if transposes.loads:
        edits = transposes.around([substitute(statement, transposes.loads.get)])
        yield Change(f"read a transposed copy of {transposes.listed}", edits)


RULE = Rule(
    name="transposed-copy",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Read a transposed copy of an array whose columns an inner loop walks again and again.",
    why="""
        A walk down a column misses the cache on every step, and does not vectorise. Where the loops
        cannot trade places, one copy ahead of them makes it a walk along a row. The copy is as
        large as the array.
    """,
    safety="""
        The loops that the copy goes ahead of may write nothing that could overlap the array. Its
        rank must be known, and its elements must be numbers.
    """,
    before="""
        @njit("int64[:, ::1](int8[:, ::1])")
        def matches(votes):
            n, m = votes.shape
            out = np.zeros((m, m), np.int64)
            for a in range(m):
                for b in range(a):
                    for v in range(n):
                        out[a, b] += votes[v, a] == votes[v, b]
            return out
    """,
    after="""
        @njit("int64[:, ::1](int8[:, ::1])")
        def matches(votes):
            n, m = votes.shape
            out = np.zeros((m, m), np.int64)
            votes_t = np.ascontiguousarray(votes.T)
            for a in range(m):
                for b in range(a):
                    for v in range(n):
                        out[a, b] += votes_t[a, v] == votes_t[b, v]
            return out
    """,
)
